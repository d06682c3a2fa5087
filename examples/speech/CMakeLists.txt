find_package(PkgConfig REQUIRED)
pkg_check_modules(audio IMPORTED_TARGET sndfile soxr libutf8proc)
if(NOT audio_FOUND)
  message(FATAL_ERROR "The speech example needs libsndfile, libsoxr and utf8proc: install them, or pass -DRAGTAG_EXAMPLES=OFF")
endif()
find_package(Iconv REQUIRED)
ragtag_require(CLI11)

# Reading users' files needs nothing of ragtag, and is tested on its own.
add_library(speech_files STATIC audio.cpp manifest.cpp settings.cpp text.cpp)
target_compile_features(speech_files PUBLIC cxx_std_20)
target_include_directories(speech_files PUBLIC .)
target_link_libraries(speech_files PUBLIC PkgConfig::audio Iconv::Iconv)

add_executable(speech commands.cpp engine_cpu.cpp main.cpp utterance.cpp)
target_link_libraries(speech PRIVATE ragtag::ragtag speech_files ragtag_CLI11)
if(RAGTAG_DEVICE)
  ragtag_device_sources(speech engine_device.cpp)
endif()
