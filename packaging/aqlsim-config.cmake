# find_package(aqlsim COMPONENTS ...). Each component is a target, aqlsim::<component>.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Boost 1.74 COMPONENTS context)
find_dependency(zydis 4)
include(${CMAKE_CURRENT_LIST_DIR}/aqlsim-targets.cmake)

foreach(aqlsim_component IN LISTS aqlsim_FIND_COMPONENTS)
  if(TARGET aqlsim::${aqlsim_component})
    set(aqlsim_${aqlsim_component}_FOUND TRUE)
  elseif(aqlsim_FIND_REQUIRED_${aqlsim_component})
    set(aqlsim_FOUND FALSE)
    set(aqlsim_NOT_FOUND_MESSAGE "This installation has no component ${aqlsim_component}.")
  endif()
endforeach()
