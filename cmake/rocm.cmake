# ROCm's headers and compiler. Its libraries are loaded at run time, so the command starts without them.
include_guard(GLOBAL)

set(rocm_hints $ENV{ROCM_PATH} /opt/rocm)
find_path(AQLSIM_HSA_INCLUDE_DIR hsa/hsa.h HINTS ${rocm_hints} PATH_SUFFIXES include REQUIRED)
find_program(AQLSIM_HIPCC hipcc HINTS ${rocm_hints} PATH_SUFFIXES bin)
find_library(AQLSIM_HIP_LIBRARY amdhip64 HINTS ${rocm_hints} PATH_SUFFIXES lib)
find_library(AQLSIM_HSA_LIBRARY hsa-runtime64 HINTS ${rocm_hints} PATH_SUFFIXES lib)

# libaqlsim_<name>.so, which is loaded into other people's programs. So it brings its own C++ library, exports only
# the C functions that it marks, and is never built with sanitizers.
function(aqlsim_add_guest_library name)
  add_library(aqlsim_${name} MODULE ${ARGN})
  aqlsim_compile_settings(aqlsim_${name})
  set_target_properties(aqlsim_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(aqlsim_${name} PRIVATE ${PROJECT_SOURCE_DIR}/core/include ${PROJECT_SOURCE_DIR}/hw/include)
  target_include_directories(aqlsim_${name} SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
  target_compile_options(aqlsim_${name} PRIVATE -fno-sanitize=all)
  file(CONFIGURE OUTPUT exports.map CONTENT "{ local: _Z*; };\n")
  target_link_options(aqlsim_${name} PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
                      LINKER:--exclude-libs,ALL LINKER:--version-script,${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  aqlsim_install_helper(aqlsim_${name})
endfunction()

# A HIP program for gfx90a, which runs on the emulated driver. Further arguments go to hipcc.
function(aqlsim_add_hip_program name source)
  cmake_path(ABSOLUTE_PATH source)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${AQLSIM_HIPCC} --offload-arch=gfx90a -std=c++17 -O1 -fPIC ${ARGN} -c ${source} -o ${name}.o
    DEPENDS ${source}
    VERBATIM)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE ${AQLSIM_HIP_LIBRARY})
endfunction()

set(AQLSIM_GPU_ARCHITECTURES gfx90a gfx942 CACHE STRING "The AMD GPUs to compile kernels for, where the compiler can")
find_program(AQLSIM_GPU_CLANG NAMES amdclang clang-19 clang HINTS ${rocm_hints} PATH_SUFFIXES bin REQUIRED)
set(AQLSIM_KERNEL_FLAGS -std=c++20 -I${PROJECT_SOURCE_DIR}/core/include -I${PROJECT_SOURCE_DIR}/hw/src CACHE INTERNAL "")

# share/aqlsim/kernels/<name>-<architecture>.hsaco from HIP source that includes nothing of ROCm's. Further arguments
# are the headers that it includes. Version 4 is the newest code object that ROCm 5.2 loads.
function(aqlsim_add_code_object name source)
  cmake_path(ABSOLUTE_PATH source)
  execute_process(COMMAND ${AQLSIM_GPU_CLANG} --target=amdgcn-amd-amdhsa -nogpulib --print-supported-cpus
                  OUTPUT_QUIET ERROR_VARIABLE supported)
  set(folder ${PROJECT_BINARY_DIR}/share/aqlsim/kernels)
  file(MAKE_DIRECTORY ${folder})
  foreach(architecture IN LISTS AQLSIM_GPU_ARCHITECTURES)
    if(NOT supported MATCHES "${architecture}\n")
      message(STATUS "${AQLSIM_GPU_CLANG} cannot compile the ${name} kernel for ${architecture}")
      continue()
    endif()
    set(object ${folder}/${name}-${architecture}.hsaco)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${AQLSIM_GPU_CLANG} -x hip ${AQLSIM_KERNEL_FLAGS} -O2 -Wall -Wextra --cuda-device-only --no-gpu-bundle-output
              -nogpulib -nogpuinc -mcode-object-version=4 --offload-arch=${architecture} ${source} -o ${object}
      DEPENDS ${source} ${ARGN}
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  add_custom_target(aqlsim_${name}_kernel ALL DEPENDS ${objects})
  add_dependencies(aqlsim_helpers aqlsim_${name}_kernel)
  install(FILES ${objects} DESTINATION share/aqlsim/kernels COMPONENT runtime)
endfunction()
