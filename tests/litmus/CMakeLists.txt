aqlsim_add_suite(litmus aqlsim::sim aqlsim_test_support)

add_test(NAME litmus-corpus COMMAND litmus_tests --no-skip "--test-case=the corpus*")
set_tests_properties(litmus-corpus PROPERTIES SKIP_REGULAR_EXPRESSION "AQLSIM_SHARED is not set")
