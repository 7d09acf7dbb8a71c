aqlsim_add_suite(sim aqlsim::sim aqlsim::exec)
target_sources(sim_tests PRIVATE in_flight_cases.cpp life_cycle_cases.cpp memory_cases.cpp queue_cases.cpp
                                 random_memory_programs.cpp random_queue_programs.cpp)
# The mutation test reaches past the public headers, to take a rule away.
target_include_directories(sim_tests PRIVATE ${PROJECT_SOURCE_DIR}/sim/src)
