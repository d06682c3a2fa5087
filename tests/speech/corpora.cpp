#include <ragtag/audio.hpp>

#include "recordings.hpp"

namespace {

/// "LAYOUT: file=transcript;" for each recording.
std::string listed_in(const ScratchFolder& folder, const std::string& path, const rt::OnBadEntry& on_bad_entry = {}) {
  std::string summary = rt::corpus_layout(folder / path).name + ": ";
  for (const rt::Utterance& utterance : rt::read_utterances(folder / path, on_bad_entry))
    summary += rt::detail::text(utterance.audio.lexically_normal().lexically_relative(folder.path()).string(), "=",
                                utterance.transcript, ";");
  return summary;
}

rt::ErrorRate rate_of(const std::vector<std::pair<std::string, std::string>>& utterances) {
  rt::ErrorRate rate;
  for (const auto& [said, heard] : utterances) rate.add(rt::align_units(rt::split_words(said), rt::split_words(heard)));
  return rate;
}

constexpr int float_wav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;

}  // namespace

TEST_CASE("corpora are read as they are published") {
  const ScratchFolder folder;
  folder.write("libri/19/198/19-198.trans.txt", "19-198-0000 NORTHANGER  ABBEY\r\n19-198-0001 IT'S\r\n");
  folder.write("libri/19/198/._19-198.trans.txt", "\xff");
  folder.write("libri/103/1/103-1.trans.txt", "103-1-0000 ONE\n");
  CHECK(listed_in(folder, "libri") ==
        "LibriSpeech: libri/103/1/103-1-0000.flac=ONE;libri/19/198/19-198-0000.flac=NORTHANGER "
        "ABBEY;libri/19/198/19-198-0001.flac=IT'S;");

  folder.write("cv/clips/a.mp3", "");
  folder.write("cv/train.tsv",
               "client_id\tpath\tsentence_id\tsentence\tup_votes\tage\nf3\ta.mp3\t7\t\"Yes, "
               "he\t2\t\nf4\tb.mp3\t8\tsaid.\"\t0\t\n");
  CHECK(listed_in(folder, "cv") == "Common Voice: cv/clips/a.mp3=\"Yes, he;cv/clips/b.mp3=said.\";");

  folder.write("lj/wavs/LJ1.wav", "");
  folder.write("lj/metadata.csv", "LJ1|\"In 1, said|\"In one, said\nLJ2|two\"\n");
  CHECK(listed_in(folder, "lj") == "LJSpeech: lj/wavs/LJ1.wav=\"In one, said;lj/wavs/LJ2.wav=two\";");

  folder.write("lj/metadata.csv", "\"LJ1\"|\"\"\"1\"|\"\"\"one\"|\r\n|||\r\n");  // as a spreadsheet saves it
  CHECK(listed_in(folder, "lj/metadata.csv") == "LJSpeech: lj/wavs/LJ1.wav=\"one;");

  folder.write("voice/etc/txt.done.data", "( a_1 \"Say \\\"yes\\\" (twice).\" )\n(a_2 \"\")\n");
  CHECK(listed_in(folder, "voice") == "Festival: voice/wav/a_1.wav=Say \"yes\" (twice).;voice/wav/a_2.wav=;");

  folder.write("deep.csv", "wav_filename,wav_filesize,transcript\nclips/a.wav,1044,one two\n");
  CHECK(listed_in(folder, "deep.csv") == "table: clips/a.wav=one two;");
  folder.write("hub/metadata.csv", "file_name,transcription\na.wav,one\n");
  CHECK(listed_in(folder, "hub") == "table: hub/a.wav=one;");

  folder.write("nemo.json",
               "\xef\xbb\xbf"
               R"({"audio_filepath": "a.wav", "duration": 1.5, "text": "caf\u00e9", "more": {"x": [1, true]}})"
               "\n\n"
               R"({"text": "two", "offset": 2, "duration": 5e-1, "lang": null, "audio_filepath": "b\/c.wav"})");
  CHECK(listed_in(folder, "nemo.json") == "NeMo: a.wav=caf\u00e9;b/c.wav=two;");
  const auto parts = rt::read_utterances(folder / "nemo.json");
  CHECK((std::isinf(parts[0].part.end) && parts[1].part.start == 2 && parts[1].part.end == 2.5));
  CHECK_FAILS(rt::FileError, "it is a folder, but has no wav.scp", rt::read_utterances(folder / "cv/clips"));
}

TEST_CASE("a bad entry stops a reader, unless it has someone to tell") {
  const ScratchFolder folder;
  folder.write("lj/wavs/a.wav", "");
  folder.write("kaldi/wav.scp", "a a.wav\n");
  struct Case {
    std::string file, text, cause;
  };
  for (const auto& [file, text, cause] : std::vector<Case>{
           {"list.csv", "path,text,age\nb.wav,two\na.wav,one,3\n", "list.csv:2: the header has 3 columns"},
           {"list.json", "{\"audio_filepath\": \"b.wav\"}\n{\"audio_filepath\": \"a.wav\", \"text\": \"one\"}",
            "list.json:1: this object has no \"text\""},
           {"list.json", "{\"audio_filepath\": \"a.wav\", \"text\": \"one\"}\n{\"text\": 2}",
            "list.json:2: each line must be a JSON object"},
           {"lj/metadata.csv", "a|one\nb\n", "metadata.csv:2: expected a name"},
           {"txt.done.data", "( a \"one\" )\n( b two )\n", "txt.done.data:2: expected ( NAME"},
           {"kaldi/text", "b two\na one\n", "text:1: wav.scp has no 'b'"}}) {
    folder.write(file, text);
    const std::string path = file == "kaldi/text" ? "kaldi" : file;
    CHECK_FAILS(rt::FileError, cause, listed_in(folder, path));
    std::string told;
    CHECK(listed_in(folder, path, [&](const rt::FileError& error) { told += error.what(); }).ends_with("a.wav=one;"));
    check_message(told, cause);
  }
}

TEST_CASE("a Kaldi segment may name its channel") {
  const ScratchFolder folder;
  write_audio(folder / "call.wav", std::vector(800, 0.25F), 8000, 2, float_wav);
  folder.write("wav.scp", "call call.wav\n");
  folder.write("segments", "left call 0 0.1 0\nright call 0 0.1 1\nboth call 0 0.1 -1\nthird call 0 0.1 2\n");
  folder.write("text", "left\nright\nboth\nthird\n");
  const auto parts = rt::read_utterances(folder.path());
  for (std::size_t i = 0; const float level : {0.0F, 0.5F, 0.25F})
    CHECK((rt::read_audio(parts.at(i++), 8000) == std::vector(800, level)));
  CHECK_FAILS(rt::FileError, "numbered only from 0 to 1 (segment 'third')", rt::read_audio(parts.at(3), 8000));
  folder.write("segments", "left call 0 0.1 A\n");
  CHECK_FAILS(rt::FileError, "segments:1: the channel must be a number", rt::read_utterances(folder.path()));
}

TEST_CASE("lengths are measured, or estimated from sizes") {
  const ScratchFolder folder;
  std::string manifest;
  for (const int tenths : {10, 3, 20, 7}) {
    write_audio(folder / (std::to_string(tenths) + ".wav"), std::vector(800 * static_cast<std::size_t>(tenths), -0.5F),
                8000, 1, float_wav);
    manifest += std::to_string(tenths) + ".wav\ta\n";
  }
  const auto utterances = rt::read_utterances(folder.write("list.tsv", manifest + "absent.wav\ta\n"));
  const auto measured = rt::measure_audio(utterances, 16000), estimated = rt::estimate_audio(utterances, 16000, 1);
  for (std::size_t i = 0; const int tenths : {10, 3, 20, 7}) {
    CHECK((measured[i].samples == 1600 * tenths && measured[i].own_rate == 8000 && measured[i].peak >= 0.5));
    CHECK(std::abs(estimated[i].samples - 1600 * tenths) < 100);  // the header counts as samples
    CHECK(estimated[i].own_rate == (i == 0 ? 8000 : 0));
    ++i;
  }
  for (const auto& infos : {measured, estimated}) check_message(infos[4].problem, "list.tsv:5: cannot read");
}

TEST_CASE("noise comes at its ratio, and reverberation is a convolution that keeps time and power") {
  const std::vector<float> noisy = rt::add_noise({3, -3, 3}, std::array{1.0F, -1.0F}, 20);
  check_close(Values(noisy.begin(), noisy.end()), {3.3, -3.3, 3.3}, tolerance<float>);

  rt::Rng rng{seed};
  std::vector<float> samples(3000), response(700);
  for (float& sample : samples) sample = static_cast<float>(rng.normal());
  for (float& sample : response) sample = static_cast<float>(0.05 * rng.normal());
  response[40] = -1;
  Values expected(samples.size());
  double before = 0, after = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    for (std::size_t k = 0; k < response.size() && k <= i + 40; ++k) {
      if (i + 40 - k < samples.size()) expected[i] += double{response[k]} * samples[i + 40 - k];
    }
    before += double{samples[i]} * samples[i];
    after += expected[i] * expected[i];
  }
  for (double& sample : expected) sample *= std::sqrt(before / after);
  const std::vector<float> heard = rt::reverberate(samples, response);
  check_close(Values(heard.begin(), heard.end()), expected, tolerance<float>);

  const ScratchFolder folder;
  folder.write("noise/README", "not audio");
  CHECK_FAILS(rt::FileError, "holds no recordings", rt::SoundFolder(folder / "noise", 8000));
  write_audio(folder.write("noise/street/hum.WAV", ""), samples, 8000, 1, float_wav);
  const rt::SoundFolder sounds(folder / "noise", 8000);
  CHECK((sounds.draw(rng) == samples && sounds.draw(rng, 9999) == samples));
  const std::vector<float> part = sounds.draw(rng, 100);
  CHECK((part.size() == 100 && !std::ranges::search(samples, part).empty() && sounds.draw(rng, 100) != part));
}

TEST_CASE("text is normalised as asked") {
  const std::string text = "\u00abL\u2019E\u0301t\u00e9\u00bb,\u2009\u0401\u0436-\u0435\u0436 'C++' 3.";
  CHECK(rt::normalize_text(text) == "\u00abL\u2019\u00c9t\u00e9\u00bb, \u0401\u0436-\u0435\u0436 'C++' 3.");
  CHECK(rt::normalize_text(text, {.letters = rt::LetterCase::lower, .drop_punctuation = true}) ==
        "l'\u00e9t\u00e9 \u0451\u0436 \u0435\u0436 c++ 3");
  CHECK(rt::normalize_text("stra\u00dfe", {.letters = rt::LetterCase::upper}) == "STRASSE");
}

TEST_CASE("alignments are jiwer's") {
  for (const std::string& line : rt::read_lines(fixture_file("text/jiwer.tsv"))) {
    const std::size_t first = line.find('\t'), last = line.rfind('\t');
    std::string places;
    for (const auto& [said, heard] : rt::align_units(rt::split_characters(line.substr(0, first)),
                                                     rt::split_characters(line.substr(first, last - first)))) {
      if (said.empty() || heard.empty()) places += said.empty() ? 'i' : 'd';
      else places += said == heard ? 'e' : 's';
    }
    CHECK(places == line.substr(last + 1));
  }
}

TEST_CASE("an error rate counts, ranks its confusions, and has the binomial interval") {
  const rt::ErrorRate rate = rate_of({{"a b c", "a x c d"}, {"b", "x"}, {"e f", "f"}, {"", ""}});
  const rt::ErrorCounts& total = rate.total();
  CHECK((total.hits == 3 && total.substitutions == 2 && total.deletions == 1 && total.insertions == 1));
  CHECK(total.rate() == 4.0 / 6);
  const auto commonest = rate.confusions(2);
  CHECK((commonest.size() == 2 && commonest[0].pair == rt::AlignedPair{"b", "x"} && commonest[0].count == 2));

  // 20 draws with a chance of a half give at most 5 in 2.07% of cases, and at most 6 in 5.77%.
  std::vector<std::pair<std::string, std::string>> coins(10, {"a", "a"});
  coins.resize(20, {"a", "b"});
  CHECK(rate_of(coins).interval(0.92) == std::pair{0.3, 0.7});
}
