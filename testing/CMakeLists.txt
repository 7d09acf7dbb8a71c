aqlsim_add_library(testing)
target_link_libraries(aqlsim_testing PUBLIC aqlsim::sim aqlsim::witness)
