cmake_minimum_required(VERSION 3.25)
project(aqlsim VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Finds ordering bugs in HSA AQL queue writers and confirms them on hardware")

option(AQLSIM_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(AQLSIM_BUILD_CLI "Build the aqlsim command" ${PROJECT_IS_TOP_LEVEL})
option(AQLSIM_BUILD_HW "Build the hardware backends" ${PROJECT_IS_TOP_LEVEL})
option(AQLSIM_WERROR "Treat warnings as errors" OFF)
option(AQLSIM_INCREMENTAL "Compile each file apart: slower at first, quicker after an edit" ${AQLSIM_WERROR})

find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)

include(cmake/targets.cmake)

add_subdirectory(core)
add_subdirectory(sim)
add_subdirectory(traces)
if(AQLSIM_BUILD_HW)
  add_subdirectory(hw)
endif()
if(AQLSIM_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(AQLSIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
