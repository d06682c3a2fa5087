# `./run check [PART...]`: the checks that are too slow for every change. Each part has a build folder of its own.

top=$build
fixtures=$root/tests/fixtures

# sanitized NAME SANITIZERS TARGET...
sanitized() {
  install_packages libclang-rt-19-dev libomp-19-dev
  build=$top/$1
  CXX=clang++-19 configure -DRAGTAG_SANITIZE="$2"
  cmake --build "$build" --parallel "$jobs" --target "${@:3}" >&2
}

check_sanitizers() {
  sanitized address address,undefined all
  # Open MPI and OpenMP keep memory until the exit, so the programs that load them are not checked for leaks.
  local tests=(ctest --test-dir "$build" --parallel "$jobs" --output-on-failure --no-tests=error) leaky='ranks|speech|device|state_space'
  "${tests[@]}" --exclude-regex "$leaky|compile_errors|consumer"
  ASAN_OPTIONS=detect_leaks=0 "${tests[@]}" --tests-regex "$leaky"
}

# thread_tests TEST...
thread_tests() {
  local test
  sanitized thread thread "$@"
  for test; do TSAN_OPTIONS=halt_on_error=1 "$build/bin/$test"; done
}

check_threads() { thread_tests unit_core unit_autodiff unit_data unit_train; }

# write_seeds TARGET, into the working folder.
write_seeds() {
  case $1 in
    safetensors) cp "$fixtures/dtypes.safetensors" "$fixtures/format_1/checkpoint.safetensors" . ;;
    checkpoint) cp "$fixtures/format_1/checkpoint.safetensors" . ;;
    automaton) printf '0 1 1 1 0.5\n1 1 2 2\n1 0 4 0 Infinity\n1 2e-1\n' >seed ;;
    manifest)
      printf '\xef\xbb\xbfpath;text\r\n"a.wav";"caf\xc3\xa9 ""x"""\r\n# note\n' >table
      printf '\xff\xfea\0.\0w\0a\0v\0\t\0x\0\n\0' >utf16
      printf 'r a.wav\n\fu one two\n\fu r 0.5 -1\n' >kaldi
      ;;
    corpus)
      printf '\0a ONE TWO\n' >librispeech
      printf '\1client_id\tpath\tsentence\nx\ta.mp3\t"One" two\n' >common_voice
      printf '\2{"audio_filepath": "a.wav", "text": "caf\\u00e9", "offset": 1, "duration": 2.5, "x": [{}]}\n' >nemo
      printf '\3a|Dr. One|Doctor One\n' >ljspeech
      printf '\4( a "one \\"two\\"" )\n' >festival
      ;;
    quantized) cp "$fixtures"/release_0_2/int*.safetensors . ;;
    tokenizer) cp "$fixtures"/tokenizers/{byte,sentence,unigram,word}*.json . ;;
    chat) python3 -c 'import json, sys
for i, chat in enumerate(json.load(sys.stdin)["chats"]): open(str(i), "w").write(chat["template"])' <"$fixtures/tokenizers/expected.json" ;;
    arpa) printf '\\data\\\nngram 1=4\nngram 2=1\n\\1-grams:\n-1 <s> -1\n-1 </s>\n-1 ab -.5\n-2 c\n\\2-grams:\n-1 ab c\n\\end\\\n' | tee plain | gzip >packed ;;
    netdict) sed -n 's/^"[^"]*": \(.*}\),\?$/\1/p' "$fixtures/netdicts.json" | split -l 1 ;;
    formula) printf '%s\n' 'tf.where(source(0) > x, -source(1) ** 2, 1e-3) // 2 % 3' 'clip_by_value(tf.nn.relu(source(0)), 0, .5)' | split -l 1 ;;
  esac
}

# fuzz PROGRAM TARGET SECONDS. What it finds stays in build/fuzz/TARGET.
fuzz() (
  mkdir -p "$top/fuzz/$2/corpus" && cd "$top/fuzz/$2/corpus" && write_seeds "$2" && cd ..
  FUZZ_TARGET=$2 RAGTAG_THREADS=1 "$top/address/bin/$1" corpus -max_total_time="$3" -timeout=10 -malloc_limit_mb=512 2>log ||
    { tail -n 40 log && exit 1; }
  echo "$2: $(tail -n 1 log)"
)

check_fuzz() {
  local target seconds=${FUZZ_SECONDS:-600}
  sanitized address address,undefined fuzz_files fuzz_text fuzz_netdicts
  for target in safetensors quantized checkpoint automaton manifest corpus; do fuzz fuzz_files $target "$seconds"; done
  for target in tokenizer chat arpa; do fuzz fuzz_text $target "$seconds"; done
  for target in netdict formula; do fuzz fuzz_netdicts $target "$seconds"; done
}

check_quick() {
  local target
  cmake -DCOMPILER=clang++-19 -DWORK="$top/clang_errors" -P "$root/tests/compile_errors/check.cmake" >/dev/null &
  thread_tests unit_core
  sanitized address address,undefined fuzz_files
  for target in safetensors quantized checkpoint automaton manifest corpus; do fuzz fuzz_files $target 5; done
  wait $!
}

strict=(-std=c++20 -Wall -Wextra -Wconversion -Wshadow -Werror -pthread -I"$root/include" -I"$root/tests/support")

# joined FILE... prints one unit in which each test file has a namespace of its own, after all that they include.
joined() {
  local file number=0
  grep -h '^#include' "$@"
  for file; do printf 'namespace file%d {\n#include "%s"\n}\n' $((++number)) "$file"; done
}

# kernel_tests NAME COMPILER [FLAG...] builds build/kernels/NAME, with xtensor's tests too if $with_xtensor is set.
kernel_tests() {
  local unit=$root/tests/unit sources
  mapfile -t sources < <(find "$unit/kernels" -name '*.cpp' | sort)
  sources+=("$unit"/{expr/frame_math,io/dtype,io/make_from,layers/compact,ops/elementwise/activations}.cpp)
  [ -z "${with_xtensor:-}" ] || sources+=("$unit"/{data/npy,xtensor}.cpp)
  mkdir -p "$top/kernels"
  { echo '#include "support.cpp"' && joined "${sources[@]}"; } >"$top/kernels/$1.cpp"
  "${@:2}" -O1 "${strict[@]}" -DRAGTAG_FIXTURES="\"$fixtures\"" "$top/kernels/$1.cpp" "$root/tests/support/main.cpp" -o "$top/kernels/$1"
}

# expect TEXT COMMAND...
expect() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ $output == *"$1"* ]] || { echo "Expected '$1' from ${*:2}, but got: $output" >&2 && return 1; }
}

# From an x86-64 machine. Each binary is built once, with no -m flag, and runs on processors old and new.
check_processors() {
  install_packages g++-aarch64-linux-gnu qemu-user
  local cpu kernels=$top/kernels
  kernel_tests arm aarch64-linux-gnu-g++ &
  kernel_tests x86 g++
  wait $!
  qemu-x86_64 -cpu Nehalem "$kernels/x86"
  # qemu's F16C flushes subnormal halves when denormals are off, which no processor does. `./run test` has that case.
  qemu-x86_64 -cpu Haswell "$kernels/x86" --test-case-exclude='weights that half precision holds*' \
    2> >(grep -v "TCG doesn't support" >&2)
  # Without dot products, with them, and with bfloat16 too.
  for cpu in cortex-a53 neoverse-n1 max; do qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu $cpu "$kernels/arm"; done
  aarch64-linux-gnu-g++ -march=armv8.2-a+dotprod "${strict[@]}" -fsyntax-only "$root/tests/interface/core.cpp"
  # Flags with other extensions than dot products, as for a Raspberry Pi 4.
  printf '#include <ragtag/kernels/cpu/formats/compact.hpp>\nauto* form = &ragtag::detail::int8_form<float>;\n' |
    aarch64-linux-gnu-g++ -O2 -march=armv8-a+crc+crypto "${strict[@]}" -x c++ -c - -o "$kernels/crypto.o"

  # One file is built for more than the other. The linker takes the inline functions of the first.
  g++ -O2 "${strict[@]}" -mavx2 -mfma -mf16c -c "$root/tests/consumer/other.cpp" -o "$kernels/other.o"
  g++ -O2 "${strict[@]}" "$kernels/other.o" "$root/tests/consumer/main.cpp" -o "$kernels/mixed"
  expect '{2, 4}' qemu-x86_64 -cpu Haswell "$kernels/mixed"
  expect 'this processor' qemu-x86_64 -cpu Nehalem "$kernels/mixed"
}

# No warning from clang, nor from conda-forge's current g++ on its xtensor and xtl.
check_compilers() {
  local set
  clang++-19 "${strict[@]}" -fsyntax-only "$root/tests/interface/core.cpp"
  kernel_tests clang clang++-19
  for set in sse2 avx2 avx512; do RAGTAG_MAX_ISA=$set "$top/kernels/clang"; done
  command -v micromamba >/dev/null || { echo "This needs micromamba on the PATH." >&2 && return 1; }
  local prefix=$top/conda
  [ -d "$prefix" ] || micromamba create -q -y -p "$prefix" -c conda-forge gxx doctest 'xtensor>=0.27'
  local compiler=("$prefix/bin/g++" -isystem "$prefix/include" "-Wl,-rpath,$prefix/lib")
  with_xtensor=1 kernel_tests current "${compiler[@]}"
  "$top/kernels/current"
  "${compiler[@]}" "${strict[@]}" -O2 "$root/examples/first_program.cpp" -o "$top/kernels/first_program"
  (cd "$top/kernels" && ./first_program)
  "${compiler[@]}" "${strict[@]}" -fsyntax-only "$root/tests/interface/core.cpp"
}

source "$root/tools/cross/cross.sh"

# platform_tests NAME TESTS CMAKE_OPTION... builds the core's and the pretrained models' tests, and runs those that match.
platform_tests() {
  build=$cross/$1/build
  configure -DRAGTAG_EXAMPLES=OFF -DRAGTAG_FETCH=OFF "${@:3}"
  local targets=(core_tests pretrained_tests)
  [[ $2 != *plug_in* ]] || targets+=(plug_in_host)
  cmake --build "$build" --parallel "$jobs" --target "${targets[@]}" >&2
  ctest --test-dir "$build" --parallel "$jobs" --output-on-failure --no-tests=error --tests-regex "$2"
}

check_windows() (
  use_platform windows
  export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig ICU_DATA=Z:$cross/sources/icu/source/data/in LC_ALL=C.UTF-8
  platform_tests windows '^unit_|^pretrained_tests|plug_in' "${toolchain[@]}"
  local compile=(x86_64-w64-mingw32-g++-posix "${strict[@]}" -include windows.h)
  "${compile[@]}" -fsyntax-only -isystem "$prefix/include" -include ragtag/models/transcriber.hpp "$root/tests/interface/core.cpp"
  "${compile[@]}" -O2 -static "$root/examples/first_program.cpp" -o "$build/first_program.exe"
  cd "$build" && wine first_program.exe
)

check_libcxx() (
  install_packages libc++-19-dev libc++abi-19-dev locales-all
  CXX=clang++-19 platform_tests libcxx '^unit_|^pretrained_tests|plug_in' -DCMAKE_CXX_FLAGS=-stdlib=libc++
)

check_wasm() (
  use_platform wasm
  export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig
  local node="-sNODERAWFS -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=1MB -sEXIT_RUNTIME --pre-js=$root/tools/cross/environment.js"
  ICU_DATA=$cross/sources/icu/source/data/in platform_tests wasm '^unit_|^pretrained_tests' "${toolchain[@]}" -DCMAKE_EXE_LINKER_FLAGS="$node"
)

check_platforms() {
  check_windows
  check_libcxx
  check_wasm
}

check_web() (
  install_packages chromium chromium-driver
  python_environment web
  build_page
  "$build/web/bin/python" -B "$root/tests/web/check_page.py" "$site"
)

# After Qt's and X11's own headers; and a plug-in of today beside one for AVX2 and one of the first release.
check_guests() (
  install_packages qtbase5-dev libx11-dev
  mkdir -p "$top/guests/first_release" && cd "$top/guests"
  grep '^#include' "$root/tests/guest/after_macros.cpp" >headers.cpp
  g++ -std=c++20 -fPIC -fsyntax-only -I"$root/include" $(pkg-config --cflags Qt5Core hdf5-serial) \
    -include QtCore -include X11/Xlib.h -include X11/Xutil.h headers.cpp
  install_packages libxsimd-dev
  git -C "$root" archive 01e1b00d5c75de63ee97ae25192423a1c26c8b68 include | tar -xC first_release
  local plug_in=(g++ -std=c++20 -O2 -shared -fPIC "$root/tests/guest/plug_in.cpp")
  "${plug_in[@]}" -Ifirst_release/include -o first_release.so
  "${plug_in[@]}" -I"$root/include" -o today.so
  "${plug_in[@]}" -I"$root/include" -mavx2 -mfma -mf16c -o avx2.so
  g++ -std=c++20 "$root/tests/guest/host.cpp" -o host
  export GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1  # see tests/guest/CMakeLists.txt
  ./host 1000 ./avx2.so ./first_release.so ./today.so
  ./host 1000 ./today.so ./avx2.so ./first_release.so
)

# A user's project on the Conan package, in a cache of its own.
check_conan() (
  python_environment conan
  export CONAN_HOME=$top/conan/home PATH=$top/conan/bin:$PATH
  cd "$top/conan"  # Conan writes its presets into the current folder
  conan profile detect --force >&2
  conan create "$root" --no-remote >&2
  conan install --requires='ragtag/[*]' --no-remote -g CMakeToolchain -g CMakeDeps --output-folder "$top/conan/user" >&2
  cmake -S "$root/tests/consumer" -B "$top/conan/user" -DHOW=find_package --toolchain "$top/conan/user/conan_toolchain.cmake" >&2
  cmake --build "$top/conan/user" >&2
  expect '{2, 4}' "$top/conan/user/consumer"
)

# The same on the vcpkg port. vcpkg's own ports come with conda-forge's package.
check_vcpkg() (
  local prefix=$top/vcpkg
  install_packages curl zip unzip
  [ -d "$prefix" ] || micromamba create -q -y -p "$prefix" -c conda-forge vcpkg >&2
  export VCPKG_ROOT=$prefix/share/vcpkg VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_DISABLE_METRICS=1 VCPKG_BINARY_SOURCES=clear
  rm -rf "$prefix/installed" "$prefix/user"
  "$prefix/bin/vcpkg" install ragtag --overlay-ports="$root/tools/vcpkg" --x-install-root="$prefix/installed" >&2
  cmake -S "$root/tests/consumer" -B "$prefix/user" -DHOW=find_package -DVCPKG_INSTALLED_DIR="$prefix/installed" \
    --toolchain "$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" >&2
  cmake --build "$prefix/user" >&2
  expect '{2, 4}' "$prefix/user/consumer"
)

# Builds examples outside the checkout, on the unpacked .deb and on the last commit by its git URL. `speech` then trains a
# model, and fine-tunes and runs a pretrained one.
check_package() {
  local outside way
  outside=$(mktemp -d)
  trap "rm -rf '$outside'" EXIT
  make_packages
  dpkg-deb --extract "$top"/package/*.deb "$outside/root"
  mkdir "$outside/examples" && cp -r "$root"/examples/{speech,state_space,transcribe} "$outside/examples"
  cmake -S "$outside/examples/state_space" -B "$outside/own" -G Ninja -DCMAKE_PREFIX_PATH="$outside/root/usr" >&2
  cmake --build "$outside/own" >&2
  "$outside/own/state_space" --benchmark_min_time=0.01
  printf '%s\tchirp\n' "$fixtures/chirp7000.wav" >"$outside/train.tsv"
  for way in -DCMAKE_PREFIX_PATH="$outside/root/usr" -DRAGTAG_URL="file://$root"; do
    cmake -S "$outside/examples/speech" -B "$outside/build" -G Ninja "$way" -DCMAKE_BUILD_TYPE=None >&2
    cmake --build "$outside/build" --parallel "$jobs" >&2
    "$outside/build/speech" train "$outside/train.tsv" --out "$outside/build/model" --epochs 1
    "$outside/build/speech" transcribe "$outside/build/model" "$fixtures/chirp7000.wav"
    "$outside/build/speech" train "$outside/train.tsv" --from "$fixtures/tiny_wav2vec2" --out "$outside/build/tuned" --epochs 1
    "$outside/build/speech" transcribe "$outside/build/tuned" "$fixtures/chirp7000.wav"
    rm -r "$outside/build"
  done
}

# The importer of RETURNN's configs, which needs TensorFlow.
check_import() {
  build=$top
  python_environment returnn
  build_targets netdict
  "$build/returnn/bin/python" -B "$root/tests/netdict/check_import.py" "$build/bin/netdict"
}

[ $# -gt 0 ] || set -- import sanitizers threads fuzz processors compilers platforms web guests package conan vcpkg
for part; do
  declare -F "check_$part" >/dev/null || { echo "./run check has no part '$part'; see ./run help" >&2 && exit 2; }
done
install_packages "${build_packages[@]}" "${test_packages[@]}"
for part; do
  "check_$part"
  echo "$part: ok"
done
