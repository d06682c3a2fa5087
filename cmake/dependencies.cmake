# Header-only dependencies: the system's copy if there is one, or else a pinned version from its repository.
include(FetchContent)

option(RAGTAG_FETCH "Download the dependencies that are not installed" ON)

# ragtag_require(NAME) defines the target ragtag_NAME.
function(ragtag_require name)
  # A header to look for, the repository, its tag, and its include folder.
  set(xtl xtl/xhalf_float.hpp xtensor-stack/xtl 0.7.7 include)
  set(xtensor xtensor/xarray.hpp xtensor-stack/xtensor 0.25.0 include)
  set(dlpack dlpack/dlpack.h dmlc/dlpack v1.1 include)
  set(doctest doctest/doctest.h doctest/doctest v2.4.11 .)
  set(CLI11 CLI/CLI.hpp CLIUtils/CLI11 v2.4.2 include)
  set(nlohmann_json nlohmann/json.hpp nlohmann/json v3.11.3 include)
  if(TARGET ragtag_${name})
    return()
  endif()
  list(POP_FRONT ${name} header repository tag folder)

  if(TARGET ${name})  # the enclosing project's own copy
    add_library(ragtag_${name} INTERFACE)
    target_link_libraries(ragtag_${name} INTERFACE ${name})
    return()
  endif()
  if(name STREQUAL "xtensor")  # its headers moved into folders in 0.26
    list(APPEND header xtensor/containers/xarray.hpp)
  endif()
  find_path(RAGTAG_${name}_INCLUDE_DIR NAMES ${header})
  set(include_dir ${RAGTAG_${name}_INCLUDE_DIR})
  if(NOT include_dir)
    if(NOT RAGTAG_FETCH)
      message(FATAL_ERROR "ragtag needs ${name}: install it, or configure with -DRAGTAG_FETCH=ON")
    endif()
    message(STATUS "ragtag: ${name} is not installed; fetching ${tag}")
    # Only the headers are wanted, so the dependency's own CMake project is not added.
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
                         SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    FetchContent_GetProperties(${name} SOURCE_DIR source_dir)
    set(include_dir ${source_dir}/${folder})
  endif()
  add_library(ragtag_${name} INTERFACE)
  target_include_directories(ragtag_${name} SYSTEM INTERFACE ${include_dir})
endfunction()
