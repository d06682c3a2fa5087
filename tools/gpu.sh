# ./run gpu [--pack | --rehearse] [PART]...: all that needs a GPU, on a machine that may have no network.

pack=$root/build-headers
device=cuda
case ${1:-} in
  --pack)
    install_packages "${build_packages[@]}"
    configure
    rm -rf "$pack" && mkdir -p "$pack/include"
    for headers in doctest/doctest nlohmann_json/nlohmann; do
      cp -rL "$(sed -n "s/^RAGTAG_${headers%/*}_INCLUDE_DIR:PATH=//p" "$build/CMakeCache.txt")/${headers#*/}" "$pack/include/"
    done
    echo "Copy the checkout with $pack to the GPU machine, and run ./run gpu there."
    exit
    ;;
  --rehearse) device=omp && shift ;;
  *) cmake_options+=(-DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-native}") ;;
esac

all_parts=(tests times memcheck racecheck) # the most telling first
[ $device = cuda ] || all_parts=(tests times)
for part; do [[ " ${all_parts[*]} " == *" $part "* ]] || { echo "The parts are: ${all_parts[*]}" >&2 && exit 2; }; done
[ $# -gt 0 ] || set -- "${all_parts[@]}"

if [ -d "$pack" ]; then
  cmake_options+=(-DRAGTAG_{doctest,nlohmann_json}_INCLUDE_DIR="$pack/include" -DRAGTAG_FETCH=OFF)
else
  install_packages "${build_packages[@]}"
fi
build=$build/gpu
use_device $device
cmake_options+=(-DRAGTAG_EXAMPLES=OFF -DRAGTAG_DEVICE_UNITS="$jobs" -DRAGTAG_DEVICE_DOUBLE=ON)
results=$build/results
mkdir -p "$results"
limit=(timeout 400)

part_tests() { build_targets all && "${limit[@]}" "$build/bin/device_tests" --test-suite-exclude=without_gpu; }

part_times() {
  build_targets gpu_workloads &&
    "${limit[@]}" "${PYTHON:-python3}" "$root/bench/gpu/compare.py" "$build/bin/gpu_workloads" "${device/omp/cpu}"
}

# sanitize TOOL TEST_OPTION...: only our own kernels are watched, since cuBLAS's would take most of the time.
sanitize() {
  build_targets all && "${limit[@]}" compute-sanitizer --tool "$1" --error-exitcode 1 --kernel-name kns=ragtag \
    "$build/bin/device_tests" --test-suite-exclude=without_gpu "${@:2}"
}

# The allocation that is meant to fail would count as an error.
part_memcheck() { sanitize memcheck --test-case-exclude='running out of device memory*,*double*'; }

# It is slow, and sees only shared memory, so it takes the tests of the kernels that use that.
part_racecheck() {
  sanitize racecheck --test-case-exclude='*double*' --source-file='*/device/blocks.cpp,*/unit/kernels/*,*/layer_norm.cpp,*/ctc.cpp'
}

# Every part runs even if one fails, since the next turn on a GPU may be far off.
status=0
for part; do
  echo "== $part"
  start=$SECONDS
  outcome=passed
  "part_$part" | tee "$results/$part.log" || { outcome=FAILED && status=1; }
  summary=$(sed -n 's/^\[doctest\] test cases: *\([0-9]*\) | *\([0-9]*\) passed.*/\2 of \1 tests./p; s/^=* \(.* SUMMARY: .*\)/\1./p' \
    "$results/$part.log" | paste -sd ' ')
  echo "| $part | $outcome in $((SECONDS - start)) s | $summary |" >"$results/$part.row"
done

# The table also has the parts of earlier calls.
printf '\n| check | result | details |\n| --- | --- | --- |\n'
for part in "${all_parts[@]}"; do
  cat "$results/$part.row" 2>/dev/null || echo "| $part | not run | |"
  [ "$part" != times ] || grep -s '^| ' "$results/times.log" || true
done
exit $status
