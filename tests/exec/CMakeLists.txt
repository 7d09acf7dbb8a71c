find_package(zydis 4 REQUIRED)

aqlsim_add_suite(exec aqlsim::exec Zydis::Zydis)
target_sources(exec_tests PRIVATE random_instructions.cpp)
