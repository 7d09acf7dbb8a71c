# Its header is <aqlsim/traces/catalogue.hpp>, since users may also get this library through aqlsim::traces.
aqlsim_add_library(catalogue)
target_link_libraries(aqlsim_catalogue PUBLIC aqlsim::core)
