// `speech` on pretrained models: wav2vec2's alphabet and letter case, and Whisper.
#include <regex>

#include "program.hpp"

TEST_CASE_FIXTURE(Tones, "wav2vec2 takes transcripts in mixed case, and a language model without any training") {
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  folder.write("mixed.tsv", "train0.wav\tLo MID hi\ntrain1.wav\thi Lo\n");
  const Outcome tuned = run("train mixed.tsv --validation mixed.tsv --from base --out tuned --epochs 1");
  check_message(tuned.errors, "--normalize lower --alphabet keep");
  CHECK_FALSE(contains(tuned.errors, "not in the vocabulary"));
  check_message(run("eval tuned mixed.tsv --all").out, "said:  lo mid hi\n");

  run("lm train.tsv --corpus --out lm.arpa");
  folder.write("words.txt", "lo\nmid\nhi\n");
  check_message(run("eval base mixed.tsv --all").out, "said:  LO MID HI\n");
  CHECK(std::regex_match(run("transcribe base train0.wav --lm lm.arpa --lexicon words.txt --word-bonus 20").out,
                         std::regex("((LO|MID|HI)[ \n])+")));
}

TEST_CASE_FIXTURE(Tones, "wav2vec2 gets a new alphabet, in which the old characters keep their weights") {
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  folder.write("new.tsv", "train0.wav\tlo \u0436\n");
  refused("train new.tsv --from base --out tuned --alphabet keep",
          "new.tsv:1: '\u0436' is not in the vocabulary; --alphabet new");
  check_message(run("train new.tsv --from base --out tuned --epochs 1 --learning-rate 1e-9").errors, "--alphabet new");
  const Values before = fixture_values("tiny_wav2vec2/model.safetensors", "lm_head.weight");
  const Values after = fixture_values(folder / "tuned/model.safetensors", "lm_head.weight");
  const auto row_of = [width = std::ssize(after) / 6](const Values& weights, int row) {
    return Values(weights.begin() + row * width, weights.begin() + (row + 1) * width);
  };
  for (const auto& [now, once] : {std::pair{0, 2}, {1, 6}, {2, 8}, {4, 0}})  // the space, L, O and the blank
    check_close(row_of(after, now), row_of(before, once), tolerance<float>);

  run("train new.tsv --out tuned --resume --epochs 150 --learning-rate 0.02");
  CHECK(run("transcribe tuned train0.wav").out == "lo \u0436\n");
  check_message(run("train new.tsv --from tuned --out again --epochs 1").errors, "--alphabet keep");

  std::filesystem::copy(fixture_file("models/hubert"), folder / "bare");
  std::filesystem::copy(fixture_file("tiny_wav2vec2/preprocessor_config.json"), folder / "bare");
  refused("transcribe bare train0.wav", "was only pretrained");
  run("train new.tsv --from bare --out first --epochs 1");
  check_message(folder.read("first/config.json"), "HubertForCTC");
  check_message(run("eval first new.tsv").out, "WER");
}

TEST_CASE_FIXTURE(Tones, "Whisper is fine-tuned in a language, and then writes what it was taught") {
  std::filesystem::copy(fixture_file("tiny_whisper"), folder / "base");
  folder.write(
      "base/tokenizer.json",
      R"({"added_tokens": [], "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
                   "model": {"type": "BPE", "ignore_merges": true, "merges": [], "vocab": )" +
          folder.read("base/vocab.json") + "}}");
  write_audio(folder / "long.wav", std::vector(12000, 0.1F), 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  folder.write("taught.tsv", "train0.wav\te h b\n");
  folder.write("all.tsv", "train0.wav\te h b\nlong.wav\tb\n");
  refused("train all.tsv --from base --out tuned", "--language de");
  const Outcome tuned =
      run("train all.tsv --from base --out tuned --language German --epochs 100 --learning-rate 0.02");
  check_message(tuned.errors, "all.tsv:2: long.wav is longer than Whisper's window");
  check_message(folder.read("tuned/generation_config.json"), R"("language": "german")");
  CHECK(run("transcribe base train0.wav").out != "e h b\n");
  CHECK(run("eval tuned taught.tsv").out.ends_with("\nWER 0.00%\n"));
  refused("eval tuned taught.tsv --beam 4", "takes no --beam");
  refused("align tuned taught.tsv", "no word times");
  refused("train all.tsv --out model --language de", "--language is only for");
}
