ragtag_require(doctest)

# -Og builds the suite much faster. The examples and benchmarks cover -O2.
add_library(test_settings INTERFACE)
if(NOT RAGTAG_SANITIZE)
  target_compile_options(test_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Og>)
endif()
target_compile_definitions(test_settings INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(test_settings INTERFACE support)
target_link_libraries(test_settings INTERFACE ragtag::ragtag ragtag_doctest)

# The tests run in double too, and compile each family once for that as well.
add_library(test_families INTERFACE)
if(NOT RAGTAG_SANITIZE)
  ragtag_compile_families(double_families double double_families.hpp)
  target_link_libraries(double_families PUBLIC test_settings ragtag::compiled)
  set_target_properties(double_families PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 6 DISABLE_PRECOMPILE_HEADERS ON)
  target_link_libraries(test_families INTERFACE double_families)
endif()

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PRIVATE test_settings)

add_library(test_support STATIC support/support.cpp $<TARGET_OBJECTS:test_main>)
target_link_libraries(test_support PUBLIC test_settings test_families)
set(fixtures RAGTAG_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
set_source_files_properties(support/support.cpp PROPERTIES COMPILE_DEFINITIONS ${fixtures})
target_precompile_headers(test_support PRIVATE support/pytorch.hpp)

# Where a library is missing, CTest lists its tests as not run.
function(ragtag_missing_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(${name} PROPERTIES DISABLED ON)
endfunction()

# The tests of include/ragtag/FOLDER/NAME.hpp are in unit/FOLDER/NAME.cpp. A file that names TEST_ELEMENTS or
# TEST_BACKENDS is built for the device too; see support/support.hpp.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
set(every_backend_sources "")
foreach(source IN LISTS unit_sources)
  file(STRINGS ${source} uses REGEX "TEST_(ELEMENTS|BACKENDS)" LIMIT_COUNT 1)
  if(uses)
    list(APPEND every_backend_sources ${source})
  endif()
endforeach()

# Sets `cost` to an estimate of a source's time to compile. Code for every backend takes about three times as long.
function(ragtag_compile_cost source)
  file(SIZE ${source} bytes)
  if(source IN_LIST every_backend_sources)
    math(EXPR bytes "3 * ${bytes}")
  endif()
  set(cost ${bytes} PARENT_SCOPE)
endfunction()

# Writes the sources into so many units of about equal cost, and sets `joined` to their files. Neighbours stay together,
# to share the templates' instances. Each source gets a namespace of its own, after all that the unit includes.
function(ragtag_join name count first_lines)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(total_cost 1)
  foreach(source IN LISTS ARGN)
    ragtag_compile_cost(${source})
    math(EXPR total_cost "${total_cost} + ${cost}")
  endforeach()
  set(number 0)
  set(cost_so_far 0)
  foreach(source IN LISTS ARGN)
    math(EXPR unit "${cost_so_far} * ${count} / ${total_cost}")
    math(EXPR number "${number} + 1")
    ragtag_compile_cost(${source})
    math(EXPR cost_so_far "${cost_so_far} + ${cost}")
    file(STRINGS ${source} includes REGEX "^#include")
    list(APPEND includes_${unit} ${includes})
    string(APPEND bodies_${unit} "namespace ${name}${number} {\n#include \"${source}\"\n}\n")
    list(APPEND units ${unit})
  endforeach()
  list(REMOVE_DUPLICATES units)
  set(files "")
  foreach(unit IN LISTS units)
    list(REMOVE_DUPLICATES includes_${unit})
    list(JOIN includes_${unit} "\n" includes)
    file(CONFIGURE OUTPUT ${name}_${unit}.cpp CONTENT "${first_lines}${includes}\n${bodies_${unit}}")
    list(APPEND files ${CMAKE_CURRENT_BINARY_DIR}/${name}_${unit}.cpp)
  endforeach()
  set(joined ${files} PARENT_SCOPE)
endfunction()

add_subdirectory(device)
if(RAGTAG_DEVICE)
  return()  # such a build is for the device alone
endif()

function(ragtag_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  target_precompile_headers(${name} REUSE_FROM test_support)
endfunction()

function(ragtag_test name)
  ragtag_test_program(${name} ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# A test in each instruction set. A processor that lacks one repeats its widest. The suite "slow" runs only once.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(narrower_sets sse2 avx2)
endif()
function(ragtag_test_each_set name)
  add_test(NAME ${name} COMMAND ${ARGN})
  foreach(set IN LISTS narrower_sets)
    add_test(NAME ${name}_${set} COMMAND ${ARGN} --test-suite-exclude=slow)
    set_tests_properties(${name}_${set} PROPERTIES ENVIRONMENT RAGTAG_MAX_ISA=${set})
  endforeach()
endfunction()

set(unit ${CMAKE_CURRENT_SOURCE_DIR}/unit)
set(replaces_malloc ${unit}/kernels/cpu/frame.cpp)
set(need_array_libraries ${unit}/data/npy.cpp ${unit}/dlpack.cpp ${unit}/xtensor.cpp)
set(core_sources ${unit_sources})
list(REMOVE_ITEM core_sources ${replaces_malloc} ${need_array_libraries})

ragtag_join(core 4 "" ${core_sources})
ragtag_test_program(core_tests ${joined})

ragtag_test_program(frame_tests ${replaces_malloc})
ragtag_test_each_set(frame_tests frame_tests)

ragtag_require(dlpack)
ragtag_require(xtl)
ragtag_require(xtensor)
ragtag_join(xtensor 1 "" ${need_array_libraries})
ragtag_test(xtensor_tests ${joined})
target_link_libraries(xtensor_tests PRIVATE ragtag_xtensor ragtag_xtl ragtag_dlpack)

# To work on one file, build the target that its path names, such as unit_ops_normalization_softmax.
set(folders "")
foreach(source IN LISTS unit_sources)
  file(RELATIVE_PATH path ${unit} ${source})
  string(REGEX REPLACE "\\.cpp$" "" stem ${path})
  string(REPLACE / _ name unit/${stem})
  ragtag_test_program(${name} EXCLUDE_FROM_ALL ${source})
  if(source IN_LIST need_array_libraries)
    target_link_libraries(${name} PRIVATE ragtag_xtensor ragtag_xtl ragtag_dlpack)
  elseif(source IN_LIST core_sources)
    string(REGEX MATCH "^[^/]+" folder ${stem})
    list(APPEND folders ${folder})
    list(APPEND sources_in_${folder} ${source})
  endif()
endforeach()

# CTest runs core_tests once for each folder or file at the top of unit/, as in `./run test -R unit_layers`.
# The target of the same name builds just that part.
set(folders_with_kernels autodiff expr io kernels layers losses network ops optim)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  set(name unit_${folder})
  set(command core_tests --source-file=*/tests/unit/${folder}/*,*/tests/unit/${folder}.cpp)
  if(folder IN_LIST folders_with_kernels)
    ragtag_test_each_set(${name} ${command})
  else()
    add_test(NAME ${name} COMMAND ${command})
  endif()
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
  if(NOT TARGET ${name})
    ragtag_join(${name} 1 "" ${sources_in_${folder}})
    ragtag_test_program(${name} EXCLUDE_FROM_ALL ${joined})
  endif()
endforeach()

# Header-only and unoptimised, where no kernel is inlined and vectors pass between functions.
set(unoptimised_sources ${core_sources})
list(FILTER unoptimised_sources INCLUDE REGEX "/unit/kernels/(attention|cpu/product|cpu/sets)")
ragtag_join(unoptimised 1 "" ${unoptimised_sources})
add_executable(unoptimised ${joined} support/support.cpp)
target_compile_options(unoptimised PRIVATE -O0)
target_compile_definitions(unoptimised PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(unoptimised PRIVATE support)
target_link_libraries(unoptimised PRIVATE ragtag::ragtag ragtag_doctest test_main)
ragtag_test_each_set(unoptimised unoptimised)

add_test(NAME unknown_set COMMAND core_tests --source-file=*/unit/kernels/cpu/math/*)
set_tests_properties(unknown_set PROPERTIES ENVIRONMENT RAGTAG_MAX_ISA=avx3
                     PASS_REGULAR_EXPRESSION "RAGTAG_MAX_ISA must be one of (sse2, avx2, avx512|neon|simd128|scalar), but is 'avx3'")

# Python loads this in `./run interop`.
add_library(interop_dlpack MODULE EXCLUDE_FROM_ALL interop/dlpack.cpp)
set_target_properties(interop_dlpack PROPERTIES PREFIX "" SUFFIX .so LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(interop_dlpack PRIVATE -O0)
target_link_libraries(interop_dlpack PRIVATE ragtag::ragtag ragtag_dlpack)

if(TARGET ragtag::hdf5)
  ragtag_test(hdf5_tests interop/hdf5.cpp)
  target_link_libraries(hdf5_tests PRIVATE ragtag::hdf5)
else()
  ragtag_missing_test(hdf5_tests)
endif()

if(TARGET ragtag::benchmark)
  ragtag_test(benchmark_tests benchmark/benchmarks.cpp)
  target_link_libraries(benchmark_tests PRIVATE ragtag::benchmark)
else()
  ragtag_missing_test(benchmark_tests)
endif()

if(TARGET netdict)
  ragtag_test(netdict_tests netdict/formulas.cpp netdict/interface.cpp netdict/program.cpp netdict/returnn.cpp
               netdict/to_cpp.cpp)
  set_target_properties(netdict_tests PROPERTIES UNITY_BUILD ON)  # to parse the interpreter's headers once
  target_link_libraries(netdict_tests PRIVATE netdict_interpreter ragtag::hdf5)
  target_compile_definitions(netdict_tests PRIVATE NETDICT_PROGRAM="$<TARGET_FILE:netdict>")
  add_dependencies(netdict_tests netdict)
  add_executable(interop_files EXCLUDE_FROM_ALL interop/write.cpp)
  target_link_libraries(interop_files PRIVATE netdict_interpreter ragtag::hdf5 test_settings)
else()
  ragtag_missing_test(netdict_tests)
endif()

if(TARGET ragtag::mpi AND MPIEXEC_EXECUTABLE)
  # Open MPI reads these, and other launchers ignore them: ranks talk over loopback, and may outnumber the cores.
  set(mpirun env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_btl=tcp,self OMPI_MCA_btl_tcp_if_include=127.0.0.1/8
      OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1 RAGTAG_THREADS=1 ${MPIEXEC_EXECUTABLE})
  list(JOIN mpirun " " mpirun_words)
  add_executable(ranks_tests ranks/ranks.cpp)
  target_link_libraries(ranks_tests PRIVATE test_support ragtag::mpi)
  target_precompile_headers(ranks_tests REUSE_FROM test_support)
  foreach(count IN ITEMS 2 3)
    add_test(NAME ranks_${count} COMMAND ${mpirun} -n ${count} $<TARGET_FILE:ranks_tests>)
    set_tests_properties(ranks_${count} PROPERTIES TIMEOUT 300)
  endforeach()
  add_test(NAME ranks_own_mpi COMMAND ${mpirun} -n 2 $<TARGET_FILE:ranks_tests> --no-skip "--test-case=a program that starts*")
else()
  ragtag_missing_test(ranks)
endif()

if(RAGTAG_EXAMPLES)
  ragtag_test(speech_tests speech/audio_files.cpp speech/corpora.cpp speech/files.cpp speech/fine_tuning.cpp
              speech/interruptions.cpp speech/language_models.cpp speech/program.cpp speech/toolkit.cpp)
  target_link_libraries(speech_tests PRIVATE ragtag::audio ragtag::ngram ragtag::subwords PkgConfig::sndfile)
  set_property(SOURCE speech/fine_tuning.cpp speech/program.cpp speech/interruptions.cpp speech/toolkit.cpp
               PROPERTY COMPILE_DEFINITIONS SPEECH_PROGRAM="$<TARGET_FILE:speech>" MPIRUN="${mpirun_words}")
  add_dependencies(speech_tests speech)
  file(GLOB pretrained_sources CONFIGURE_DEPENDS pretrained/*.cpp)
  ragtag_join(pretrained 1 "" ${pretrained_sources})  # so that each model is instantiated once
  ragtag_test(pretrained_tests ${joined})
  target_include_directories(pretrained_tests PRIVATE pretrained)
  target_link_libraries(pretrained_tests PRIVATE pretrained_models text_libraries)
  target_compile_definitions(pretrained_tests PRIVATE TRANSCRIBE_PROGRAM="$<TARGET_FILE:transcribe>"
                             TEXT_PROGRAM="$<TARGET_FILE:text>" MODELS="${PROJECT_BINARY_DIR}/models")
  add_dependencies(pretrained_tests transcribe text)
  foreach(model IN ITEMS wav2vec2-base-960h whisper-tiny whisper-base SmolLM2-135M-Instruct all-MiniLM-L6-v2 silero-vad)  # these need `./run download`
    add_test(NAME ${model} COMMAND pretrained_tests --no-skip --test-case=${model})
    set_tests_properties(${model} PROPERTIES SKIP_REGULAR_EXPRESSION "is not installed")
  endforeach()
  add_test(NAME first_program COMMAND first_program)
  add_test(NAME own_layer COMMAND own_layer)
  if(TARGET state_space)
    add_test(NAME state_space COMMAND state_space --benchmark_min_time=0.01)
    set_tests_properties(state_space PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  else()
    ragtag_missing_test(state_space)
  endif()
elseif(TARGET ragtag::models)  # as in `./run check platforms`
  set(without_programs generation lora networks text tokenizers ../platforms/transcribers)
  list(TRANSFORM without_programs REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/pretrained/\\1.cpp")
  ragtag_join(pretrained 1 "" ${without_programs})
  ragtag_test(pretrained_tests ${joined})
  target_include_directories(pretrained_tests PRIVATE pretrained)
  target_link_libraries(pretrained_tests PRIVATE ragtag::models)
  target_compile_definitions(pretrained_tests PRIVATE MODELS="${PROJECT_SOURCE_DIR}/build/models")
endif()

add_subdirectory(guest)

add_subdirectory(fuzz)
add_subdirectory(interface)

# Real failing compiles. `./run check quick` has them under clang.
add_test(NAME compile_errors COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/errors
                                     -P ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.cmake)
set_tests_properties(compile_errors PROPERTIES COST 100)  # the longest starts first

add_test(NAME download COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/download.sh)

# `./run demo` installs none of the tests' libraries.
add_test(NAME configure_without_options
         COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${CMAKE_CURRENT_BINARY_DIR}/bare -DRAGTAG_EXAMPLES=${RAGTAG_EXAMPLES}
                 -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON)
add_test(NAME consumer COMMAND ${CMAKE_COMMAND} -DEXPECTED=$<$<TARGET_EXISTS:ragtag::xtensor>:xtensor$<COMMA>>$<$<AND:$<TARGET_EXISTS:ragtag::models>,$<TARGET_EXISTS:ragtag::audio>>:models$<COMMA>>omp
                               -DCOMPILER=${CMAKE_CXX_COMPILER} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/consumer_work
                               -P ${CMAKE_CURRENT_SOURCE_DIR}/consumer/check.cmake)
set_tests_properties(configure_without_options consumer PROPERTIES ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
