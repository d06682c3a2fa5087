# The page, in the build's folder `site`. `./run web` configures this with Emscripten's toolchain.
cmake_minimum_required(VERSION 3.22)
project(web CXX)

add_subdirectory(../.. ragtag)

set(site ${PROJECT_BINARY_DIR}/site)
foreach(file IN ITEMS index.html page.js worker.js)
  configure_file(${file} ${site}/${file} COPYONLY)
endforeach()

add_executable(recognizer recognizer.cpp)
set_target_properties(recognizer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${site})
target_link_libraries(recognizer PRIVATE ragtag::models)
set(exported malloc free load_model sample_rate transcribe spectrogram spectrogram_size bands word_count word_text word_start word_end)
list(JOIN exported ",_" exported)
target_link_options(recognizer PRIVATE --no-entry -sEXPORTED_FUNCTIONS=_${exported} -sEXPORTED_RUNTIME_METHODS=FS,HEAPF32,UTF8ToString
                    -sMODULARIZE -sEXPORT_NAME=createRecognizer -sENVIRONMENT=worker -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB)
