find_package(nlohmann_json 3.11 REQUIRED)
aqlsim_add_suite(cli aqlsim::sim aqlsim::traces aqlsim_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(cli_tests PRIVATE AQLSIM_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(cli_tests aqlsim)
