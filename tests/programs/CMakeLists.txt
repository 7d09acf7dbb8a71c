# Unmodified programs for the tests to run on the emulated driver.
if(TARGET aqlsim_hw)
  aqlsim_add_hip_program(hip_streams hip_streams.hip)
endif()
