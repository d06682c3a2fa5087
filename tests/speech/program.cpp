#include "program.hpp"

#include <regex>
#include <sstream>

TEST_CASE("speech trains, evaluates and transcribes") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 64, rng);
  write_set(folder, "test", 8, rng);
  const std::string listed = folder.read("test.tsv"), first = listed.substr(10, listed.find('\n') - 9);
  for (const std::string options : {"--units words", "--units characters", "--model conformer", "--model transducer"}) {
    CAPTURE(options);
    const Outcome trained = speech(folder, "train train.tsv --out model --hidden 32 --batch 4 --epochs 40 " + options);
    CHECK(trained.succeeded);
    CHECK(std::regex_match(trained.out, std::regex(R"((epoch \d+ loss \d+\.\d{4} seconds \d+\.\d\d\n){40})")));
    CHECK(speech(folder, "eval model test.tsv").out.ends_with("\nWER 0.00%\n"));
    CHECK(speech(folder, "transcribe model test0.wav test0.wav").out == first + first);
    CHECK(speech(folder, "eval model test.tsv --beam 4").out.ends_with("\nWER 0.00%\n"));

    std::istringstream ctm(speech(folder, "align model test.tsv").out), said(first);
    double end = 0;
    for (std::string expected; said >> expected;) {
      std::string recording, channel, word;
      double start = -1, duration = 0;
      ctm >> recording >> channel >> start >> duration >> word;
      CHECK((recording == "test0" && word == expected && start >= end - 1e-9 && duration > 0));
      end = start + duration;
    }
    CHECK(end <= 0.6 + 1e-9);
  }
  folder.write("wrong.tsv", "test0.wav\textra " + first);
  CHECK(speech(folder, "eval model wrong.tsv").out.ends_with("\nWER 25.00%\n"));
}

TEST_CASE("models of format version 1 still hear what they learned") {
  for (const std::string kind : {"blstm", "conformer", "transducer"}) {
    const auto arguments = rt::detail::text("transcribe '", fixture_file("format_1/" + kind).string(), "' '",
                                            fixture_file("chirp15000.wav").string(), "'");
    CHECK(speech(ScratchFolder(), arguments).out == "long one\n");
  }
}

TEST_CASE("a seed decides the model") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 20, rng);
  const auto model_from = [&](const std::string& options) {
    REQUIRE(speech(folder, "train train.tsv --out model --epochs 1 " + options).succeeded);
    return folder.read("model/model.safetensors");
  };
  const std::string model = model_from("--seed 3 --threads 2");
  CHECK((model_from("--seed 3 --threads 1") == model));
  CHECK((model_from("--seed 4 --threads 2") != model));
}

TEST_CASE("speech says what is wrong, and where") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 2, rng);
  const auto refused = [&](const std::string& arguments, const std::string& cause) {
    const Outcome outcome = speech(folder, arguments);
    CHECK_FALSE(outcome.succeeded);
    check_message(outcome.errors, cause);
  };
  folder.write("missing.tsv", "train0.wav\tlo\nabsent.wav\thi\n");
  refused("train missing.tsv --out model", "missing.tsv:2: cannot read absent.wav");
  refused("train absent.tsv --out model", "cannot read absent.tsv");
  refused("train train.tsv --out train0.wav", "cannot write to the folder train0.wav");
  refused("train train.tsv --out model --epochs 0", "--epochs");
  refused("train train.tsv --out ''", "--out");
  refused("eval model train.tsv", "cannot read model/model.safetensors");
  check_message(speech(folder, "--help").out, "transcribe");

  write_audio(folder / "short.wav", {0.5F}, 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  folder.write("short.tsv", "train0.wav\tlo\nshort.wav\thi\n");
  check_message(speech(folder, "train short.tsv --out model --epochs 1").errors, "(1 skipped)");
  CHECK(speech(folder, "transcribe model short.wav").out == "\n");
  refused("transcribe model absent.wav short.wav", "cannot read absent.wav");
  CHECK(folder.read("stdout") == "\n\n");
}

TEST_CASE("speech train --from fine-tunes the top of a wav2vec2, and keeps its names") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 8, rng);
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  check_message(speech(folder, "train train.tsv --from base --out base").errors, "another folder");
  const Outcome trained =
      speech(folder, "train train.tsv --from base --out tuned --layers 1 --epochs 6 --learning-rate 0.02");
  REQUIRE_MESSAGE(trained.succeeded, trained.errors);
  const auto loss = [&](const char* epoch) { return std::stod(trained.out.substr(trained.out.find(epoch) + 13)); };
  CHECK(loss("epoch 6 loss") < 0.8 * loss("epoch 1 loss"));
  const auto is_frozen = [&](const std::string& name) {
    return fixture_values(folder / "tuned/model.safetensors", name) ==
           fixture_values("tiny_wav2vec2/model.safetensors", name);
  };
  CHECK(is_frozen("wav2vec2.feature_extractor.conv_layers.1.conv.weight"));
  CHECK(is_frozen("wav2vec2.encoder.layers.0.attention.q_proj.weight"));
  CHECK(!is_frozen("wav2vec2.encoder.layers.1.attention.q_proj.weight"));
  CHECK(contains(speech(folder, "eval tuned train.tsv").out, "WER"));
}
