set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)

aqlsim_add_library(hw)
target_link_libraries(aqlsim_hw PUBLIC aqlsim::core PRIVATE Threads::Threads Boost::context)

include(${PROJECT_SOURCE_DIR}/cmake/rocm.cmake)
target_include_directories(aqlsim_hw SYSTEM PRIVATE ${AQLSIM_HSA_INCLUDE_DIR})
target_link_libraries(aqlsim_hw PRIVATE ${CMAKE_DL_LIBS})
add_subdirectory(emulator)
add_subdirectory(recorder)
aqlsim_add_code_object(probe src/rocr/probe_kernel.hip src/rocr/probe_kernel.hpp)

include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)
set(fetch_kernel src/hip/fetch_kernel.hip src/hip/gpu_bus.hpp src/played/fetch_unit.hpp)
aqlsim_add_code_object(fetch ${fetch_kernel})
aqlsim_add_ptx(fetch ${fetch_kernel})
add_subdirectory(stepper)
