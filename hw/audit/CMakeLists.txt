# This folder is the part that runs in aqlsim. stepper/ is the library that is loaded into the audited program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(aqlsim_hw PRIVATE ${sources})
target_include_directories(aqlsim_hw PRIVATE ..)
add_subdirectory(stepper)
