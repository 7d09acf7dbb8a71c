find_package(nlohmann_json 3.11 REQUIRED)

aqlsim_add_suite(traces aqlsim::traces aqlsim::sim aqlsim_fmt aqlsim_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(traces_tests PRIVATE AQLSIM_SAMPLES="${PROJECT_SOURCE_DIR}/traces/samples"
                                                AQLSIM_STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
add_dependencies(traces_tests aqlsim)

add_test(NAME traces-public-samples COMMAND traces_tests --no-skip "--test-case=public logs*")
set_tests_properties(traces-public-samples PROPERTIES SKIP_REGULAR_EXPRESSION "AQLSIM_SHARED is not set")
