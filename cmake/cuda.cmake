# NVIDIA's compiler, which is optional. Its driver is loaded at run time.
include_guard(GLOBAL)

find_program(AQLSIM_NVCC nvcc HINTS $ENV{CUDA_PATH} /usr/local/cuda PATH_SUFFIXES bin)

# share/aqlsim/kernels/<name>-nvidia.ptx from the source of aqlsim_add_code_object, with the same arguments.
function(aqlsim_add_ptx name source)
  set(compile ${AQLSIM_NVCC} -x cu ${AQLSIM_KERNEL_FLAGS} --expt-relaxed-constexpr -ptx -arch=compute_75)
  # An nvcc may be too old for C++20, or for the host compiler.
  execute_process(COMMAND ${compile} /dev/null -o /dev/null RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    message(STATUS "No usable nvcc, so the ${name} kernel is not built for NVIDIA GPUs")
    return()
  endif()
  cmake_path(ABSOLUTE_PATH source)
  set(object ${PROJECT_BINARY_DIR}/share/aqlsim/kernels/${name}-nvidia.ptx)
  add_custom_command(OUTPUT ${object} COMMAND ${compile} ${source} -o ${object} DEPENDS ${source} ${ARGN} VERBATIM)
  add_custom_target(aqlsim_${name}_ptx ALL DEPENDS ${object})
  add_dependencies(aqlsim_helpers aqlsim_${name}_ptx)
  install(FILES ${object} DESTINATION share/aqlsim/kernels COMPONENT runtime)
endfunction()
