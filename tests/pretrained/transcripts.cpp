// Times, streams and the formats of a transcript.
#include <ragtag/audio.hpp>
#include <sstream>

#include "fixtures.hpp"
#include "transcriber.hpp"

namespace {

/// Writes each sample that is not 0 as a word at its time. Its language is the first word of the recording.
struct Marks : models::Transcriber {
  mutable std::size_t largest_batch = 0;

  std::vector<models::Transcript> decode(std::span<const models::Piece> pieces) const override {
    largest_batch = std::max(largest_batch, pieces.size());
    std::vector<models::Transcript> transcripts;
    for (const models::Piece& piece : pieces) {
      models::Transcript& own = transcripts.emplace_back(models::Transcript{.language = piece.language});
      for (std::size_t i = 0; i < piece.samples.size(); ++i) {
        if (piece.samples[i] == 0 || (i > 0 && piece.samples[i - 1] != 0)) continue;
        const double time = static_cast<double>(i) / sample_rate;
        own.words.push_back({rt::detail::text(" ", piece.samples[i]), time, time + 0.1});
        own.text += own.words.back().text;
        if (own.language.empty()) own.language = own.text;
      }
    }
    return transcripts;
  }
};

/// A fifth of a second of the value 1, 2 and so on, every two seconds.
std::vector<float> marked_sound(int marks) {
  std::vector<float> samples(static_cast<std::size_t>(marks) * 32000);
  for (int i = 0; i < marks; ++i) std::fill_n(samples.begin() + i * 32000 + 8000, 3200, static_cast<float>(i + 1));
  return samples;
}

std::string written(const std::vector<models::TimedWord>& words, models::TranscriptFormat format) {
  std::ostringstream out;
  models::TranscriptWriter writer(out, format, /*words=*/true);
  writer.add({.text = models::text_of(words), .language = "en", .words = words});
  writer.finish();
  return out.str();
}

}  // namespace

TEST_CASE("a stream gives each word once, at its time, in one language, however its samples arrive") {
  Marks model;
  model.longest_piece = 5 * 16000;
  model.detects_language = true;
  const std::vector<float> samples = marked_sound(40);
  for (const std::size_t block : {std::size_t{777}, samples.size()}) {
    std::vector<models::Transcript> heard(3);
    std::vector<std::size_t> ended;
    models::TranscriptStream stream(model, [&](const models::TranscriptPart& part) {
      CHECK((part.is_last || part.language == " 1"));
      heard.at(part.recording).append(part);
      if (part.is_last) ended.push_back(part.recording);
    });
    for (std::size_t i = 0; i < samples.size(); i += block)
      stream.add(std::span(samples).subspan(i, std::min(block, samples.size() - i)));
    CHECK(heard[0].words.size() > 20);  // before its end
    stream.end_recording();
    stream.add(marked_sound(1));
    stream.drop_recording();
    stream.add(marked_sound(2));
    stream.end_recording();
    stream.flush();
    CHECK(ended == std::vector<std::size_t>{0, 1, 2});
    REQUIRE(heard[0].words.size() == 40);
    for (std::size_t i = 0; i < 40; ++i)
      CHECK(heard[0].words[i].start == doctest::Approx(2 * static_cast<double>(i) + 0.5));
    CHECK((heard[1].text.empty() && heard[2].text == "1 2"));
  }
  CHECK(model.largest_batch > 4);
}

TEST_CASE("a live stream's text is final within a second of a pause") {
  const Marks model;
  const std::vector<float> samples = marked_sound(3);
  std::size_t given = 0;
  std::vector<double> delays;
  const auto on_text = [&](const models::TranscriptPart& part) {
    delays.push_back(static_cast<double>(given) / 16000 - part.words.at(0).start - 0.2);
  };
  models::TranscriptStream stream(model, on_text, {.live = true});
  while (given < samples.size()) {
    given += 800;
    stream.add(std::span(samples).subspan(given - 800, 800));
    if (given == 48000) CHECK(stream.tentative().text == "2");
  }
  CHECK((delays.size() == 3 && std::ranges::min(delays) > 0.5 && std::ranges::max(delays) < 1));
}

TEST_CASE("the times of sound that was kept are those in its recording") {
  rt::detail::KeptSound sound;
  for (const int source : {100, 110, 500}) sound.append(std::vector<float>(10), source);
  CHECK(Values{sound.source_of(20, /*is_end=*/true), sound.source_of(20, false), sound.source_of(5, false)} ==
        Values{120, 500, 105});
  CHECK(sound.take_first(15).source_of(15, true) == 115);
  CHECK(Values{sound.source_of(0, false), sound.source_of(6, false)} == Values{115, 501});
}

TEST_CASE("dynamic time warping finds each token's first frame") {
  const rt::detail::List<float> weights{1, 1, -1, -1, -1, -1, -1, -1, 1, 1, 1, -1, -1, -1, -1, -1, -1, 1};
  CHECK(rt::detail::warped_starts(weights, 6) == rt::detail::List<std::int64_t>{0, 2, 5});
}

TEST_CASE("subtitles have a readable length, and text stays text") {
  const std::vector<models::TimedWord> odd{
      {" <b>a&b", 3599.5, 3600, 0.5}, {" -->", 3600, 3600, 1}, {" {\\an8}\"\n.", 3600, 3601.25, 1}};
  CHECK(written(odd, models::TranscriptFormat::vtt) ==
        "WEBVTT\n\n00:59:59.500 --> 01:00:01.250\n&lt;b&gt;a&amp;b --&gt; {\\an8}\" .\n\n");
  CHECK(written(odd, models::TranscriptFormat::srt) ==
        "1\n00:59:59,500 --> 01:00:01,250\n<\u2060b\u2060>a&b --\u2060> {\u2060\\\u2060an8}\" .\n\n");
  const Json json = Json::parse(written(odd, models::TranscriptFormat::json));
  CHECK((json["text"] == models::text_of(odd) && json["language"] == "en" && json["segments"][0]["end"] == 3601.25));
  CHECK(json["segments"][0]["words"][0] ==
        Json{{"word", " <b>a&b"}, {"start", 3599.5}, {"end", 3600}, {"probability", 0.5}});

  rt::Rng rng{rt::Seed{1}};
  std::vector<models::TimedWord> words;
  for (int i = 0; i < 300; ++i)
    words.push_back({" " + std::string(static_cast<std::size_t>(1 + rng.below(14)), 'w'), i * 0.4, i * 0.4 + 0.3});
  std::istringstream lines(written(words, models::TranscriptFormat::vtt));
  std::vector<std::string> shown;
  int lines_of_subtitle = 0;
  for (std::string line; std::getline(lines, line);) {
    lines_of_subtitle = line.starts_with('w') ? lines_of_subtitle + 1 : 0;
    CHECK((line.size() <= 42 && lines_of_subtitle <= 2));
    if (lines_of_subtitle > 0) shown.push_back(line);
  }
  CHECK(rt::detail::join(shown, " ") == models::text_of(words));
}

TEST_CASE("words with times spell the text, in order and within the recording") {
  const std::vector<float> chirp = rt::read_audio(fixture_file("chirp15000.wav"), 16000);
  for (const char* name : {"tiny_wav2vec2", "tiny_whisper"}) {
    const models::Transcript heard =
        open_transcriber(fixture_file(name), {.fallback = false, .times = true})->transcribe(chirp);
    REQUIRE(!heard.words.empty());
    CHECK(models::text_of(heard.words) == heard.text);
    for (double before = 0; const models::TimedWord& word : heard.words) {
      CHECK((word.start >= before && word.end >= word.start && word.end <= 15000 / 16000.0));
      CHECK((word.probability > 0 && word.probability <= 1));
      before = word.end;
    }
  }
}

TEST_CASE("transcribe writes into a folder, and replaces nothing unasked") {
  const ScratchFolder folder;
  const std::string model = quoted(fixture_file("tiny_wav2vec2")), chirp = quoted(fixture_file("chirp15000.wav"));
  const auto run = [&](const std::string& arguments) {
    return run_program(folder, TRANSCRIBE_PROGRAM, model + arguments);
  };
  CHECK_FALSE(run(" absent.wav" + chirp + " --format srt --output-dir out").succeeded);
  CHECK(std::distance(fs::directory_iterator(folder / "out"), {}) == 1);
  CHECK(folder.read("out/chirp15000.srt").starts_with("1\n00:00:00,"));
  check_message(run(chirp + " --format srt --output-dir out").errors, "chirp15000.srt exists");
  CHECK(run(chirp + " --format srt --output-dir out --overwrite").succeeded);
  check_message(run(chirp + chirp + " --output-dir out").errors, "would both give");
  check_message(run(chirp + " --translate").errors, "only for Whisper");
  CHECK(Json::parse(run(" - --format json --words <" + chirp).out)["segments"][0].contains("words"));
  CHECK(run(" - --stream <" + chirp).out == run(chirp).out);
}
