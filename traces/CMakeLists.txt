aqlsim_add_library(traces)
target_link_libraries(aqlsim_traces PUBLIC aqlsim::core PRIVATE fmt::fmt)
