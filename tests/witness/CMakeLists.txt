aqlsim_add_suite(witness aqlsim::traces aqlsim_test_support)
