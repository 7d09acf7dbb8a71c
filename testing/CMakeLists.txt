aqlsim_add_library(testing)
target_link_libraries(aqlsim_testing PUBLIC aqlsim::sim aqlsim::witness)

# The same library for a project in C++17, which gets only <aqlsim/testing/unit.hpp> and the assertions on it.
add_library(aqlsim_unit INTERFACE)
add_library(aqlsim::unit ALIAS aqlsim_unit)
set_target_properties(aqlsim_unit PROPERTIES EXPORT_NAME unit)
target_compile_features(aqlsim_unit INTERFACE cxx_std_17)
target_include_directories(aqlsim_unit INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(aqlsim_unit INTERFACE $<LINK_ONLY:aqlsim::testing>)
aqlsim_install(TARGETS aqlsim_unit EXPORT aqlsim-targets INCLUDES DESTINATION include)
