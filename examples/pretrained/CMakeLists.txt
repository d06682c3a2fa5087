# A project by itself, on an installed ragtag.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(pretrained CXX)
find_package(ragtag REQUIRED COMPONENTS models audio)

foreach(program IN ITEMS transcribe embed generate)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE ragtag::models)
endforeach()
target_link_libraries(transcribe PRIVATE ragtag::audio)
