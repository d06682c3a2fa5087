// Runs the model away from the page's own thread. Each message names a request, and gets one answer.
importScripts("recognizer.js");
const ready = createRecognizer();

function check(wasm, message) {
  if (message) throw new Error(wasm.UTF8ToString(message));
}

const requests = {
  load(wasm, bytes) {
    wasm.FS.mkdirTree("/model");
    wasm.FS.writeFile("/model/model.safetensors", new Uint8Array(bytes));
    check(wasm, wasm._load_model());
    return wasm._sample_rate();
  },

  transcribe(wasm, samples) {
    const address = wasm._malloc(samples.byteLength);
    if (!address) throw new Error("the recording does not fit in memory");
    try {
      wasm.HEAPF32.set(samples, address / 4);
      check(wasm, wasm._transcribe(address, samples.length));
    } finally {
      wasm._free(address);
    }
    const words = Array.from({ length: wasm._word_count() }, (_, i) => ({
      text: wasm.UTF8ToString(wasm._word_text(i)).trim(),
      start: wasm._word_start(i),
      end: wasm._word_end(i),
    }));
    const first = wasm._spectrogram() / 4;
    return { words, bands: wasm._bands(), spectrogram: wasm.HEAPF32.slice(first, first + wasm._spectrogram_size()) };
  },
};

onmessage = async ({ data: { request, argument }, ports: [answer] }) => {
  try {
    answer.postMessage({ result: requests[request](await ready, argument) });
  } catch (error) {
    answer.postMessage({ error: error.message });
  }
};
