const element = (id) => document.getElementById(id);
const worker = new Worker("worker.js");
let sampleRate = null; // of the model, once there is one
let recorder = null;
let queue = Promise.resolve();

function ask(request, argument) {
  return new Promise((resolve, reject) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data.result));
    worker.postMessage({ request, argument }, [port2]);
  });
}

function say(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

// One at a time, so that a recording waits for the model that came before it.
function enqueue(name, action) {
  queue = queue.then(action).catch((error) => say(`${name}: ${error.message}`, true));
}

async function loadModel(blob, name) {
  say(`Loading ${name}…`);
  sampleRate = await ask("load", await blob.arrayBuffer());
  element("record").disabled = false;
  say(`${name} is ready. Drop a recording, or use the microphone.`);
}

// The browser decodes and resamples, and mixes the channels down.
async function samplesOf(blob) {
  const sound = await new OfflineAudioContext(1, 1, sampleRate).decodeAudioData(await blob.arrayBuffer());
  const mixer = new OfflineAudioContext(1, sound.length, sampleRate);
  const source = new AudioBufferSourceNode(mixer, { buffer: sound });
  source.connect(mixer.destination);
  source.start();
  return (await mixer.startRendering()).getChannelData(0);
}

async function transcribe(blob, name) {
  element("result").hidden = true;
  if (!sampleRate) throw new Error("first choose a model.safetensors that `speech train` made");
  say(`Listening to ${name}…`);
  const samples = await samplesOf(blob);
  const started = performance.now();
  const { words, bands, spectrogram } = await ask("transcribe", samples);
  const seconds = samples.length / sampleRate;
  const taken = Math.round(performance.now() - started);
  drawSpectrogram(spectrogram, bands);
  showWords(words, seconds);
  URL.revokeObjectURL(element("player").src);
  element("player").src = URL.createObjectURL(blob);
  element("result").hidden = false;
  say(`${name}: ${words.length} ${words.length === 1 ? "word" : "words"} in ${seconds.toFixed(1)} s, heard in ${taken} ms.`);
}

function drawSpectrogram(values, bands) {
  const canvas = element("spectrogram");
  const frames = values.length / bands;
  canvas.width = Math.min(frames, 16000); // browsers refuse a much wider one
  canvas.height = bands;
  const highest = values.reduce((a, b) => Math.max(a, b));
  const lowest = values.reduce((a, b) => Math.min(a, b));
  const image = new ImageData(canvas.width, bands);
  for (let x = 0; x < canvas.width; ++x) {
    const frame = Math.floor((x * frames) / canvas.width);
    for (let band = 0; band < bands; ++band) {
      const level = (values[frame * bands + band] - lowest) / (highest - lowest || 1);
      const colour = [400 * level ** 1.5, 255 * level ** 3, 40 + 320 * level * (1 - level), 255];
      image.data.set(colour, 4 * ((bands - 1 - band) * canvas.width + x));
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function showWords(words, seconds) {
  element("timeline").style.minWidth = `${Math.round(160 * seconds)}px`;
  element("labels").replaceChildren();
  element("words").replaceChildren();
  for (const { text, start, end } of words) {
    const label = element("labels").appendChild(document.createElement("button"));
    label.textContent = label.title = text;
    label.style.left = `${(100 * start) / seconds}%`;
    label.style.width = `${(100 * (end - start)) / seconds}%`;
    label.onclick = () => {
      element("player").currentTime = start;
      element("player").play();
    };
    const row = element("words").insertRow();
    for (const cell of [text, start.toFixed(2), end.toFixed(2)]) row.insertCell().textContent = cell;
  }
}

function take(files) {
  const isModel = (file) => file.name.endsWith(".safetensors");
  for (const file of [...files].sort((a, b) => isModel(b) - isModel(a)))
    enqueue(file.name, () => (isModel(file) ? loadModel : transcribe)(file, file.name));
}

async function startRecording() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: false, noiseSuppression: false } });
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => {
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    element("record").textContent = "Record";
    enqueue("The microphone", () => transcribe(data, "The microphone"));
  };
  recorder.start();
  element("record").textContent = "Stop";
  say("Recording…");
}

element("record").onclick = () => (recorder ? recorder.stop() : enqueue("The microphone", () => recorder ?? startRecording()));
element("files").onchange = ({ target }) => {
  take(target.files);
  target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
};

enqueue("model.safetensors", async () => {
  const served = await fetch("model.safetensors", { cache: "no-store" });
  if (served.ok) await loadModel(await served.blob(), "The model");
  else say("Drop a model.safetensors that `speech train` made, and then a recording.");
});
