aqlsim_add_library(core)
target_compile_definitions(aqlsim_core PRIVATE AQLSIM_INSTALL_PREFIX="${CMAKE_INSTALL_PREFIX}")
