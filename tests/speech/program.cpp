#include "program.hpp"

#include <regex>
#include <sstream>

TEST_CASE("speech trains, evaluates and transcribes") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 64, rng);
  write_set(folder, "test", 8, rng);
  const std::string listed = folder.read("test.tsv"), first = listed.substr(10, listed.find('\n') - 9);
  for (const std::string options :
       {"--units words", "--units characters", "--units subwords --subwords 12 --model blstm --intermediate-ctc 0.3",
        "--model conformer --layers 2", "--chunk 160 --decoder-layers 1 --layers 2", "--model transducer",
        "--prune 2"}) {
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

TEST_CASE("the kinds of model that are new in 0.2 still hear what they learned, with their tuning") {
  const std::string chirp = fixture_file("chirp15000.wav").string();
  const ScratchFolder folder;
  std::filesystem::copy(fixture_file("release_0_2"), folder.path(), std::filesystem::copy_options::recursive);
  for (const char* model : {"streaming_subwords --lm lm.arpa.gz", "pruned_transducer"})
    CHECK(speech(folder, rt::detail::text("transcribe ", model, " '", chirp, "'")).out == "long one\n");
  folder.write("train.tsv", chirp + "\tlong one\n");
  const Outcome resumed = speech(folder, "train train.tsv --out streaming_subwords --resume --epochs 301");
  CHECK_MESSAGE(resumed.out.starts_with("epoch 301 "), resumed.errors);
}

// The first release wrote it with `--hidden 2 --layers 1`, and was stopped after 13 epochs.
TEST_CASE("a checkpoint of the first release goes on with the defaults that it began with") {
  const ScratchFolder folder;
  std::filesystem::copy(fixture_file("format_1/speech_run"), folder / "run");
  folder.write("train.tsv", fixture_file("chirp15000.wav").string() + "\tlong one\n");
  const Outcome resumed = speech(folder, "train train.tsv --out run --resume");
  REQUIRE_MESSAGE(resumed.succeeded, resumed.errors);
  const rt::Metadata stored = rt::load_metadata(folder / "run/checkpoint.safetensors");
  CHECK(stored.at("speech.sample_rate") == "8000");
  CHECK(stored.at("ragtag.train.epochs") == "30");
  CHECK(stored.at("option--batch") == "16");
}

TEST_CASE("fine-tuning takes the tokenizer's blank and delimiter, unless the first release began it") {
  const ScratchFolder folder;
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  folder.write("base/tokenizer_config.json", R"({"pad_token": "<unk>", "word_delimiter_token": "D"})");
  folder.write("train.tsv", fixture_file("chirp15000.wav").string() + "\tlo hi\n");
  REQUIRE(speech(folder, "train train.tsv --from base --out new --epochs 1").succeeded);
  const rt::Metadata fresh = rt::load_metadata(folder / "new/model.safetensors");
  CHECK(fresh.at("speech.vocabulary") == "|\n \nh\ni\nl\nm\no");
  CHECK(fresh.at("speech.classes") == "2 3 4 5 6 7 8 1 ");

  // The first release wrote it with `--from base --layers 1 --epochs 1`.
  std::filesystem::copy(fixture_file("format_1/fine_tuning_run"), folder / "old");
  const Outcome resumed = speech(folder, "train train.tsv --out old --resume --epochs 2");
  REQUIRE_MESSAGE(resumed.succeeded, resumed.errors);
  const rt::Metadata kept = rt::load_metadata(folder / "old/model.safetensors");
  CHECK((kept.at("speech.vocabulary") == " \nd\nh\ni\nl\nm\no" && !kept.contains("speech.classes")));
}

TEST_CASE("the sample rate and the epochs follow the recordings, and are remembered") {
  const ScratchFolder folder;
  for (const int rate : {8000, 11025, 44100})
    write_audio(folder / (std::to_string(rate) + ".wav"), tones({400}, rate), rate, 1,
                SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  const auto stored = [&](const std::string& manifest, const std::string& options) {
    folder.write("train.tsv", manifest);
    const Outcome trained = speech(folder, "train train.tsv --out model --hidden 2 --layers 1 " + options);
    REQUIRE_MESSAGE(trained.succeeded, trained.errors);
    return rt::load_metadata(folder / "model/checkpoint.safetensors");
  };
  CHECK(stored("8000.wav\ta\n11025.wav\tb\n", "--epochs 1").at("speech.sample_rate") == "11025");
  CHECK(stored("8000.wav\ta\n44100.wav\tb\n", "--epochs 1").at("option--sample-rate") == "16000");
  CHECK(stored("44100.wav\ta\n", "--epochs 1 --sample-rate 8000").at("speech.sample_rate") == "8000");
  std::string many;
  for (int i = 0; i < 250; ++i) many += "8000.wav\ta\n";
  const rt::Metadata notes = stored(many, "--patience 1 --learning-rate 1e-9 --batch 5");
  CHECK((notes.at("option--epochs") == "30" && notes.at("option--sample-rate") == "8000"));
}

TEST_CASE("resume refuses swapped transcripts, and align tells files of one name apart") {
  const ScratchFolder folder;
  std::string manifest;
  for (const std::string name : {"yes/001.wav", "no/001.wav", "no/001.aiff", "a b.wav", "a_b.wav", "no/002.wav"}) {
    write_audio(folder.write(name, ""), tones({400}, 8000), 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    manifest.append(name).append(name.starts_with("yes") ? "\tyes\n" : "\tno\n");
  }
  folder.write("train.tsv", manifest);
  REQUIRE(speech(folder, "train train.tsv --out model --epochs 1 --hidden 2").succeeded);
  CHECK(std::regex_replace(speech(folder, "align model train.tsv").out, std::regex(" .*\n"), " ") ==
        "yes/001 no/001.wav no/001.aiff a_b.wav-1 a_b.wav-2 002 ");

  const std::string swapped = "yes/001.wav\tno\nno/001.wav\tyes\n";
  folder.write("train.tsv", manifest.replace(0, swapped.size(), swapped));
  check_message(speech(folder, "train train.tsv --out model --resume").errors, "other values or labels");
}

TEST_CASE("a damaged folder is refused by name, and the model in --out stays whole") {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 2, rng);
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  REQUIRE(speech(folder, "train train.tsv --from base --out tuned --epochs 1").succeeded);
  const auto model_in = [&](const std::string& name) {
    return folder.read(name + "/model.safetensors") + folder.read(name + "/vocab.json") +
           folder.read(name + "/config.json");
  };
  const std::string tuned = model_in("tuned");
  const auto with_file = [&](const std::string& name, const std::string& bytes, const std::string& options = "") {
    const std::string before = folder.read("base/" + name);
    folder.write("base/" + name, bytes);
    const Outcome outcome = speech(folder, "train train.tsv --from base --out tuned --epochs 1 " + options);
    folder.write("base/" + name, before);
    return outcome.errors;
  };
  const auto with_first_value = [](std::string bytes, const char* high_bytes) {
    const std::size_t data = rt::detail::Safetensors(std::as_bytes(std::span(bytes)), "").data.size();
    return bytes.replace(bytes.size() - data, 4, std::string(2, '\0') + high_bytes);
  };
  const std::string weights = folder.read("base/model.safetensors"), vocabulary = folder.read("base/vocab.json");
  check_message(with_file("model.safetensors", with_first_value(weights, "\xc0\x7f")), "'lm_head.bias' holds NaN");
  check_message(with_file("model.safetensors", with_first_value(weights, "\x80\xff")),
                "'lm_head.bias' holds values that are not finite");
  check_message(with_file("vocab.json", "{}"), "base/vocab.json");
  check_message(
      with_file("config.json", R"({"model_type":)" + std::string(200'000, '[') + std::string(200'000, ']') + "}"),
      "base/config.json");
  check_message(with_file("vocab.json", vocabulary + " ", "--resume --seed 2"), "cannot resume");
  CHECK((model_in("tuned") == tuned));
  check_message(with_file("vocab.json", vocabulary + " ", "--seed 2"), "saved tuned/model.safetensors");
  CHECK((model_in("tuned/previous-1") == tuned && folder.read("tuned/vocab.json") == vocabulary + " "));

  std::filesystem::copy(fixture_file("format_1/blstm"), folder / "own");
  std::string own = folder.read("own/model.safetensors");
  folder.write("own/model.safetensors", with_first_value(own, "\xc0\x7f"));
  check_message(speech(folder, "transcribe own train0.wav").errors, "'first.lstm.weight_ih_l0' holds NaN");
  const std::string words = R"("long\u000aone\u000ashort")";
  folder.write("own/model.safetensors",
               own.replace(own.find(words), words.size(), std::string(words.size() - 2, ' ') + R"("")"));
  check_message(speech(folder, "transcribe own train0.wav").errors, "has an empty speech.vocabulary");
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
