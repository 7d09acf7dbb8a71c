# `cmake --build --target benchmarks` leaves them in benchmarks/. They print figures and assert nothing.
add_custom_target(benchmarks)

# <name>_benchmark, from the file of that name. Further arguments are libraries.
function(aqlsim_add_benchmark name)
  add_executable(${name}_benchmark EXCLUDE_FROM_ALL ${name}_benchmark.cpp)
  target_link_libraries(${name}_benchmark PRIVATE aqlsim_fmt ${ARGN})
  aqlsim_compile_settings(${name}_benchmark)
  set_target_properties(${name}_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
  add_dependencies(benchmarks ${name}_benchmark)
endfunction()

aqlsim_add_benchmark(writers aqlsim::core Threads::Threads)
aqlsim_add_benchmark(traces aqlsim::traces)
if(TARGET aqlsim_hw AND TARGET aqlsim_sim)
  aqlsim_add_benchmark(steering aqlsim::hw aqlsim::sim aqlsim::traces)
endif()
if(TARGET aqlsim_hw AND TARGET aqlsim)
  foreach(name IN ITEMS recorder audit)
    aqlsim_add_benchmark(${name} aqlsim::hw aqlsim_test_support)
    target_compile_definitions(${name}_benchmark PRIVATE AQLSIM_HIP_STREAMS="$<TARGET_FILE:hip_streams>")
    add_dependencies(${name}_benchmark aqlsim hip_streams)
  endforeach()
endif()
