// From recordings to text, against the transformers package.
#include <ragtag/audio.hpp>

#include "fixtures.hpp"
#include "transcriber.hpp"

namespace {

Outcome transcribe(const ScratchFolder& folder, const std::string& arguments) {
  return run_program(folder, TRANSCRIBE_PROGRAM, arguments);
}

Json recorded(const std::string& key) { return json_fixture("pretrained.json").at(key); }

std::string recorded_text(const std::string& model) { return recorded(model)["chirp15000.wav"]["text"]; }

/// A copy of a tiny model, to be changed.
struct AlteredModel : PatchedFolder {
  using PatchedFolder::PatchedFolder;

  std::string text_of(models::Samples sound, models::TranscribeOptions options = {}) const {
    options.fallback = false;  // all that a random model writes is unlikely
    const models::Piece piece{sound};
    return rt::detail::join(rt::split_words(open_transcriber(path(), options)->decode({&piece, 1})[0].text), " ");
  }

  std::string text_of_chirp(const models::TranscribeOptions& options = {}) const {
    return text_of(rt::read_audio(fixture_file("chirp15000.wav"), 16000), options);
  }
};

std::string text_with_file(const std::string& model, const std::string& file, const std::string& bytes) {
  const AlteredModel altered(model);
  altered.write(file, bytes);
  return altered.text_of_chirp();
}

AlteredModel whisper_with(const Json& entries) { return {"tiny_whisper", "generation_config.json", entries}; }

/// Silence, a tone and white noise, at 16 kHz.
std::array<std::vector<float>, 3> sounds_without_speech(int seconds) {
  std::array<std::vector<float>, 3> sounds;
  rt::Rng rng{rt::Seed{1}};
  for (int i = 0; i < seconds * 16000; ++i) {
    sounds[0].push_back(0);
    sounds[1].push_back(static_cast<float>(0.3 * std::sin(2 * std::numbers::pi * 440 * i / 16000)));
    sounds[2].push_back(static_cast<float>(0.1 * rng.normal()));
  }
  return sounds;
}

/// Plucked notes of a pentatonic scale over a bass, at 16 kHz.
std::vector<float> tune(int seconds) {
  rt::Rng rng{rt::Seed{1}};
  std::vector<float> samples;
  for (int note = 0; note < 4 * seconds; ++note) {
    const double pitch = 330 * std::exp2(std::array{0, 2, 4, 7, 9}[static_cast<std::size_t>(5 * rng.uniform())] / 12.0);
    for (int i = 0; i < 4000; ++i) {
      const double turn = 2 * std::numbers::pi * i / 16000;
      const double plucked = std::exp(-i / 900.0) * (std::sin(pitch * turn) + 0.4 * std::sin(2 * pitch * turn));
      samples.push_back(static_cast<float>(0.3 * plucked + 0.05 * std::sin(84 * turn)));
    }
  }
  return samples;
}

/// Writes each sample that is not 0 as a word, up to a limit of four words.
struct Counter : models::Transcriber {
  std::vector<models::Transcript> decode(std::span<const models::Piece> pieces) const override {
    std::vector<models::Transcript> transcripts;
    for (const models::Piece& piece : pieces) {
      std::string text;
      int words = 0;
      for (const float sample : piece.samples) {
        if (sample != 0 && ++words <= 4) text += rt::detail::text(" ", sample);
      }
      transcripts.push_back({.text = text, .truncated = words > 4});
    }
    return transcripts;
  }
};

/// A model with a decoder is given these tokens.
Values all_logits(const models::Transcriber& transcriber, models::Samples sound, const std::vector<int>& tokens) {
  const models::Signals signals = models::signals_of({&sound, 1});
  if (const auto* whisper = dynamic_cast<const models::WhisperTranscriber<>*>(&transcriber))
    return values_of(whisper->model(signals, models::text_of({tokens}, whisper->model.vocabulary())));
  return values_of(dynamic_cast<const models::Wav2vec2Transcriber<>&>(transcriber).model(signals));
}

void check_model(const fs::path& path, const fs::path& recordings) {
  const auto model = open_transcriber(path);
  const auto expected = recorded(path.filename());
  std::string files, lines;
  for (const auto& entry : expected.items()) {
    CAPTURE(entry.key());
    const Values logits = all_logits(*model, rt::read_audio(recordings / entry.key(), 16000), entry.value()["tokens"]);
    const Values sample = fixture_values("pretrained.safetensors", path.filename() / entry.key());
    const std::size_t stride = 1 + logits.size() / 1000;
    REQUIRE((logits.size() + stride - 1) / stride == sample.size());
    Values errors;  // so that the tolerance is absolute
    for (std::size_t i = 0; i < sample.size(); ++i) errors.push_back(logits[i * stride] - sample[i]);
    check_close(errors, Values(sample.size()), 1e-3);
    files += quoted(recordings / entry.key());
    lines += entry.value()["text"].get<std::string>() + "\n";
  }
  CHECK(transcribe(ScratchFolder(), quoted(path) + files + " --no-fallback").out == lines);
}

void check_real_model(const std::string& name) {
  const fs::path recordings = "/usr/share/pocketsphinx/test/data/librivox", folder = fs::path(MODELS) / name;
  if (!fs::exists(recordings) || !fs::exists(folder)) {
    MESSAGE(name, " or pocketsphinx-testdata is not installed");
    return;
  }
  check_model(folder, recordings);
  const auto model = open_transcriber(folder);
  for (const models::Samples sound : sounds_without_speech(30)) CHECK(model->transcribe(sound).text.empty());
  if (name.starts_with("whisper")) CHECK(model->transcribe(tune(25)).text.empty());
}

}  // namespace

TEST_CASE("a folder of `speech train` gives the words that it learned, with times, and none for silence") {
  for (const std::string kind : {"blstm", "conformer", "transducer"}) {
    CAPTURE(kind);
    const fs::path folder = fixture_file("format_1/" + kind);
    const auto model = open_transcriber(folder, {.times = true});
    const std::vector<float> chirp = rt::read_audio(fixture_file("chirp15000.wav"), model->sample_rate);
    const std::vector<float> silence(8000);
    const auto heard = model->transcribe_all(std::array<models::Samples, 4>{silence, chirp, {}, {chirp.data(), 1}});
    CHECK((heard[0].text.empty() && heard[2].text.empty() && heard[3].text.empty()));
    CHECK(heard[1].text == "long one");
    const std::vector<models::TimedWord>& words = heard[1].words;
    REQUIRE(words.size() == 2);
    CHECK((words[0].text == " long" && words[0].start <= words[0].end && words[0].end <= words[1].start));
    CHECK(words[1].end * model->sample_rate <= static_cast<double>(chirp.size()));
    for (const models::TimedWord& word : words) CHECK((word.probability > 0.1 && word.probability <= 1));
    CHECK(transcribe(ScratchFolder(), quoted(folder) + quoted(fixture_file("chirp15000.wav")) + " --int8").out ==
          "long one\n");
    check_message(transcribe(ScratchFolder(), quoted(folder) + " - --language de").errors, "only for Whisper");
  }
}

TEST_CASE("tiny random models give the transformers package's logits and transcripts") {
  for (const char* name : {"tiny_wav2vec2", "tiny_whisper"}) check_model(fixture_file(name), fixture_file(""));
}

TEST_CASE("wav2vec2-base-960h" * doctest::skip()) { check_real_model("wav2vec2-base-960h"); }
TEST_CASE("whisper-tiny" * doctest::skip()) { check_real_model("whisper-tiny"); }
TEST_CASE("whisper-base" * doctest::skip()) { check_real_model("whisper-base"); }

TEST_CASE("silero-vad" * doctest::skip()) {
  const Json expected = json_fixture("silero.json");
  const fs::path recording = expected["recording"].get<std::string>();
  const fs::path weights = fs::path(MODELS) / "silero_vad_16k.safetensors";
  if (!fs::exists(recording) || !fs::exists(weights)) {
    MESSAGE("silero-vad or pocketsphinx-testdata is not installed");
    return;
  }
  const models::silero::Model detector = models::silero::load(weights);
  const std::vector<float> samples = rt::read_audio(recording, 16000);
  const models::Samples all = samples;
  const std::size_t cut = 7 * models::silero::frame_samples;
  models::silero::Model::State state;
  std::vector<float> speech = detector(all.first(cut), state);
  std::ranges::copy(detector(all.subspan(cut), state), std::back_inserter(speech));
  REQUIRE(speech.size() == expected["speech"].size());
  for (std::size_t i = 0; i < speech.size(); ++i)
    CHECK(std::abs(speech[i] - expected["speech"][i].get<float>()) < 1e-4);
}

TEST_CASE("pauses do not count towards the seconds in which Whisper must find words") {
  std::vector<float> sound = tune(3);
  CHECK(rt::detail::changing_seconds(sound, 16000) == 3);
  for (const models::Samples pause : sounds_without_speech(12)) {
    sound.insert(sound.end(), pause.begin(), pause.end());
    CHECK(rt::detail::changing_seconds(sound, 16000) == 3);
  }
}

TEST_CASE("a long recording is cut in a pause") {
  const auto model = open_transcriber(fixture_file("tiny_whisper"));
  std::vector<float> samples(40000, 0.5F);
  std::fill_n(samples.begin() + 11000, 3000, 0);
  CHECK((model->first_piece_of(samples) > 11000 && model->first_piece_of(samples) < 14000));
}

TEST_CASE("a text that repeats itself is drawn again, and a good one is not") {
  const std::vector<float> chirp = rt::read_audio(fixture_file("chirp15000.wav"), 16000);
  const auto text_under = [&](double compression) {
    const AlteredModel model =
        whisper_with({{"logprob_threshold", -100}, {"compression_ratio_threshold", compression}});
    return open_transcriber(model.path())->transcribe(chirp).text;
  };
  const std::string greedy = recorded_text("tiny_whisper");
  CHECK(text_under(100) == greedy);
  uLongf packed = 1000;
  compress(std::vector<Bytef>(packed).data(), &packed, reinterpret_cast<const Bytef*>(greedy.data()), greedy.size());
  CHECK(text_under(0.9 * static_cast<double>(greedy.size()) / static_cast<double>(packed)) != greedy);
}

TEST_CASE("a piece with more words than the model can write is cut, and none is lost") {
  Counter model;
  model.longest_piece = 160000;
  std::vector<float> samples(model.longest_piece);
  std::vector<std::string> expected;
  for (std::size_t word = 1; word <= 11; ++word) {
    samples[word * 14000] = static_cast<float>(word);
    expected.push_back(std::to_string(word));
  }
  const models::Transcript heard = model.transcribe(samples);
  CHECK(rt::split_words(heard.text) == expected);
  CHECK_FALSE(heard.truncated);

  std::fill_n(samples.begin(), 5, 1);  // no cut helps here
  CHECK(model.transcribe(samples).truncated);
}

TEST_CASE("transcribe fails if a text stays cut at the limit of tokens") {
  const AlteredModel endless = whisper_with({{"suppress_tokens", {12}}});
  const Outcome outcome = transcribe(endless, "." + quoted(fixture_file("chirp15000.wav")));
  CHECK_FALSE(outcome.succeeded);
  check_message(outcome.errors, "chirp15000.wav: the model reached its limit of tokens");
}

TEST_CASE("transcribe takes --bf16, and says if the processor lacks it") {
  const std::string arguments =
      quoted(fixture_file("tiny_wav2vec2")) + quoted(fixture_file("chirp15000.wav")) + " --bf16";
  const Outcome outcome = transcribe(ScratchFolder(), arguments);
  CHECK((outcome.succeeded && outcome.out.size() > 1));
  CHECK(contains(outcome.errors, "has no bfloat16") == !rt::MixedPrecision::available());
}

TEST_CASE("transcribe reads a pipe") {
  const std::string pipe = "cat" + quoted(fixture_file("chirp15000.wav")) + " |";
  const std::string arguments = quoted(fixture_file("tiny_wav2vec2")) + " /dev/stdin";
  CHECK(run_program(ScratchFolder(), TRANSCRIBE_PROGRAM, arguments, pipe).out == recorded_text("tiny_wav2vec2") + "\n");
}

TEST_CASE("a folder's language, task and tokenizer are followed, as by the transformers package") {
  const Json settings = recorded("settings");
  for (const Json& setting : settings) {
    CAPTURE(setting.dump());
    const auto text = setting["text"].get<std::string>();
    REQUIRE(text != recorded_text(setting["model"]));
    CHECK(AlteredModel(setting["model"], setting["file"], setting["entries"]).text_of_chirp() == text);
  }
  const auto in_english = settings[0]["text"].get<std::string>();
  CHECK(whisper_with({{"language", "de"}}).text_of_chirp({.language = "en"}) == in_english);
  const auto refusal = [](const Json& entries) {
    return message_of<std::runtime_error>([&] { whisper_with(entries).text_of_chirp(); });
  };
  check_message(refusal({{"language", "klingon"}}), "has no language 'klingon'");
  check_message(refusal({{"task", "translate"}}), "has no task 'translate'");
  check_message(refusal({{"return_timestamps", true}}), "'return_timestamps', which is not implemented");
}

TEST_CASE("folders work as save_pretrained writes them today") {
  const AlteredModel whisper("tiny_whisper");
  for (const char* older : {"vocab.json", "preprocessor_config.json"}) fs::remove(whisper / older);
  whisper.add("models/whisper_processor");
  CHECK(whisper.text_of_chirp() == recorded_text("tiny_whisper"));
  whisper.patch("processor_config.json", {{"feature_extractor", {{"hop_length", 80}}}});
  CHECK_FAILS(rt::FileError, "processor_config.json describes an unsupported", whisper.text_of_chirp());

  const std::vector<float> chirp = rt::read_audio(fixture_file("chirp7000.wav"), 16000);
  for (const char* name : {"wav2vec2_large", "hubert_ctc"}) {
    const auto model = open_transcriber(model_fixture(name));
    CHECK(model->transcribe(std::span(chirp).first(2500)).text == expected_of(name)["text"].get<std::string>());
  }
}

TEST_CASE("two signs of no speech drop a piece's text, and one does not") {
  const std::vector<float> steady = sounds_without_speech(1)[1];
  std::vector<float> varying = steady;
  std::fill_n(varying.begin(), 8000, 0);
  for (const bool expects_none : {false, true}) {
    for (const bool is_unsure : {false, true}) {
      const AlteredModel model =
          whisper_with({{"no_speech_threshold", expects_none ? 0 : 1}, {"logprob_threshold", is_unsure ? 0 : -100}});
      CHECK(model.text_of(varying).empty() == (expects_none && is_unsure));
      CHECK(model.text_of(steady).empty() == (expects_none || is_unsure));
    }
  }
}

TEST_CASE("silence, a tone and noise are steady, unless a syllable is in them") {
  for (std::vector<float>& sound : sounds_without_speech(2)) {
    CHECK(rt::detail::is_steady(sound, 16000));
    for (std::size_t i = 0; i < 3200; ++i) sound[16000 + i] += 0.3F * std::sin(0.5F * static_cast<float>(i));
    CHECK_FALSE(rt::detail::is_steady(sound, 16000));
  }
}

TEST_CASE("a damaged model is refused with the file and the cause") {
  const std::string deep = R"({"model_type": )" + std::string(200000, '[') + std::string(200000, ']') + "}";
  for (const std::string model : {"tiny_wav2vec2", "tiny_whisper"}) {
    const auto refusal = [&](const std::string& file, const std::string& bytes) {
      return message_of<std::exception>([&] { text_with_file(model, file, bytes); });
    };
    check_message(refusal("config.json", deep), "config.json is nested more than 64 deep");
    check_message(refusal("vocab.json", "{}"), "vocab.json holds no tokens");
    check_message(refusal("vocab.json", R"({"a": 0})"), "vocab.json lacks");

    const std::string tensor = model == "tiny_whisper" ? "model.decoder.layer_norm.bias" : "lm_head.bias";
    std::string bytes = rt::ModelFolder(fixture_file(model)).text("model.safetensors");
    std::size_t header_bytes = 0;
    std::memcpy(&header_bytes, bytes.data(), 8);
    const std::size_t offset = Json::parse(bytes.substr(8, header_bytes)).at(tensor)["data_offsets"][0];
    check_message(refusal("model.safetensors", bytes.replace(8 + header_bytes + offset, 4, 4, '\xff')),
                  tensor + "' holds NaN");
  }
}

TEST_CASE("a vocabulary may have an empty token, as multilingual Whisper's has") {
  Json tokens = rt::ModelFolder(fixture_file("tiny_whisper")).config("vocab.json").json();
  const auto suppressed = std::find(tokens.begin(), tokens.end(), 2);
  tokens.erase(suppressed);
  tokens[""] = 2;
  CHECK(text_with_file("tiny_whisper", "vocab.json", tokens.dump()) == recorded_text("tiny_whisper"));
}

TEST_CASE("transcribe names what is wrong with a folder, and keeps a line for each file") {
  const ScratchFolder folder;
  const std::string chirp = quoted(fixture_file("chirp7000.wav"));
  check_message(transcribe(folder, "nowhere" + chirp).errors, "nowhere is not a folder");
  check_message(transcribe(folder, "." + chirp).errors, "it has no config.json");
  for (const std::string name : {"tiny_wav2vec2", "tiny_whisper"}) {
    fs::copy(fixture_file(name), folder / name);
    const Outcome partly = transcribe(folder, rt::detail::text(name, " missing.wav", chirp, " --beam 3 --int8"));
    CHECK((!partly.succeeded && partly.out.starts_with('\n') && std::ranges::count(partly.out, '\n') == 2 &&
           partly.out.size() > 2));
    check_message(partly.errors, "missing.wav");
    fs::resize_file(folder / name / "model.safetensors", fs::file_size(folder / name / "model.safetensors") - 100);
    check_message(transcribe(folder, name + chirp).errors, name + "/model.safetensors");
  }
  fs::copy(fixture_file("tiny_wav2vec2/model.safetensors"), folder / "model.safetensors");
  folder.write("config.json", R"({"model_type": "bert"})");
  check_message(transcribe(folder, "." + chirp).errors, "unsupported architecture, 'bert'");
  folder.write("config.json", R"({"model_type": "wav2vec2", "add_adapter": true})");
  check_message(transcribe(folder, "." + chirp).errors, "unsupported architecture: 'add_adapter'");
  folder.write("config.json", R"({"model_type": "wav)");
  check_message(transcribe(folder, "." + chirp).errors, "config.json is cut off");
}
