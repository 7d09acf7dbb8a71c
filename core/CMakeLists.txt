set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)

aqlsim_add_library(core)
target_link_libraries(aqlsim_core PUBLIC Boost::context)
target_compile_definitions(aqlsim_core PRIVATE AQLSIM_INSTALL_PREFIX="${CMAKE_INSTALL_PREFIX}")
