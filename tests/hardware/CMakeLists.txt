if(NOT TARGET aqlsim_hw)
  return()
endif()

# As a runtime would compile them, whatever this build's flags are.
add_library(native_writers OBJECT native_writers.cpp)
target_link_libraries(native_writers PRIVATE aqlsim::core)
aqlsim_compile_settings(native_writers)
target_compile_options(native_writers PRIVATE -O2 -fno-sanitize=all -fno-stack-protector -U_GLIBCXX_ASSERTIONS)

# The one beside the compiler knows every GPU that the compiler does.
execute_process(COMMAND ${AQLSIM_GPU_CLANG} -print-prog-name=llvm-objdump OUTPUT_VARIABLE gpu_objdump
                OUTPUT_STRIP_TRAILING_WHITESPACE)

find_package(nlohmann_json 3.11 REQUIRED)
aqlsim_add_suite(hardware aqlsim::hw aqlsim::sim aqlsim::traces aqlsim_test_support nlohmann_json::nlohmann_json)
target_include_directories(hardware_tests SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
target_compile_definitions(
  hardware_tests PRIVATE AQLSIM_NATIVE_WRITERS="$<TARGET_OBJECTS:native_writers>" AQLSIM_GPU_OBJDUMP="${gpu_objdump}"
                         AQLSIM_GPU_CLANG="${AQLSIM_GPU_CLANG}" AQLSIM_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(hardware_tests aqlsim native_writers)
# Unoptimised code copies structs between the store and the load, and a load that cannot be forwarded acts as a fence.
set_source_files_properties(store_buffering_test.cpp PROPERTIES COMPILE_OPTIONS -O2)
# Its threads spin, and need both CPUs of a small machine.
set_tests_properties(hardware PROPERTIES RUN_SERIAL ON)

add_test(NAME hardware-movdir64b COMMAND hardware_tests --no-skip "--test-case=on a CPU with MOVDIR64B*")
add_test(NAME hardware-gpu COMMAND hardware_tests --no-skip "--test-case=on a real GPU*")
set_tests_properties(hardware-movdir64b hardware-gpu PROPERTIES SKIP_REGULAR_EXPRESSION "absent: " RUN_SERIAL ON)
