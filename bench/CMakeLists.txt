if(NOT TARGET ragtag::benchmark)
  message(FATAL_ERROR "The benchmarks need Google Benchmark: install it, or pass -DRAGTAG_BENCHMARKS=OFF")
endif()

add_executable(bench kernels.cpp layers.cpp main.cpp moving_average.cpp)
target_link_libraries(bench PRIVATE ragtag_programs ragtag::benchmark)

find_package(Eigen3 QUIET NO_MODULE)
find_package(OpenMP QUIET COMPONENTS CXX)
if(Eigen3_FOUND AND OpenMP_CXX_FOUND AND TARGET pretrained_models AND TARGET ragtag::xtensor)
  add_executable(peers_ours EXCLUDE_FROM_ALL peers/ours/main.cpp peers/ours/convolutions.cpp peers/ours/encoders.cpp
                 peers/ours/kernels.cpp peers/ours/losses.cpp peers/ours/recurrent.cpp peers/ours/text.cpp
                 peers/ours/transcribe.cpp)
  target_link_libraries(peers_ours PRIVATE pretrained_models text_libraries)
  if(TARGET program_headers)
    target_precompile_headers(peers_ours REUSE_FROM program_headers)
  endif()
  add_executable(peers_native EXCLUDE_FROM_ALL peers/native.cpp)
  target_link_libraries(peers_native PRIVATE Eigen3::Eigen ragtag::xtensor OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
  target_compile_options(peers_native PRIVATE -O3 -march=native -DNDEBUG -w)  # their best
  add_executable(peers_peak EXCLUDE_FROM_ALL peers/peak.cpp)
  target_link_libraries(peers_peak PRIVATE ragtag_programs ragtag::benchmark)
  add_custom_target(bench_peers)
  add_dependencies(bench_peers peers_ours peers_native peers_peak speech)
endif()

if(TARGET speech)
  add_executable(search_worker EXCLUDE_FROM_ALL recogniser/search_worker.cpp)
  target_link_libraries(search_worker PRIVATE ragtag_programs ragtag::ngram)
  add_custom_target(bench_recogniser)
  add_dependencies(bench_recogniser search_worker speech)
endif()

add_executable(conformer_program EXCLUDE_FROM_ALL conformer_program.cpp)
target_link_libraries(conformer_program PRIVATE ragtag_programs)
