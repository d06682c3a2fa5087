# Installing and building, for ./run. It all goes to standard error, which leaves standard output to the program.

build_packages=(g++ cmake ninja-build ccache pkg-config git libxtensor-dev xtl-dev doctest-dev
  libsndfile1-dev libavformat-dev libsoxr-dev libcli11-dev libicu-dev nlohmann-json3-dev zlib1g-dev libsentencepiece-dev)
mpi_packages=(libopenmpi-dev openmpi-bin)
test_packages=(clang-19 libbenchmark-dev libdlpack-dev libthrust-dev libopenblas-dev libhdf5-dev "${mpi_packages[@]}")
jobs=${RAGTAG_JOBS:-$(getconf _NPROCESSORS_ONLN)}

# Elsewhere than on Debian and its kin, or without the right to install, this only says what is wanted.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    [ -f "$build/CMakeCache.txt" ] && return
    echo "ragtag needs a C++20 compiler, CMake, pkg-config, libavformat, libsndfile, libsoxr, ICU, SentencePiece and zlib; the demo needs espeak-ng, and" \
      "the benchmarks Google Benchmark. CMake fetches the rest. On Debian these would be: $*" >&2
    return
  fi
  local package missing=() available=() as_root=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  if "${as_root[@]}" apt-get update -qq >&2; then
    for package in "${missing[@]}"; do
      if apt-cache show "$package" >/dev/null 2>&1; then available+=("$package"); else echo "There is no $package here" >&2; fi
    done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${available[@]}" \
      >/dev/null && return
  fi
  echo "That failed. If the build fails too, install them with: apt-get install ${missing[*]}" >&2
}

# A virtual environment in build/NAME with the packages of tools/requirements-NAME.txt.
python_environment() {
  local wanted=$root/tools/requirements-$1.txt folder=$build/$1
  cmp -s "$wanted" "$folder/requirements.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$wanted" >&2
  cp "$wanted" "$folder/requirements.txt"
}

# use_device cuda|omp: a device's programs are built in a folder of their own.
cmake_options=()
use_device() {
  if [ "$1" = omp ]; then
    install_packages libthrust-dev
  elif ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
    echo "This needs nvcc, from the CUDA Toolkit 12 or later, on the PATH." >&2
    exit 1
  fi
  build=$build/$1
  cmake_options+=(-DRAGTAG_DEVICE="$1")
}

# use_device_of ARG...: the device that a program's --device names, if it has a build of its own.
use_device_of() {
  local before='' argument
  for argument; do
    if [[ $before=$argument =~ ^--device=(cuda|omp)$ || $argument =~ ^--device=(cuda|omp)$ ]]; then
      use_device "${BASH_REMATCH[1]}"
      # Building for this machine's GPU alone takes half the time.
      if nvidia-smi -L >/dev/null 2>&1; then cmake_options+=(-DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-native}"); fi
      return
    fi
    before=$argument
  done
}

configure() {
  local first=() output
  if [ ! -f "$build/CMakeCache.txt" ] && command -v ninja >/dev/null; then first=(-G Ninja); fi
  output=$(cmake -S "$root" -B "$build" ${first[@]+"${first[@]}"} -DRAGTAG_ARCH="${RAGTAG_ARCH-}" \
    ${cmake_options[@]+"${cmake_options[@]}"} "$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# build_targets TARGET [CMAKE OPTIONS]
build_targets() (
  # Under mpirun, several of these start at once.
  mkdir -p "$build" && exec 9>"$build/lock"
  if command -v flock >/dev/null; then flock 9; fi
  configure "${@:2}"
  cmake --build "$build" --parallel "$jobs" --target "$1" | { grep -v '^ninja: no work\|Re-checking globbed' || true; } >&2
)

make_packages() (
  build=$build/package
  RAGTAG_ARCH='' configure -DBUILD_TESTING=OFF
  cd "$build" && cpack >&2
)
