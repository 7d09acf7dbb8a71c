# As a user's test would be: C++17, optimised, and with debug information.
add_executable(unit_tests unit_test.cpp)
target_link_libraries(unit_tests PRIVATE aqlsim::unit doctest::doctest $<TARGET_OBJECTS:aqlsim_test_main>)
set_target_properties(unit_tests PROPERTIES CXX_STANDARD 17)
target_compile_options(unit_tests PRIVATE -Wall -Wextra -O2 -g1)
add_test(NAME unit COMMAND unit_tests)
