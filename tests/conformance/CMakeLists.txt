if(TARGET aqlsim_hw)
  aqlsim_add_suite(conformance aqlsim::hw aqlsim::sim)
  add_dependencies(conformance_tests aqlsim_helpers)
endif()
