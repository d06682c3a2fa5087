# Toolchains and libraries for Windows and WebAssembly, for `./run web` and `./run check platforms`.

cross=$build/cross
wasm_flags=(-msimd128 -fwasm-exceptions)

# Debian's Emscripten is too old for C++20, so this takes conda-forge's, unless there is one on the PATH.
use_emscripten() {
  command -v em++ >/dev/null && return
  if [ ! -x "$cross/binaryen/bin/wasm-opt" ]; then
    command -v micromamba >/dev/null || { echo "This needs Emscripten 4, or micromamba, on the PATH." >&2 && exit 1; }
    micromamba create -q -y -p "$cross/emscripten" -c conda-forge emscripten=4.0.9 >&2
    micromamba create -q -y -p "$cross/binaryen" -c conda-forge binaryen=121 >&2  # its own copy is too old to optimise
  fi
  export PATH=$cross/emscripten/bin:$PATH EM_BINARYEN_ROOT=$cross/binaryen EMCC_CFLAGS=-Wno-version-check
}

# Unpacks Debian's sources of ICU and zlib. The system's own lists of packages stay as they are.
fetch_sources() (
  [ ! -f "$cross/sources/done" ] || exit 0
  mkdir -p "$cross/sources/lists/partial" && cd "$cross/sources"
  apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Component: main' 'Origin: Debian' 'Label: Debian' |
    sed -n '1s/\(.*\)/deb-src \1 main/p' >sources.list
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update >&2 && "${apt[@]}" source --download-only icu zlib >&2
  tar -xf icu_*.orig.tar.gz && tar -xf zlib_*.orig.tar.bz2 && touch done
)

# use_platform windows|wasm sets `prefix`, which has the libraries, and `toolchain`, which has CMake's options.
use_platform() {
  install_packages "${build_packages[@]}" libdlpack-dev bzip2
  prefix=$cross/$1/prefix
  if [ "$1" = windows ]; then
    install_packages g++-mingw-w64-x86-64-posix wine wine64
    toolchain=(--toolchain "$root/tools/cross/mingw.cmake")
    export WINEPREFIX=$cross/wine WINEDEBUG=-all
    mkdir -p "$WINEPREFIX" && wineboot --init >&2  # or tests that start at once race to set it up
  else
    use_emscripten
    toolchain=(--toolchain "$(em-config EMSCRIPTEN_ROOT)/cmake/Modules/Platform/Emscripten.cmake" -DCMAKE_CXX_FLAGS="${wasm_flags[*]}")
  fi
  toolchain+=(-DCMAKE_FIND_ROOT_PATH="$prefix" -DCMAKE_PREFIX_PATH="$prefix")
  [ ! -f "$prefix/done" ] || return 0
  fetch_sources
  cmake -S "$root/tools/cross/libraries" -B "$cross/$1/libraries" -G Ninja "${toolchain[@]}" -DSOURCES="$cross/sources" \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=MinSizeRel >/dev/null
  echo "Building ICU and zlib for $1" >&2
  cmake --build "$cross/$1/libraries" --parallel "$jobs" --target install >/dev/null
  cp -r /usr/include/{doctest,nlohmann,xtensor,xtl,dlpack} "$prefix/include"
  touch "$prefix/done"
}

# Builds examples/web into `site`.
build_page() {
  use_platform wasm
  site=$cross/web/site
  PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig cmake -S "$root/examples/web" -B "$cross/web" -G Ninja "${toolchain[@]}" \
    -DCMAKE_BUILD_TYPE=MinSizeRel >/dev/null
  cmake --build "$cross/web" >&2
  rm -f "$site/model.safetensors"
}
