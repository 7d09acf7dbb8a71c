find_package(Boost 1.74 REQUIRED COMPONENTS context)

aqlsim_add_library(hw)
target_link_libraries(aqlsim_hw PUBLIC aqlsim::core PRIVATE fmt::fmt Threads::Threads Boost::context)
