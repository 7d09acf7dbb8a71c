# The CMake package, the files that belong to no target, and the Debian package.

if(AQLSIM_INCREMENTAL)
  install(CODE [[message(FATAL_ERROR "An incremental build is for development: turn AQLSIM_INCREMENTAL off")]]
          ALL_COMPONENTS)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(aqlsim-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT aqlsim-targets NAMESPACE aqlsim:: DESTINATION lib/cmake/aqlsim COMPONENT development)
install(FILES aqlsim-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/aqlsim-config-version.cmake
        DESTINATION lib/cmake/aqlsim COMPONENT development)

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME aqlsim COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/aqlsim RENAME copyright COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/aqlsim COMPONENT runtime)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The aqlsim authors")
  set(CPACK_PACKAGE_DESCRIPTION "The aqlsim command, and the C++ libraries that check a queue writer in a unit test.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # The audit loads libdw at run time, which dpkg-shlibdeps cannot see.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost-context-dev, libdw1, libzydis-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
      "libamdhip64-5, libhsa-runtime64-1, libbz2-dev, libcsv-dev, liblzma-dev, libzstd-dev, zlib1g-dev")
  include(CPack)
endif()
