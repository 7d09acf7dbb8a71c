find_package(zydis 4 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
aqlsim_add_guest_library(stepper ${sources} ${PROJECT_SOURCE_DIR}/core/src/packet_rules.cpp)
target_include_directories(aqlsim_stepper PRIVATE ${PROJECT_SOURCE_DIR}/hw ${PROJECT_SOURCE_DIR}/hw/src)
target_link_libraries(aqlsim_stepper PRIVATE Zydis::Zydis ${CMAKE_DL_LIBS})
target_compile_definitions(aqlsim_stepper PRIVATE AMD_INTERNAL_BUILD)
# Nothing may be bound or allocated lazily inside a signal handler.
target_compile_options(aqlsim_stepper PRIVATE -ftls-model=initial-exec)
target_link_options(aqlsim_stepper PRIVATE LINKER:-z,now)
