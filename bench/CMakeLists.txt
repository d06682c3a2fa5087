find_package(benchmark REQUIRED)

add_executable(bench elementwise.cpp layers.cpp matmul.cpp)
target_link_libraries(bench PRIVATE ragtag::ragtag benchmark::benchmark_main)
