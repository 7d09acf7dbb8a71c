aqlsim_add_library(core)
target_link_libraries(aqlsim_core PRIVATE fmt::fmt)
