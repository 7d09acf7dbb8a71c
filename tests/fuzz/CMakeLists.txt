# Each NAME_fuzzer.cpp defines `aqlsim::test::fuzz`. With the fuzz preset it becomes a libFuzzer program; otherwise
# it is a test that runs the seeds and past findings in corpus/NAME.
option(AQLSIM_FUZZ "Link the fuzz targets with libFuzzer" OFF)

add_library(aqlsim_fuzz_entry OBJECT entry.cpp)
target_link_libraries(aqlsim_fuzz_entry PUBLIC aqlsim::core)
target_compile_definitions(aqlsim_fuzz_entry PRIVATE AQLSIM_FUZZ=$<BOOL:${AQLSIM_FUZZ}>)
aqlsim_compile_settings(aqlsim_fuzz_entry)

function(aqlsim_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE aqlsim_fuzz_entry ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE $<$<BOOL:${AQLSIM_FUZZ}>:-fsanitize=fuzzer>)
  aqlsim_compile_settings(${name}_fuzzer)
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME ${name}_corpus COMMAND ${name}_fuzzer ${inputs})
endfunction()

aqlsim_add_fuzzer(litmus aqlsim::sim)
aqlsim_add_fuzzer(profile aqlsim::sim)
aqlsim_add_fuzzer(witness aqlsim::sim aqlsim::witness)
aqlsim_add_fuzzer(trace aqlsim::sim aqlsim::traces)
aqlsim_add_fuzzer(records aqlsim::sim aqlsim::traces)
