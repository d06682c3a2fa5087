if(NOT TARGET ragtag::audio OR NOT TARGET ragtag::ngram OR NOT TARGET ragtag::subwords)
  message(FATAL_ERROR "The examples need libavformat, libsoxr, ICU, SentencePiece and zlib: install them, or pass -DRAGTAG_EXAMPLES=OFF")
endif()
pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET GLOBAL sndfile)  # `effect` and the tests write files with it

add_subdirectory(speech)
add_subdirectory(text)

add_library(pretrained_models STATIC transcribe/transcriber.cpp)
target_include_directories(pretrained_models INTERFACE transcribe)
target_link_libraries(pretrained_models PUBLIC ragtag_programs ragtag::audio ragtag_nlohmann_json PkgConfig::ragtag_regex
                      PkgConfig::ragtag_zlib)
add_executable(transcribe transcribe/main.cpp)
target_link_libraries(transcribe PRIVATE pretrained_models ragtag_CLI11)
if(RAGTAG_DEVICE)
  ragtag_device_sources(transcribe transcribe/on_device.cpp)
endif()

if(TARGET ragtag::netdict AND TARGET ragtag::hdf5)
  add_library(netdict_interpreter STATIC netdict/interpreter.cpp)
  target_link_libraries(netdict_interpreter PUBLIC ragtag_programs ragtag::netdict)
  add_executable(netdict netdict/main.cpp netdict/commands.cpp)
  target_link_libraries(netdict PRIVATE netdict_interpreter ragtag::hdf5 ragtag_CLI11)
  add_executable(netdict_twins EXCLUDE_FROM_ALL ../bench/returnn/twins.cpp)
  target_link_libraries(netdict_twins PRIVATE netdict_interpreter)
  if(RAGTAG_DEVICE)
    add_library(netdict_device_interpreter STATIC)
    ragtag_device_sources(netdict_device_interpreter netdict/device_interpreter.cpp)
    target_link_libraries(netdict_device_interpreter PRIVATE ragtag_programs ragtag::netdict)
    ragtag_device_sources(netdict netdict/on_device.cpp)
    target_link_libraries(netdict PRIVATE netdict_device_interpreter)
  endif()
endif()

if(RAGTAG_DEVICE)
  return()  # the others run on the CPU
endif()

add_executable(first_program first_program.cpp)
target_link_libraries(first_program PRIVATE ragtag::ragtag)  # header-only, as the README builds it
add_executable(own_layer own_layer.cpp)
target_link_libraries(own_layer PRIVATE ragtag_programs)

if(TARGET ragtag::benchmark AND TARGET ragtag::omp AND TARGET ragtag::xtensor)
  add_subdirectory(state_space)
  target_link_libraries(state_space PRIVATE ragtag_programs)
endif()

if(RAGTAG_SANITIZE)  # these train for real, which would take hours unoptimised
  foreach(name IN ITEMS first_program own_layer speech)
    target_compile_options(${name} PRIVATE -O1)
  endforeach()
endif()

# No test runs these, so they are built only on request.
find_package(ZLIB REQUIRED)
add_custom_target(examples)
foreach(example IN ITEMS "resnet;fashion/resnet.cpp;ZLIB::ZLIB" "autoencoder;fashion/autoencoder.cpp;ZLIB::ZLIB"
                         "g2p;g2p/main.cpp;ragtag::text" "effect;effect.cpp;ragtag::audio;PkgConfig::sndfile")
  list(POP_FRONT example name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ragtag_programs ${example})
  add_dependencies(examples ${name})
endforeach()

# The programs share one precompiled header. A sanitizer's build has flags that differ between them.
if(NOT RAGTAG_SANITIZE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/program_headers.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(program_headers OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(program_headers PRIVATE ragtag_programs)
  target_precompile_headers(program_headers PRIVATE <ragtag/ragtag.hpp>)
  foreach(name IN ITEMS speech pretrained_models transcribe netdict_interpreter netdict own_layer resnet autoencoder g2p effect)
    if(TARGET ${name})
      target_precompile_headers(${name} REUSE_FROM program_headers)
    endif()
  endforeach()
endif()
