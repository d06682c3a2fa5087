# ragtag inside other people's programs: after their macros, and in plug-ins.

add_library(after_macros OBJECT after_macros.cpp)
target_link_libraries(after_macros PRIVATE ragtag::ragtag)
target_compile_options(after_macros PRIVATE -O0)
foreach(component IN ITEMS audio benchmark dlpack hdf5 models mpi netdict ngram omp subwords xtensor)
  target_link_libraries(after_macros PRIVATE $<TARGET_NAME_IF_EXISTS:ragtag::${component}>)
endforeach()
set_target_properties(after_macros PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${RAGTAG_EXAMPLES}>>)

if(NOT CMAKE_SYSTEM_NAME MATCHES "Linux|Windows" OR RAGTAG_SANITIZE)
  return()
endif()

add_executable(plug_in_host host.cpp)
target_compile_features(plug_in_host PRIVATE cxx_std_20)
target_link_libraries(plug_in_host PRIVATE ${CMAKE_DL_LIBS})

function(ragtag_plug_in name)
  add_library(${name} MODULE plug_in.cpp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_link_libraries(${name} PRIVATE ragtag::ragtag)
  target_compile_options(${name} PRIVATE -O0 ${ARGN})
  add_dependencies(plug_in_host ${name})
endfunction()

# Under g++, the loader keeps the first plug-in for good, and later ones share its state. One that exports only its
# entry point shares nothing, and is really unloaded.
ragtag_plug_in(plain_plug_in)
ragtag_plug_in(hidden_plug_in -fvisibility=hidden $<$<BOOL:${narrower_sets}>:-msse4.2>)
add_test(NAME plug_in COMMAND plug_in_host 1000 $<TARGET_FILE:plain_plug_in>)
add_test(NAME two_plug_ins COMMAND plug_in_host 1000 $<TARGET_FILE:hidden_plug_in> $<TARGET_FILE:plain_plug_in>)
if(NOT WIN32)
  ragtag_plug_in(sealed_plug_in)
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: process; local: *; };\n")
  target_link_options(sealed_plug_in PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  add_test(NAME sealed_plug_in COMMAND plug_in_host 1000 $<TARGET_FILE:sealed_plug_in>)
  set_tests_properties(sealed_plug_in PROPERTIES FAIL_REGULAR_EXPRESSION "stayed loaded")
  # glibc counts the freed blocks in a thread's cache as in use, and gives threads arenas that it keeps.
  set_tests_properties(plug_in two_plug_ins sealed_plug_in PROPERTIES
    ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1)
endif()
