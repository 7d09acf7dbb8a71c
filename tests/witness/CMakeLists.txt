aqlsim_add_suite(witness aqlsim::witness aqlsim_test_support)
