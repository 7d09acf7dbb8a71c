aqlsim_add_suite(mutation aqlsim::sim)
# The random simulator is where the time goes, so it is optimised like a library.
add_library(mutation_support STATIC mutants.cpp producer_program.cpp value_simulator.cpp)
target_link_libraries(mutation_support PUBLIC aqlsim::core)
aqlsim_compile_settings(mutation_support)
target_link_libraries(mutation_tests PRIVATE mutation_support)
