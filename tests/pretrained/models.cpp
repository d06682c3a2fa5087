// wav2vec2 and Whisper against the transformers package.
#include <ragtag/data/audio_file.hpp>

#include "run_program.hpp"
#include "transcriber.hpp"

namespace {

namespace fs = std::filesystem;

Outcome transcribe(const ScratchFolder& folder, const std::string& arguments) {
  return run_program(folder, TRANSCRIBE_PROGRAM, arguments);
}

std::string quoted(const fs::path& path) { return " '" + path.string() + "'"; }

void check_model(const fs::path& path, const fs::path& recordings) {
  const auto model = pretrained::open_model(pretrained::Folder(path), {});
  const auto expected =
      nlohmann::json::parse(std::ifstream(fixture_file("pretrained.json"))).at(path.filename().string());
  std::string files, lines;
  for (const auto& entry : expected.items()) {
    CAPTURE(entry.key());
    const std::vector<float> logits =
        model->logits(rt::read_audio(recordings / entry.key(), 16000), entry.value()["tokens"]);
    const Values sample = fixture_values("pretrained.safetensors", path.filename() / entry.key());
    const std::size_t stride = 1 + logits.size() / 1000;
    REQUIRE((logits.size() + stride - 1) / stride == sample.size());
    double worst = 0;
    for (std::size_t i = 0; i < sample.size(); ++i) worst = std::max(std::abs(logits[i * stride] - sample[i]), worst);
    CHECK(worst < 1e-3);
    files += quoted(recordings / entry.key());
    lines += entry.value()["text"].get<std::string>() + "\n";
  }
  CHECK(transcribe(ScratchFolder(), quoted(path) + files).out == lines);
}

void check_real_model(const std::string& name) {
  const fs::path recordings = "/usr/share/pocketsphinx/test/data/librivox", folder = fs::path(MODELS) / name;
  if (fs::exists(recordings) && fs::exists(folder)) check_model(folder, recordings);
  else MESSAGE(name, " or pocketsphinx-testdata is not installed");
}

}  // namespace

TEST_CASE("tiny random models give the transformers package's logits and transcripts") {
  for (const char* name : {"tiny_wav2vec2", "tiny_whisper"}) check_model(fixture_file(name), fixture_file(""));
}

TEST_CASE("wav2vec2-base-960h" * doctest::skip()) { check_real_model("wav2vec2-base-960h"); }
TEST_CASE("whisper-tiny" * doctest::skip()) { check_real_model("whisper-tiny"); }
TEST_CASE("whisper-base" * doctest::skip()) { check_real_model("whisper-base"); }

TEST_CASE("a long recording is cut in its pauses, and nothing is lost") {
  const auto model = pretrained::open_model(pretrained::Folder(fixture_file("tiny_whisper")), {});
  std::vector<float> samples(40000, 0.5F);
  std::fill_n(samples.begin() + 11000, 3000, 0);
  const auto pieces = pretrained::pieces_of(samples, *model);
  CHECK((pieces[0].size() > 11000 && pieces[0].size() < 14000));
  const float* next = samples.data();
  for (const auto piece : pieces) {
    CHECK((piece.data() == next && piece.size() <= 16000));
    next += piece.size();
  }
  CHECK(next == samples.data() + samples.size());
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
  folder.write("model.safetensors", "");
  folder.write("config.json", R"({"model_type": "bert"})");
  check_message(transcribe(folder, "." + chirp).errors, "unsupported architecture, 'bert'");
  folder.write("config.json", R"({"model_type": "wav2vec2", "do_stable_layer_norm": true})");
  check_message(transcribe(folder, "." + chirp).errors, "unsupported architecture: 'do_stable_layer_norm'");
  folder.write("config.json", R"({"model_type": "wav)");
  check_message(transcribe(folder, "." + chirp).errors, "config.json is cut off");
}
