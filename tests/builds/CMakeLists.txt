# Users' code as other compilers and options build it. Each test compiles a program, links it and runs it.
set(libraries
    $<TARGET_FILE:aqlsim_testing> $<TARGET_FILE:aqlsim_sim> $<TARGET_FILE:aqlsim_exec> $<TARGET_FILE:aqlsim_witness>
    $<TARGET_FILE:aqlsim_core> -lZydis -l:libboost_context.a -pthread)
# A library built with a sanitizer needs it in every program.
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES "-fsanitize")
  return()
endif()

function(aqlsim_add_build name compiler)
  add_test(NAME build-${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build-and-run ${compiler} ${ARGN} -std=c++17 -g
                                      -I${PROJECT_SOURCE_DIR}/testing/include ${CMAKE_CURRENT_SOURCE_DIR}/twins.cpp ${libraries})
  set_tests_properties(build-${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

aqlsim_add_build(gcc-O0 g++ -O0)
aqlsim_add_build(gcc-O2 g++ -O2)
aqlsim_add_build(gcc-address g++ -O1 -fsanitize=address)
aqlsim_add_build(gcc-thread g++ -O1 -fsanitize=thread -Wno-tsan)
aqlsim_add_build(gcc-coverage g++ -O2 --coverage)
aqlsim_add_build(clang-O0 clang++-19 -O0)
aqlsim_add_build(clang-O2 clang++-19 -O2)

# For the compiler's warnings and the linter.
add_executable(twins EXCLUDE_FROM_ALL twins.cpp)
target_link_libraries(twins PRIVATE aqlsim::unit)
aqlsim_compile_settings(twins)

add_library(peer_search OBJECT peer/search_main.cpp)
target_link_libraries(peer_search PRIVATE aqlsim::unit)
aqlsim_compile_settings(peer_search)
list(JOIN libraries " " words)
file(GENERATE OUTPUT peer-libraries CONTENT "$<TARGET_OBJECTS:peer_search> ${words}\n")
add_test(NAME peer-program COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/peer/test ${PROJECT_BINARY_DIR})
set_tests_properties(peer-program PROPERTIES SKIP_RETURN_CODE 77)
