# What all of the project's targets have in common.

function(aqlsim_compile_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  # Options structs are filled with designated initializers that leave most fields at their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-missing-field-initializers
                                           $<$<BOOL:${AQLSIM_WERROR}>:-Werror>)
endfunction()

# aqlsim::<name>: public headers in include/, and every source under src/.
function(aqlsim_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(aqlsim_${name} STATIC ${sources})
  add_library(aqlsim::${name} ALIAS aqlsim_${name})
  set_target_properties(aqlsim_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(aqlsim_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                            PRIVATE src)
  aqlsim_compile_settings(aqlsim_${name})
endfunction()

# A program or shared library that the command starts or preloads; installed_helper() finds it.
function(aqlsim_install_helper target)
  set(folder ${PROJECT_BINARY_DIR}/lib/aqlsim)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(aqlsim_helpers ${target})
  install(TARGETS ${target} DESTINATION lib/aqlsim COMPONENT runtime)
endfunction()

# Source files that installed_data("<folder>/<file>") finds.
function(aqlsim_install_data folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/aqlsim/${folder}/${name} COPYONLY)
  endforeach()
  install(FILES ${ARGN} DESTINATION share/aqlsim/${folder} COMPONENT runtime)
endfunction()

# Everything that the command needs at run time.
add_custom_target(aqlsim_helpers)
