# What all of the project's targets have in common.

# Parsing headers is most of the work, so each target is normally compiled as one unit. That makes fmt cheap enough to
# compile in, and then neither the command nor a user's program needs its shared library.
add_library(aqlsim_fmt INTERFACE)
if(AQLSIM_INCREMENTAL)
  target_link_libraries(aqlsim_fmt INTERFACE fmt::fmt)
else()
  target_link_libraries(aqlsim_fmt INTERFACE fmt::fmt-header-only)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

function(aqlsim_install)
  if(AQLSIM_INSTALL)
    install(${ARGN})
  endif()
endfunction()

function(aqlsim_compile_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  # Options structs are filled with designated initializers that leave most fields at their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-missing-field-initializers
                                           $<$<BOOL:${AQLSIM_WERROR}>:-Werror>)
  # False alarms inside libstdc++ 12: about std::optional and std::string when optimised, and about its own stable_sort.
  if(NOT AQLSIM_INCREMENTAL AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-restrict)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  endif()
endfunction()

# aqlsim::<name>: public headers in include/, and the given sources or else every one under src/.
function(aqlsim_add_library name)
  set(sources ${ARGN})
  if(NOT sources)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  endif()
  add_library(aqlsim_${name} STATIC ${sources})
  add_library(aqlsim::${name} ALIAS aqlsim_${name})
  set_target_properties(aqlsim_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(aqlsim_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                            PRIVATE src)
  target_link_libraries(aqlsim_${name} PRIVATE $<BUILD_INTERFACE:aqlsim_fmt>)
  aqlsim_compile_settings(aqlsim_${name})
  aqlsim_install(TARGETS aqlsim_${name} EXPORT aqlsim-targets ARCHIVE DESTINATION lib COMPONENT development
                 INCLUDES DESTINATION include)
  aqlsim_install(DIRECTORY include/ DESTINATION include COMPONENT development)
endfunction()

# A program or shared library that the command starts or preloads; installed_helper() finds it.
function(aqlsim_install_helper target)
  set(folder ${PROJECT_BINARY_DIR}/lib/aqlsim)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
  add_dependencies(aqlsim_helpers ${target})
  aqlsim_install(TARGETS ${target} DESTINATION lib/aqlsim COMPONENT runtime)
endfunction()

# Source files that installed_data("<folder>/<file>") finds.
function(aqlsim_install_data folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/aqlsim/${folder}/${name} COPYONLY)
  endforeach()
  aqlsim_install(FILES ${ARGN} DESTINATION share/aqlsim/${folder} COMPONENT runtime)
endfunction()

# Everything that the command needs at run time.
add_custom_target(aqlsim_helpers)
