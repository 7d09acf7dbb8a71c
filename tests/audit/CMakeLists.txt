if(NOT TARGET aqlsim_hw OR NOT TARGET aqlsim)
  return()
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_program(AQLSIM_GXX g++ REQUIRED)
find_program(AQLSIM_CLANGXX NAMES clang++-19 clang++ REQUIRED)

aqlsim_add_suite(audit aqlsim::hw aqlsim::sim aqlsim_test_support nlohmann_json::nlohmann_json)
target_include_directories(audit_tests SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
target_compile_definitions(audit_tests PRIVATE AQLSIM_PROGRAMS="${PROJECT_BINARY_DIR}/programs")

# One plain HSA program, as each compiler builds it.
foreach(compiler IN ITEMS GXX CLANGXX)
  foreach(level IN ITEMS O0 O2)
    string(TOLOWER hsa_writers_${compiler}_${level} name)
    set(program ${PROJECT_BINARY_DIR}/programs/${name})
    add_custom_command(
      OUTPUT ${program}
      COMMAND ${AQLSIM_${compiler}} -std=c++17 -${level} -g -Wall -Wextra -idirafter ${AQLSIM_HSA_INCLUDE_DIR}
              -DPROBE_CODE_OBJECT="${PROJECT_BINARY_DIR}/share/aqlsim/kernels/probe-gfx90a.hsaco"
              ${CMAKE_CURRENT_SOURCE_DIR}/hsa_writers.cpp -o ${program} -pthread ${AQLSIM_HSA_LIBRARY}
      DEPENDS hsa_writers.cpp
      VERBATIM)
    list(APPEND programs ${program})
  endforeach()
endforeach()
add_custom_target(hsa_writers DEPENDS ${programs})

add_executable(submit_test_user submit_test_user.cpp)
target_link_libraries(submit_test_user PRIVATE aqlsim::hw aqlsim::sim aqlsim_test_main ${AQLSIM_HSA_LIBRARY})
target_include_directories(submit_test_user SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
target_compile_options(submit_test_user PRIVATE -O0)
aqlsim_compile_settings(submit_test_user)
set_target_properties(submit_test_user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)

add_dependencies(audit_tests submit_test_user hsa_writers hip_streams aqlsim)
