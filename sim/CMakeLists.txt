aqlsim_add_library(sim)
target_link_libraries(aqlsim_sim PUBLIC aqlsim::core PRIVATE aqlsim::exec Threads::Threads)

# The default profile is also compiled in, so that a user's program needs no installed file.
set(default_profile mi300x)
file(GLOB profiles CONFIGURE_DEPENDS profiles/*.profile)
aqlsim_install_data(profiles ${profiles})
file(READ profiles/${default_profile}.profile default_profile_text)
list(TRANSFORM profiles REPLACE ".*/(.+)\\.profile" "\\1" OUTPUT_VARIABLE profile_names)
list(JOIN profile_names "\", \"" profile_names)
configure_file(src/timing/default_profile.hpp.in default_profile.hpp @ONLY)
target_include_directories(aqlsim_sim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
