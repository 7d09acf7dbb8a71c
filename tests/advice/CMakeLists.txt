aqlsim_add_suite(advice aqlsim::sim aqlsim::traces aqlsim_test_support aqlsim::exec)
add_dependencies(advice_tests aqlsim)
