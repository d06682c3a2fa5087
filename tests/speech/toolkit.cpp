// What `speech` does around training: it checks corpora, chooses options, skips what it must, and searches with
// knowledge.
#include <regex>

#include "program.hpp"

namespace {

constexpr int pcm_wav = SF_FORMAT_WAV | SF_FORMAT_PCM_16;

std::string line_after(const std::string& text, const std::string& start) {
  REQUIRE_MESSAGE(contains(text, start), text);
  const std::size_t first = text.find(start) + start.size();
  return text.substr(first, text.find('\n', first) - first);
}

}  // namespace

TEST_CASE_FIXTURE(Tones, "speech check sums a corpus up, and lists all that is broken") {
  write_audio(folder / "wide.wav", std::vector(24000, 0.0F), 16000, 1, pcm_wav);
  folder.write("cut.wav", folder.read("train1.wav").substr(0, 5000));
  folder.write("list.csv",
               "path,text,age\ntrain0.wav,lo "
               "hi,1\nabsent.wav,lo,2\ntrain2.wav,lo\ncut.wav,hi,3\nwide.wav,L\u00f6,4\ntrain0.wav,,5\n");
  const Outcome checked = speech(folder, "check list.csv");
  CHECK_FALSE(checked.succeeded);
  for (const char* part :
       {"list.csv:3: cannot read absent.wav", "list.csv:4: the header has 3 columns", "list.csv:5: cannot read cut.wav",
        "list.csv:6: wide.wav is silent", "list.csv:7: train0.wav is listed before", "3, of which 1 have no words",
        "0.60 s to 1.50 s", "8000 Hz (2), 16000 Hz (1)", "6 characters: L h i l o \u00f6\n", "3 broken, 2 doubtful"})
    check_message(checked.out, part);
  CHECK(run("check train.tsv").out.ends_with("0 broken, 0 doubtful\n"));
}

TEST_CASE_FIXTURE(Tones, "speech train prints its choices as flags, which give the same model") {
  const std::string chosen = line_after(run("train train.tsv --out a --epochs 2 --hidden 8").errors, "chosen:");
  check_message(chosen, "--sample-rate 8000 --units words --model blstm");
  CHECK_FALSE((contains(chosen, "--epochs") || contains(chosen, "--hidden")));
  CHECK_FALSE(contains(run("train train.tsv --out b --epochs 2 --hidden 8" + chosen).errors, "chosen:"));
  CHECK((folder.read("a/model.safetensors") == folder.read("b/model.safetensors")));

  folder.write("open.tsv", "train0.wav\tEach, word\ntrain1.wav\tis new.\n");
  const Outcome open = run("train open.tsv --out c --epochs 1 --hidden 8");
  check_message(open.errors, "--units characters --model conformer");
  check_message(open.errors, "--normalize lower,punctuation");

  refused("train train.tsv --out d --model blstm --chunk 160", "--chunk is only for --model conformer");
  refused("train train.tsv --out d --chunk 100", "a multiple of 40");
  refused("train train.tsv --out d --units words --subwords 20", "--subwords is only for");
  refused("train train.tsv --out d --model transducer --intermediate-ctc 0.3", "--intermediate-ctc needs");
  refused("train train.tsv --out d --min-snr 0", "need --noise");
  refused("train train.tsv --out d --normalize lower,upper", "--normalize takes");
}

TEST_CASE_FIXTURE(Tones, "subwords and normalisation stay with the model, also through a resume") {
  folder.write("loud.tsv", std::regex_replace(folder.read("train.tsv"), std::regex("mid"), "MID,"));
  run("train loud.tsv --out model --subwords 12 --normalize lower,punctuation --hidden 32 --batch 4 --epochs 1 "
      "--average 1");
  run("train loud.tsv --out model --resume --epochs 40");
  CHECK(rt::load_metadata(folder / "model/model.safetensors").at("speech.units") == "subwords");
  CHECK(run("eval model loud.tsv").out.ends_with("\nWER 0.00%\n"));
  CHECK(run("eval model loud.tsv --normalize none").out.ends_with("\nWER 33.33%\n"));
  check_message(run("align model loud.tsv").out, " mid\n");
}

TEST_CASE_FIXTURE(Tones, "a recording that is too long for memory is named and skipped") {
  write_audio(folder / "long.wav", std::vector(8000 * 120, 0.1F), 8000, 1, pcm_wav);
  folder.write("more.tsv", "long.wav\tlo\n" + folder.read("train.tsv"));
  for (const std::string command :
       {"train more.tsv --out model --hidden 8 --epochs 1", "eval model more.tsv", "align model more.tsv"})
    check_message(run(command + " --memory 4").errors,
                  "more.tsv:1: long.wav is too long for memory, and is skipped: its 120 s");
  refused("transcribe model long.wav train0.wav --memory 4", "long.wav is too long for memory");
  CHECK(std::ranges::count(folder.read("stdout"), '\n') == 2);
}

TEST_CASE_FIXTURE(
    Tones, "after a scan of a sample, bad recordings are named once as they come, and other transcripts are refused") {
  std::string manifest = folder.read("train.tsv");
  manifest += manifest + manifest + "train0.wav\tlo\ncut.wav\tlo\ntrain0.wav\tlo\nshort.wav\tlo hi\n";
  folder.write("cut.wav", folder.read("train1.wav").substr(0, 5000));
  write_audio(folder / "short.wav", {0.5F}, 8000, 1, pcm_wav);
  folder.write("large.tsv", manifest);
  refused("train large.tsv --out model --scan all", "large.tsv:146: cannot read cut.wav");
  const std::string errors =
      run("train large.tsv --out model --scan sample --sample-rate 8000 --hidden 8 --epochs 2 --cache 0").errors;
  check_message(errors, "large.tsv:146: cannot read cut.wav");
  check_message(errors, "large.tsv:148: short.wav is too short for its transcript");
  CHECK(errors.find("large.tsv:146") == errors.rfind("large.tsv:146"));
  run("train large.tsv --out model --resume --epochs 3");
  folder.write("large.tsv", manifest.replace(manifest.rfind("lo hi"), 5, "hi lo"));
  refused("train large.tsv --out model --resume", "other values or labels");
}

TEST_CASE_FIXTURE(Tones, "noise and reverberation change what is learnt, and a seed still decides it") {
  write_audio(folder.write("noise/hum.wav", ""), tones({50, 60, 70, 80, 90}, 16000), 16000, 1, pcm_wav);
  write_audio(folder.write("rooms/echo.wav", ""), {0.9F, 0, 0, 0.5F}, 8000, 1, pcm_wav);
  const auto model_from = [&](const std::string& options) {
    run("train train.tsv --out model --hidden 8 --epochs 1 " + options);
    return folder.read("model/model.safetensors");
  };
  const std::string noisy = model_from("--noise noise --threads 1");
  CHECK((model_from("--noise noise --threads 2") == noisy));
  CHECK((model_from("--noise noise --min-snr 0 --max-snr 0") != noisy));
  CHECK((model_from("--reverb rooms --augment-share 1") != model_from("--reverb rooms --augment-share 0")));
  refused("train train.tsv --out model --noise absent", "cannot read absent");
}

TEST_CASE_FIXTURE(Tones, "speech eval counts, aligns and ranks the errors") {
  run("train train.tsv --out model --hidden 32 --batch 4 --epochs 40");
  write_audio(folder / "up.wav", tones({400, 1100, 2600}, 8000), 8000, 1, pcm_wav);
  folder.write("test.tsv", "up.wav\tlo middle hi there\nup.wav\tmiddle hi\n");
  const std::string out = run("eval model test.tsv --aligned --confusions 1").out;
  check_message(out, "  said:  lo middle hi there\n  heard: lo mid    hi *****\n            S         D\n");
  check_message(out, "words: 3 hits, 2 substitutions, 1 deletions, 1 insertions; 95% interval 50.00% to 100.00%\n");
  CHECK(std::regex_search(out, std::regex("commonest errors:\n +\\d  \\S+ -> \\S+\ncharacters:")));
  CHECK(out.ends_with("\n4 errors in 6 words\nCER 55.56%\nWER 66.67%\n"));
}

// The lowest tone is "lo" three times as often as "low", so only knowledge makes a model write "low".
TEST_CASE_FIXTURE(Tones, "a language model, a lexicon and hotwords steer the search, and speech tune finds weights") {
  const std::string spoken = folder.read("train.tsv"), wanted = std::regex_replace(spoken, std::regex("lo"), "low");
  folder.write("mixed.tsv", spoken + spoken + spoken + wanted);
  folder.write("wanted.tsv", wanted);
  folder.write("words.txt", "# a comment\nLOW L OW\nmid\nhi\n");
  folder.write("hot.txt", "Low\n");
  refused("lm wanted.tsv --out lm.arpa", "add --corpus");
  check_message(run("lm wanted.tsv --corpus --order 2 --out lm.arpa.gz").out, "6 1-grams");
  for (const std::string kind : {"blstm", "transducer"}) {
    CAPTURE(kind);
    run("train mixed.tsv --out model --hidden 32 --batch 8 --epochs 50 --dropout 0 --time-masks 0 --model " + kind);
    CHECK(run("eval model wanted.tsv --beam 4").out.ends_with("\nWER 33.33%\n"));
    for (const std::string knowledge :
         {"--lm lm.arpa.gz --lm-weight 1 --word-bonus 2", "--lexicon words.txt", "--hotwords hot.txt"})
      CHECK_MESSAGE(run("eval model wanted.tsv " + knowledge).out.ends_with("\nWER 0.00%\n"), knowledge);
    check_message(run("eval model wanted.tsv --n-best 3").out, "oracle WER of the 3 best 0.00%");
    CHECK(
        std::regex_match(run("transcribe model train0.wav --n-best 2").out,
                         std::regex("train0.wav\t1\t-0\\.\\d+\t.*\\blo\\b.*\ntrain0.wav\t2\t-\\d\\.\\d+\t.*low.*\n")));

    const std::string untuned = "eval model wanted.tsv --lm lm.arpa.gz";
    CHECK(line_after(run(untuned).errors, "searching with") == " --lm-weight 0.5 --word-bonus 1 --unknown-penalty 1");
    const Outcome tuned = run("tune model wanted.tsv --lm lm.arpa.gz --unknown-penalty 0 --beam 4");
    CHECK(tuned.out.ends_with("\nWER 0.00%\n"));
    CHECK(line_after(run(untuned).errors, "searching with") == line_after(tuned.out, "best:"));
  }
  refused("tune model wanted.tsv", "there is no weight to tune");
  refused("eval model wanted.tsv --lm-weight 1", "requires --lm");
  refused("eval model wanted.tsv --decoder-weight 1", "--decoder-layers");
}
