find_package(doctest REQUIRED)

add_library(aqlsim_test_main OBJECT main.cpp)
target_link_libraries(aqlsim_test_main PUBLIC doctest::doctest)
target_compile_definitions(aqlsim_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
aqlsim_compile_settings(aqlsim_test_main)

# One doctest program, <name>_tests, from the *_test.cpp files of the calling folder.
function(aqlsim_add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE aqlsim_test_main ${ARGN})
  aqlsim_compile_settings(${name}_tests)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
