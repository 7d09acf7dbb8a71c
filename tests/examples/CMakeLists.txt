# The manual's C++ blocks, compiled and run as they stand.
if(NOT TARGET aqlsim_hw OR NOT AQLSIM_HIPCC)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
# Its example needs a live runtime in a process of its own: tests/audit/submit_test_user.cpp is that program.
list(FILTER pages EXCLUDE REGEX "/audit.md$")
add_custom_command(
  OUTPUT manual.cpp
  COMMAND awk -v output=manual.cpp -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${pages}
  DEPENDS extract.awk ${pages}
  VERBATIM)

aqlsim_add_suite(examples aqlsim::testing aqlsim::traces aqlsim::hw aqlsim_test_support)
target_sources(examples_tests PRIVATE manual.cpp)
target_include_directories(examples_tests PRIVATE .)
target_compile_options(examples_tests PRIVATE -Wno-unused-variable -Wno-unused-but-set-variable)
target_compile_definitions(examples_tests PRIVATE SAMPLE_LOG="${PROJECT_SOURCE_DIR}/traces/samples/deadlock.log"
                                                  HIP_PROGRAM="$<TARGET_FILE:hip_streams>")
add_dependencies(examples_tests hip_streams aqlsim_helpers)
