# The C++ in the user docs: today's, and that of earlier releases. docs/developing.md says what is promised.

# C++ block N of PAGE.md becomes the file PAGE.N, which examples.cpp must include to run it, or docs.cpp to compile it.
# A block that is copied from examples/state_space or examples/pretrained is built there.
# The page's `output` blocks, joined, become PAGE.output, and the test docs_PAGE compares what is printed with that.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
file(GLOB example_files ${PROJECT_SOURCE_DIR}/examples/state_space/*pp ${PROJECT_SOURCE_DIR}/examples/pretrained/*pp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${example_files} docs.cpp examples.cpp)
foreach(file IN LISTS example_files)
  file(READ ${file} text)
  string(APPEND example "${text}")
endforeach()
file(READ docs.cpp compiled)
file(READ examples.cpp run)
foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME_WE)
  file(READ ${page} rest)
  set(number 0)
  set(output "")
  while(rest MATCHES "```(cpp|output)\n(.*)")
    string(FIND "${CMAKE_MATCH_2}" "```" end)
    string(SUBSTRING "${CMAKE_MATCH_2}" 0 ${end} block)
    string(SUBSTRING "${CMAKE_MATCH_2}" ${end} -1 rest)
    if(CMAKE_MATCH_1 STREQUAL "output")
      string(APPEND output "${block}")
      continue()
    endif()
    math(EXPR number "${number} + 1")
    file(CONFIGURE OUTPUT ${name}.${number} CONTENT "@block@" @ONLY)
    string(FIND "${example}" "${block}" place_in_example)
    if(place_in_example EQUAL -1 AND NOT "${compiled}${run}" MATCHES "#include \"${name}.${number}\"")
      message(FATAL_ERROR "examples.cpp or docs.cpp in tests/interface must include \"${name}.${number}\", a code block of ${page}")
    endif()
  endwhile()
  if(NOT output STREQUAL "")
    file(CONFIGURE OUTPUT ${name}.output CONTENT "@output@" @ONLY)
    add_test(NAME docs_${name} COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:docs_examples> -DPAGE=${name}
                                       -P ${CMAKE_CURRENT_SOURCE_DIR}/compare_output.cmake)
  endif()
endforeach()

# The blocks reuse names, and leave results unused.
add_library(docs_settings INTERFACE)
target_compile_options(docs_settings INTERFACE -Wno-unused -Wno-shadow)
target_include_directories(docs_settings INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(docs_settings INTERFACE ragtag_programs)

add_executable(docs_examples examples.cpp)
target_link_libraries(docs_examples PRIVATE docs_settings)
target_compile_options(docs_examples PRIVATE -O0)  # it builds soonest, and the kernels are in the library

# In a namespace, the README's `main` is an unused function without a `return`. Only -O0 would emit it.
set(unused_mains -Og -Wno-return-type)

add_executable(release_0_1 release_0_1/programs.cpp)
target_link_libraries(release_0_1 PRIVATE docs_settings)
target_compile_options(release_0_1 PRIVATE ${unused_mains})
add_test(NAME release_0_1 COMMAND release_0_1)

# Nothing in these is called, so the compiler checks all and emits little. As one unit, they parse the headers once.
add_library(interface OBJECT core.cpp)
set_target_properties(interface PROPERTIES UNITY_BUILD ON)
target_link_libraries(interface PRIVATE docs_settings)
target_compile_options(interface PRIVATE ${unused_mains})
set(components audio benchmark dlpack hdf5 models mpi netdict ngram omp subwords xtensor)
list(TRANSFORM components PREPEND ragtag::)
foreach(component IN LISTS components)
  if(NOT TARGET ${component})
    message(STATUS "ragtag: without ${component}, the docs' code for the opt-in headers is not compiled")
    return()
  endif()
endforeach()
target_sources(interface PRIVATE opt_in.cpp docs.cpp release_0_1/fragments.cpp)
target_link_libraries(interface PRIVATE ${components})
