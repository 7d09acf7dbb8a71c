find_path(AQLSIM_DRM_INCLUDE_DIR libdrm/amdgpu.h REQUIRED)

# The kernel's kfd_ioctl.h asks for <drm/drm.h>, which distributions ship as <libdrm/drm.h>.
file(CONFIGURE OUTPUT include/drm/drm.h CONTENT "#include <libdrm/drm.h>\n")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
aqlsim_add_guest_library(emulator ${sources} ${PROJECT_SOURCE_DIR}/core/src/packet_rules.cpp)
target_include_directories(aqlsim_emulator SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include ${AQLSIM_DRM_INCLUDE_DIR})
target_include_directories(aqlsim_emulator PRIVATE ../src)
