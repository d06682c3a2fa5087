# An overlay port, which installs the checkout that it lies in: vcpkg install ragtag --overlay-ports=tools/vcpkg
get_filename_component(SOURCE_PATH ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(VCPKG_BUILD_TYPE release)  # it has only headers

vcpkg_cmake_configure(SOURCE_PATH ${SOURCE_PATH} DISABLE_PARALLEL_CONFIGURE OPTIONS -DBUILD_TESTING=OFF)
vcpkg_cmake_install()
file(REMOVE_RECURSE ${CURRENT_PACKAGES_DIR}/share/doc)
file(WRITE ${CURRENT_PACKAGES_DIR}/share/${PORT}/copyright "This checkout states no licence.\n")
