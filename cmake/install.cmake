# The headers and the CMake package.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/ragtag)
install(DIRECTORY include/ragtag DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(RAGTAG_xsimd_FETCHED)  # the machine has none of its own
  install(DIRECTORY ${RAGTAG_xsimd_FETCHED}/xsimd DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()
install(TARGETS ragtag EXPORT ragtag)
install(EXPORT ragtag NAMESPACE ragtag:: FILE ragtag-targets.cmake DESTINATION ${package_dir})

configure_package_config_file(cmake/ragtag-config.cmake.in ragtag-config.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(ragtag-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/ragtag-config.cmake ${PROJECT_BINARY_DIR}/ragtag-config-version.cmake
              cmake/ragtag-components.cmake
        DESTINATION ${package_dir})
