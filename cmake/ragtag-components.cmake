# A target for each opt-in header whose dependencies are installed. The source tree and the installed package
# both read this file.

function(ragtag_component name)
  set(ragtag_${name}_FOUND TRUE PARENT_SCOPE)
  if(NOT TARGET ragtag::${name})
    add_library(ragtag::${name} INTERFACE IMPORTED GLOBAL)
    cmake_parse_arguments(arg "" "" "INCLUDE;LINK;OPTIONS" ${ARGN})
    target_include_directories(ragtag::${name} INTERFACE ${arg_INCLUDE})
    target_link_libraries(ragtag::${name} INTERFACE ragtag::ragtag ${arg_LINK})
    target_compile_options(ragtag::${name} INTERFACE ${arg_OPTIONS})
  endif()
endfunction()

find_path(RAGTAG_xtl_INCLUDE_DIR xtl/xhalf_float.hpp)
find_path(RAGTAG_xtensor_INCLUDE_DIR NAMES xtensor/xarray.hpp xtensor/containers/xarray.hpp)
if(RAGTAG_xtl_INCLUDE_DIR AND RAGTAG_xtensor_INCLUDE_DIR)
  ragtag_component(xtensor INCLUDE ${RAGTAG_xtl_INCLUDE_DIR} ${RAGTAG_xtensor_INCLUDE_DIR})
endif()

find_path(RAGTAG_dlpack_INCLUDE_DIR dlpack/dlpack.h)
if(RAGTAG_dlpack_INCLUDE_DIR)
  ragtag_component(dlpack INCLUDE ${RAGTAG_dlpack_INCLUDE_DIR})
endif()

find_path(RAGTAG_nlohmann_json_INCLUDE_DIR nlohmann/json.hpp)
if(RAGTAG_nlohmann_json_INCLUDE_DIR)
  ragtag_component(json INCLUDE ${RAGTAG_nlohmann_json_INCLUDE_DIR})
  ragtag_component(netdict LINK ragtag::json)
endif()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  ragtag_component(benchmark LINK benchmark::benchmark)
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(ragtag_text QUIET IMPORTED_TARGET GLOBAL icu-uc>=60)
  if(ragtag_text_FOUND)
    ragtag_component(text LINK PkgConfig::ragtag_text)
  endif()
  pkg_check_modules(ragtag_ffmpeg_soxr QUIET IMPORTED_TARGET GLOBAL libavformat>=59.27 libavcodec libavutil soxr)
  if(ragtag_ffmpeg_soxr_FOUND AND ragtag_text_FOUND)
    ragtag_component(audio LINK PkgConfig::ragtag_ffmpeg_soxr ragtag::text)
  endif()
  # CMake's own search for HDF5 needs the C language.
  pkg_search_module(ragtag_hdf5 QUIET IMPORTED_TARGET GLOBAL hdf5-serial hdf5)
  if(ragtag_hdf5_FOUND)
    ragtag_component(hdf5 LINK PkgConfig::ragtag_hdf5)
  endif()
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  ragtag_component(mpi INCLUDE ${MPI_CXX_INCLUDE_DIRS} LINK ${MPI_CXX_LIBRARIES})
endif()

# rt::Omp takes the CUDA Toolkit's Thrust if there is one, and else the system's.
find_package(OpenMP QUIET COMPONENTS CXX)
find_path(RAGTAG_thrust_INCLUDE_DIR thrust/version.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH /usr/local/cuda
          PATH_SUFFIXES include/cccl include)
if(OpenMP_CXX_FOUND AND RAGTAG_thrust_INCLUDE_DIR)
  ragtag_component(omp INCLUDE ${RAGTAG_thrust_INCLUDE_DIR} LINK OpenMP::OpenMP_CXX)
endif()

# rt::Cuda needs a project that has enabled the CUDA language by now.
if(CMAKE_CUDA_COMPILER_LOADED)
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND)
    if("cuda_std_20" IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
      ragtag_component(cuda LINK CUDA::cublas)
      target_compile_features(ragtag::cuda INTERFACE cuda_std_20)
    else()  # before 3.25.2, CMake does not know that nvcc has C++20
      ragtag_component(cuda LINK CUDA::cublas OPTIONS $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
    endif()
    find_path(RAGTAG_nccl_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    find_library(RAGTAG_nccl_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../lib)
    if(RAGTAG_nccl_INCLUDE_DIR AND RAGTAG_nccl_LIBRARY AND MPI_CXX_FOUND)
      ragtag_component(nccl INCLUDE ${RAGTAG_nccl_INCLUDE_DIR} LINK ragtag::cuda ragtag::mpi ${RAGTAG_nccl_LIBRARY})
    endif()
  endif()
endif()
