set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)

aqlsim_add_library(sim)
target_link_libraries(aqlsim_sim PUBLIC aqlsim::core PRIVATE Threads::Threads Boost::context)
