if(TARGET aqlsim_hw)
  aqlsim_add_suite(conformance aqlsim::hw $<TARGET_NAME_IF_EXISTS:aqlsim_sim>)
  add_dependencies(conformance_tests aqlsim_helpers)
endif()
