# The tests for every backend and the device's own, on rt::Omp or, with RAGTAG_DEVICE=cuda, on rt::Cuda.

if(NOT RAGTAG_DEVICE AND NOT TARGET ragtag::omp)
  ragtag_missing_test(device_tests)
  return()
endif()

set(RAGTAG_DEVICE_UNITS 2 CACHE STRING "Translation units for the device's op tests")
option(RAGTAG_DEVICE_DOUBLE "Test the device's doubles too, which doubles the build time" OFF)

set(element rt::Cuda)
if(NOT RAGTAG_DEVICE STREQUAL "cuda")
  set(RAGTAG_DEVICE omp)
  set(element rt::Omp)
endif()
set(elements ${element}<float>)
if(RAGTAG_DEVICE_DOUBLE)
  string(APPEND elements ", ${element}<double>")
endif()
set(own_sources blocks.cpp launches.cpp mixed_precision.cpp searches.cpp thrust.cpp training.cpp)
list(TRANSFORM own_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
ragtag_join(device ${RAGTAG_DEVICE_UNITS} "#define TEST_ON_DEVICE\n#define TEST_ELEMENTS ${elements}\n"
            ${own_sources} ${every_backend_sources})
set(unit_files ${joined})

if(TARGET ragtag::netdict)
  list(APPEND unit_files netdict.cpp)
  set_property(SOURCE netdict.cpp PROPERTY COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CXX>:-O0>)  # it is large, and its arrays are tiny
endif()

add_executable(device_tests)
target_link_libraries(device_tests PRIVATE test_support $<TARGET_NAME_IF_EXISTS:ragtag::netdict>)
if(TARGET netdict_device_interpreter)
  target_link_libraries(device_tests PRIVATE netdict_device_interpreter)
  set_property(SOURCE netdict.cpp PROPERTY COMPILE_DEFINITIONS INTERPRETER_IS_LINKED)
endif()
if(RAGTAG_SANITIZE)
  target_compile_options(device_tests PRIVATE
                         $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/sanitizer_ignorelist.txt>)
endif()
add_test(NAME device_tests COMMAND device_tests --test-suite-exclude=without_gpu)
if(RAGTAG_DEVICE STREQUAL "cuda")
  ragtag_device_sources(device_tests ${unit_files} cuda.cu)
  add_test(NAME without_gpu COMMAND device_tests --test-suite=without_gpu)
  set_tests_properties(without_gpu PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
else()
  ragtag_device_sources(device_tests ${unit_files} locked_memory.cpp)
  set_tests_properties(device_tests PROPERTIES RUN_SERIAL ON)  # OpenMP's threads spin, and crawl on a busy machine
endif()

find_library(RAGTAG_CBLAS NAMES openblas cblas)
if(RAGTAG_CBLAS AND RAGTAG_DEVICE STREQUAL "omp")
  add_executable(device_cblas cblas.cpp)
  target_link_libraries(device_cblas PRIVATE test_support ragtag::omp ${RAGTAG_CBLAS})
  add_test(NAME device_cblas COMMAND device_cblas)
elseif(RAGTAG_DEVICE STREQUAL "omp")
  ragtag_missing_test(device_cblas)
endif()
