# As a user's test would be: C++17, optimised, and with debug information.
add_executable(unit_tests unit_test.cpp)
target_link_libraries(unit_tests PRIVATE aqlsim::unit doctest::doctest $<TARGET_OBJECTS:aqlsim_test_main>)
set_target_properties(unit_tests PROPERTIES CXX_STANDARD 17)
target_compile_options(unit_tests PRIVATE -Wall -Wextra -O2 -g1)
add_test(NAME unit COMMAND unit_tests)

if(TARGET aqlsim_hw AND AQLSIM_HIPCC)
  aqlsim_add_hip_program(hip_launch_tests hip_kernels.hip)
  target_sources(hip_launch_tests PRIVATE hip_launch_test.cpp)
  target_link_libraries(hip_launch_tests PRIVATE aqlsim::testing aqlsim::hw aqlsim_test_main ${AQLSIM_HSA_LIBRARY})
  target_include_directories(hip_launch_tests SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
  aqlsim_compile_settings(hip_launch_tests)
  # The libraries that it links may be instrumented, unlike those of other HIP programs.
  set_target_properties(hip_launch_tests PROPERTIES LINK_OPTIONS "")
  add_dependencies(hip_launch_tests aqlsim_helpers)
  add_test(NAME hip-launch COMMAND hip_launch_tests)
endif()
