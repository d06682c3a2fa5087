# Settings for ragtag's own programs. None of this reaches a project that uses the library.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(RAGTAG_SANITIZE "" CACHE STRING "Sanitizers for all programs, such as address,undefined or thread")
if(RAGTAG_SANITIZE)  # unoptimised, since they make the optimiser several times slower
  add_compile_options(-fsanitize=${RAGTAG_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(SANITIZED)
  add_link_options(-fsanitize=${RAGTAG_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)  # what users build with
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;-Wshadow>")
if(EMSCRIPTEN)  # our sizes have 64 bits, and its addresses 32
  add_compile_options(-Wno-shorten-64-to-32)
endif()

find_program(RAGTAG_CCACHE ccache)
if(RAGTAG_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The sloppiness lets ccache store what is compiled with a precompiled header. Huge pages save a tenth of the time.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
      GLIBC_TUNABLES=glibc.malloc.hugetlb=1 ${RAGTAG_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${RAGTAG_CCACHE})
endif()

# Our programs link `ragtag_programs`. A sanitizer must see the kernels too, and builds them soonest as headers.
add_library(ragtag_programs INTERFACE)
if(RAGTAG_SANITIZE)
  target_link_libraries(ragtag_programs INTERFACE ragtag::ragtag)
else()
  target_link_libraries(ragtag_programs INTERFACE ragtag::compiled)
endif()

# nvcc only warns about a host function or variable in device code.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Werror=cross-execution-space-call>")
option(RAGTAG_REFUSE_SPILLS "Make it an error if a kernel spills registers" OFF)
if(RAGTAG_REFUSE_SPILLS)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills>")
endif()

# ragtag_device_sources(TARGET FILE...) compiles .cpp files for RAGTAG_DEVICE, whose name and element type they
# see as RAGTAG_DEVICE_NAME and RAGTAG_DEVICE_ELEMENT.
function(ragtag_device_sources target)
  if(NOT TARGET ragtag::${RAGTAG_DEVICE})
    message(FATAL_ERROR "RAGTAG_DEVICE must be cuda (with the CUDA Toolkit) or omp (with OpenMP and Thrust)")
  endif()
  set(element Omp)
  if(RAGTAG_DEVICE STREQUAL "cuda")
    set(element Cuda)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE ragtag::${RAGTAG_DEVICE})
  target_compile_definitions(${target} PRIVATE RAGTAG_DEVICE_NAME="${RAGTAG_DEVICE}" RAGTAG_DEVICE_ELEMENT=ragtag::${element})
endfunction()
