find_package(zydis 4 REQUIRED)

aqlsim_add_library(exec)
target_link_libraries(aqlsim_exec PUBLIC aqlsim::core PRIVATE Zydis::Zydis ${CMAKE_DL_LIBS})
