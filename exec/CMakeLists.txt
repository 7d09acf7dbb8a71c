find_package(zydis 4 REQUIRED)

aqlsim_add_library(exec)
target_link_libraries(aqlsim_exec PUBLIC aqlsim::core PRIVATE Zydis::Zydis ${CMAKE_DL_LIBS})
set_source_files_properties(src/x86/stand_ins_tsan.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread
                                                                  SKIP_UNITY_BUILD_INCLUSION ON)
