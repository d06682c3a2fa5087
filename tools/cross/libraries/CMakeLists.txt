# What the pretrained models need of ICU, and zlib, for the platforms that Debian has no build for. SOURCES is the folder
# that holds their unpacked sources.
cmake_minimum_required(VERSION 3.22)
project(libraries C CXX)

file(GLOB zlib_folder ${SOURCES}/zlib-*)
set(zlib_parts adler32 compress crc32 deflate trees zutil)
list(TRANSFORM zlib_parts REPLACE "(.+)" "${zlib_folder}/\\1.c")
add_library(z STATIC ${zlib_parts})
install(FILES ${zlib_folder}/zlib.h ${zlib_folder}/zconf.h DESTINATION include)

# Its data stay in a file, which the variable ICU_DATA points to. Only the normal forms beyond NFC need them.
set(icu ${SOURCES}/icu/source)
file(GLOB icu_parts ${icu}/common/*.cpp ${icu}/i18n/regex*.cpp)
add_library(icu STATIC ${icu_parts} ${icu}/i18n/rematch.cpp ${icu}/i18n/repattrn.cpp ${icu}/i18n/ucln_in.cpp
            ${icu}/stubdata/stubdata.cpp)
target_include_directories(icu PRIVATE ${icu}/common ${icu}/i18n)
target_compile_definitions(icu PRIVATE U_STATIC_IMPLEMENTATION U_COMMON_IMPLEMENTATION U_I18N_IMPLEMENTATION U_ENABLE_DYLOAD=0)
target_compile_options(icu PRIVATE -w)
install(DIRECTORY ${icu}/common/unicode ${icu}/i18n/unicode DESTINATION include)

install(TARGETS z icu)
foreach(package IN ITEMS "zlib;z" "icu-uc;icu" "icu-i18n;icu")
  list(POP_FRONT package name)
  file(WRITE ${PROJECT_BINARY_DIR}/${name}.pc "Name: ${name}\nDescription: ${name}\nVersion: 72\n"
       "Cflags: -I${CMAKE_INSTALL_PREFIX}/include -DU_STATIC_IMPLEMENTATION\nLibs: -L${CMAKE_INSTALL_PREFIX}/lib -l${package}\n")
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()
