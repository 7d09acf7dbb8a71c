find_package(nlohmann_json 3.11 REQUIRED)

aqlsim_add_library(traces)
target_link_libraries(aqlsim_traces PUBLIC aqlsim::core PRIVATE nlohmann_json::nlohmann_json)
