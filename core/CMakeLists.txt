aqlsim_add_library(core)
set_source_files_properties(src/installed.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS AQLSIM_INSTALL_PREFIX="${CMAKE_INSTALL_PREFIX}")
