find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# Each src/<name>_command.cpp defines `void add_<name>_command(CommandLine&)`.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src src/*_command.cpp)
list(TRANSFORM commands REPLACE "(.+)\\.cpp" "add_\\1")
list(TRANSFORM commands REPLACE "(.+)" "void \\1(CommandLine& line)\\\;\n" OUTPUT_VARIABLE declarations)
list(JOIN declarations "" declarations)
list(JOIN commands ", " commands)
configure_file(src/commands.hpp.in commands.hpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_executable(aqlsim ${sources})
aqlsim_compile_settings(aqlsim)
set_target_properties(aqlsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(aqlsim PRIVATE src ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(aqlsim PRIVATE aqlsim::sim aqlsim::testing aqlsim::traces aqlsim::hw aqlsim_fmt CLI11::CLI11
                                     nlohmann_json::nlohmann_json)
add_dependencies(aqlsim aqlsim_helpers)
aqlsim_install(TARGETS aqlsim DESTINATION bin COMPONENT runtime)

# Loading the C++ library takes longer than a small check.
if(NOT AQLSIM_INCREMENTAL)
  target_link_options(aqlsim PRIVATE "$<$<CONFIG:Release>:-static-libstdc++;-static-libgcc>")
endif()
