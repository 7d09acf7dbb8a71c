file(GLOB sources CONFIGURE_DEPENDS *.cpp)
aqlsim_add_guest_library(recorder ${sources})
target_include_directories(aqlsim_recorder PRIVATE ../src)
# Without it, hsa_api_trace.h looks for its neighbours in a folder that is not installed.
target_compile_definitions(aqlsim_recorder PRIVATE AMD_INTERNAL_BUILD)
# ROCr closes its tools when it shuts down, but the program may start it again.
target_link_options(aqlsim_recorder PRIVATE LINKER:-z,nodelete)
