# `./run bench --recogniser PART [ARGS]`: the speech program beside its peers. The parts use the model, the manifests and
# the language models that `./run recipe russian` leaves, and never its test part.
recipe=$build/recipes/russian
here=$root/bench/recogniser
part=${1:-}
shift || true
[[ $part =~ ^(twin|search|load|start)$ ]] || { echo "Name a part: twin, search, load or start" >&2 && exit 2; }
[[ $part = load || -d $recipe/model ]] || { echo "First run: ./run recipe russian" >&2 && exit 2; }
install_packages "${build_packages[@]}" libbenchmark-dev python3-dev time
build_targets bench_recogniser -DRAGTAG_BENCHMARKS=ON
[[ $part != twin && $part != search ]] || python_environment peers
[[ $part != search && $part != load ]] || python_environment search

case $part in
  twin) "$build/peers/bin/python" -B "$here/twin.py" train "$build/bin/speech" "$recipe" "$@" ;;
  search)
    "$build/peers/bin/python" -B "$here/twin.py" emit "$build/bin/speech" "$recipe"
    "$build/search/bin/python" -B "$here/search.py" "$build/bin/search_worker" "$recipe" "$@"
    ;;
  load) "$build/search/bin/python" -B "$here/load.py" "$build/bin/speech" "$build/bin/search_worker" "$@" ;;
  start) python3 -B "$here/start.py" "$build/bin/speech" "$recipe/train.tsv" "$@" ;;
esac
