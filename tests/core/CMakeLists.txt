aqlsim_add_suite(core aqlsim::core)
