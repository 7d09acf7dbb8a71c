aqlsim_add_suite(traces aqlsim::traces aqlsim_fmt aqlsim_test_support)

add_test(NAME traces-public-samples COMMAND traces_tests --no-skip "--test-case=public logs*")
set_tests_properties(traces-public-samples PROPERTIES SKIP_REGULAR_EXPRESSION "AQLSIM_SHARED is not set")
