# Unmodified programs for the tests to run on the emulated driver.
if(TARGET aqlsim_hw)
  aqlsim_add_hip_program(hip_streams hip_streams.hip)

  add_executable(hsa_client hsa_client.cpp)
  aqlsim_compile_settings(hsa_client)
  set_target_properties(hsa_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
  target_include_directories(hsa_client PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
  target_include_directories(hsa_client SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
  target_compile_definitions(hsa_client PRIVATE AMD_INTERNAL_BUILD)
  target_compile_options(hsa_client PRIVATE -fno-sanitize=all)
  target_link_options(hsa_client PRIVATE -fno-sanitize=all)
  target_link_libraries(hsa_client PRIVATE ${AQLSIM_HSA_LIBRARY})
endif()
