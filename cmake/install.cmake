# The headers, the CMake package, the pkg-config file, and CPack's archive and .deb.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/ragtag)
install(DIRECTORY include/ragtag DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ragtag EXPORT ragtag)
install(EXPORT ragtag NAMESPACE ragtag:: FILE ragtag-targets.cmake DESTINATION ${package_dir})

configure_package_config_file(cmake/ragtag-config.cmake.in ragtag-config.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(ragtag-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/ragtag-config.cmake ${PROJECT_BINARY_DIR}/ragtag-config-version.cmake
              cmake/ragtag-compiled.cmake cmake/ragtag-components.cmake
        DESTINATION ${package_dir})

# The path is relative, so that an unpacked archive works anywhere.
file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ragtag.pc.in ragtag.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ragtag.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
  set(CPACK_GENERATOR TGZ)
  if(EXISTS /etc/debian_version)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_FILE_NAME ragtag-${PROJECT_VERSION})
  set(CPACK_PACKAGE_CONTACT "The ragtag project")
  set(CPACK_PACKAGE_DESCRIPTION "A header-only C++20 library for training and running speech, text and audio models.")
  set(CPACK_DEBIAN_PACKAGE_NAME libragtag-dev)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE all)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
      "libavformat-dev, libbenchmark-dev, libhdf5-dev, libicu-dev, libopenmpi-dev, libsentencepiece-dev, libsoxr-dev, libthrust-dev, libxtensor-dev, nlohmann-json3-dev, zlib1g-dev")
  include(CPack)
endif()
