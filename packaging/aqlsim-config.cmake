# find_package(aqlsim COMPONENTS ...). Each component is a target, aqlsim::<component>.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/aqlsim-targets.cmake)

foreach(aqlsim_component IN ITEMS core sim witness testing traces hw)
  if(TARGET aqlsim::${aqlsim_component})
    set(aqlsim_${aqlsim_component}_FOUND TRUE)
  endif()
endforeach()

# A library that only one component links is needed only by those who use that component.
macro(aqlsim_component_needs component package)
  find_package(${package} ${ARGN} QUIET)
  if(NOT ${package}_FOUND)
    set(aqlsim_${component}_FOUND FALSE)
    string(APPEND aqlsim_${component}_LACKS " ${package}")
  endif()
endmacro()

aqlsim_component_needs(hw Boost 1.74 COMPONENTS context)

foreach(aqlsim_component IN LISTS aqlsim_FIND_COMPONENTS)
  if(aqlsim_FIND_REQUIRED_${aqlsim_component} AND NOT aqlsim_${aqlsim_component}_FOUND)
    set(aqlsim_FOUND FALSE)
    set(aqlsim_NOT_FOUND_MESSAGE "There is no component ${aqlsim_component}.")
    if(aqlsim_${aqlsim_component}_LACKS)
      set(aqlsim_NOT_FOUND_MESSAGE "The component ${aqlsim_component} needs${aqlsim_${aqlsim_component}_LACKS}.")
    endif()
  endif()
endforeach()
