aqlsim_add_suite(core aqlsim::core aqlsim_test_support)
