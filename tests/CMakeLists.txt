find_package(doctest REQUIRED)

add_library(aqlsim_test_main OBJECT main.cpp)
target_link_libraries(aqlsim_test_main PUBLIC doctest::doctest)
target_compile_definitions(aqlsim_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
aqlsim_compile_settings(aqlsim_test_main)
target_compile_options(aqlsim_test_main PRIVATE -O0)

add_library(aqlsim_test_support STATIC support/scratch.cpp)
target_include_directories(aqlsim_test_support PUBLIC support)
target_link_libraries(aqlsim_test_support PRIVATE aqlsim::core)
target_compile_definitions(aqlsim_test_support PRIVATE AQLSIM_BUILD_FOLDER="${PROJECT_BINARY_DIR}")
aqlsim_compile_settings(aqlsim_test_support)

# One doctest program, <name>_tests, from the *_test.cpp files of the calling folder.
function(aqlsim_add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE aqlsim_test_main ${ARGN})
  aqlsim_compile_settings(${name}_tests)
  # The libraries do the work, and optimising test cases takes longer than running them.
  target_compile_options(${name}_tests PRIVATE $<$<NOT:$<BOOL:${AQLSIM_INCREMENTAL}>>:-Og>)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
