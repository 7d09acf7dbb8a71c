# A project that uses aqlsim from outside: from a git repository if one is given, or else as installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(DEFINED AQLSIM_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(aqlsim GIT_REPOSITORY ${AQLSIM_REPOSITORY} GIT_TAG ${AQLSIM_COMMIT})
  FetchContent_MakeAvailable(aqlsim)
else()
  find_package(aqlsim 0.1 REQUIRED COMPONENTS testing hw)
endif()
find_package(doctest REQUIRED)

file(CONFIGURE OUTPUT main.cpp CONTENT "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n")
add_executable(doctest_user doctest_user.cpp ${CMAKE_CURRENT_BINARY_DIR}/main.cpp)
target_link_libraries(doctest_user PRIVATE aqlsim::testing doctest::doctest $<TARGET_NAME_IF_EXISTS:aqlsim::hw>)
