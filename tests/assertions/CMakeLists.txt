find_package(GTest REQUIRED)

# Users' test programs, each with a test that must fail.
add_executable(doctest_user consumer/doctest_user.cpp)
target_link_libraries(doctest_user PRIVATE aqlsim::testing aqlsim_test_main)
add_executable(gtest_user consumer/gtest_user.cpp)
target_link_libraries(gtest_user PRIVATE aqlsim::testing GTest::gtest_main)

aqlsim_add_suite(assertions aqlsim::testing aqlsim_test_support)
foreach(user IN ITEMS doctest_user gtest_user)
  aqlsim_compile_settings(${user})
  target_compile_options(${user} PRIVATE -O0)
  target_compile_definitions(assertions_tests PRIVATE ${user}_PATH="$<TARGET_FILE:${user}>")
  add_dependencies(assertions_tests ${user} aqlsim)
endforeach()
