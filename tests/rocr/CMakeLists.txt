if(TARGET aqlsim_hw)
  aqlsim_add_suite(rocr aqlsim::hw)
endif()
