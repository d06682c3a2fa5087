# This folder is a project by itself, on an installed ragtag.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "")
  project(state_space CXX)
  find_package(ragtag 0.2 REQUIRED COMPONENTS benchmark omp xtensor)
endif()

add_executable(state_space main.cpp)
target_link_libraries(state_space PRIVATE ragtag::benchmark ragtag::omp ragtag::xtensor)
