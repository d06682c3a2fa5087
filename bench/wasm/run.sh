# `./run bench --wasm`: a Transformer's inference under Node, beside the native SSE2 kernels. They take three turns.
source "$root/tools/cross/cross.sh"
use_emscripten
mkdir -p "$cross/bench" && cd "$cross/bench"
compile=(-std=c++20 -O2 -I"$root/include" "$root/bench/wasm/transformer.cpp")
g++ "${compile[@]}" -o native
em++ "${compile[@]}" "${wasm_flags[@]}" -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -o wasm.js
for _ in 1 2 3; do echo "$(RAGTAG_MAX_ISA=sse2 ./native) $(node wasm.js)"; done | LC_ALL=C awk '
  ($2 - $5) ^ 2 > 1e-8 { print "the results differ: " $0; exit 1 }
  { printf "%s %.0f ms, %s %.0f ms: %.2f of the speed\n", $1, 1000 * $3, $4, 1000 * $6, $3 / $6 }'
