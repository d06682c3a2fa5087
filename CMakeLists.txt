cmake_minimum_required(VERSION 3.22)
project(ragtag VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Ragged tensors and tagged dims for sequence models")

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

set(RAGTAG_ARCH "" CACHE STRING "A -march value for everything that links ragtag, such as native; empty for none")
option(RAGTAG_INSTALL "Install ragtag's headers and CMake package" ${PROJECT_IS_TOP_LEVEL})

find_package(Threads REQUIRED)
ragtag_require(xsimd)

add_library(ragtag INTERFACE)
add_library(ragtag::ragtag ALIAS ragtag)
target_compile_features(ragtag INTERFACE cxx_std_20)
target_include_directories(ragtag INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(ragtag INTERFACE Threads::Threads $<BUILD_INTERFACE:ragtag_xsimd>)
if(RAGTAG_ARCH)
  target_compile_options(ragtag INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-march=${RAGTAG_ARCH}>)
endif()

include(cmake/components.cmake)
if(RAGTAG_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  option(RAGTAG_EXAMPLES "Build the examples" ${BUILD_TESTING})
  option(RAGTAG_BENCHMARKS "Build the benchmarks" OFF)
  include(cmake/development.cmake)
  if(RAGTAG_EXAMPLES)
    add_subdirectory(examples)
  endif()
  if(RAGTAG_BENCHMARKS)
    add_subdirectory(bench)
  endif()
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
