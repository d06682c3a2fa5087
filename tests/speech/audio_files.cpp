// All of a recording is read, or the error says why not. libsndfile writes the files.
#include <sys/stat.h>

#include <fstream>
#include <ragtag/data/audio/read_audio.hpp>
#include <thread>

#include "recordings.hpp"

namespace {

constexpr int rate = 16000;
constexpr int wav = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
constexpr int flac = SF_FORMAT_FLAC | SF_FORMAT_PCM_16;
constexpr int vorbis = SF_FORMAT_OGG | SF_FORMAT_VORBIS;
constexpr int opus = SF_FORMAT_OGG | SF_FORMAT_OPUS;
constexpr int mp3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III;
constexpr int float_wav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;

/// Noise and then tones, so that a variable bit rate starts high and falls.
std::vector<float> take(int count) {
  std::vector<float> samples = tones(std::vector(static_cast<std::size_t>(count / (rate / 5) + 1), 500.0), rate);
  samples.resize(static_cast<std::size_t>(count));
  rt::Rng rng{rt::Seed{1}};
  for (float& sample : std::span(samples).first(samples.size() / 2)) sample += static_cast<float>(0.02 * rng.normal());
  return samples;
}

std::string encoded(const std::vector<float>& samples, int format, int own_rate = rate, int channels = 1) {
  const ScratchFolder folder;
  SF_INFO info{
      .frames = 0, .samplerate = own_rate, .channels = channels, .format = format, .sections = 0, .seekable = 0};
  SNDFILE* file = sf_open((folder / "take").c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  sf_write_float(file, samples.data(), std::ssize(samples));
  sf_close(file);
  return folder.read("take");
}

Values decoded(const std::string& bytes, const rt::TimeSpan& part = {}, int wanted_rate = rate) {
  const ScratchFolder folder;
  const std::vector<float> samples = rt::read_audio(folder.write("take", bytes), wanted_rate, part);
  return {samples.begin(), samples.end()};
}

/// The bytes must fit into the pipe's buffer, in case the reader stops early.
Values decoded_from_pipe(const std::string& bytes) {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const std::jthread writer([&] { std::ofstream(folder / "pipe", std::ios::binary) << bytes; });
  const std::vector<float> samples = rt::read_audio(folder / "pipe", rate);
  return {samples.begin(), samples.end()};
}

double level_of(std::span<const double> samples) {
  double energy = 0;
  for (const double sample : samples) energy += sample * sample;
  return std::sqrt(energy / static_cast<double>(samples.size()));
}

std::string first_half(const std::string& bytes) { return bytes.substr(0, bytes.size() / 2); }

}  // namespace

TEST_CASE("audio reads the same in any format, rate and number of channels") {
  const ScratchFolder folder;
  const std::vector<float> expected = tones({500}, 8000);
  const auto check_format = [&](const std::string& name, int own_rate, int channels, int format) {
    CAPTURE(name);
    write_audio(folder / name, tones({500}, own_rate), own_rate, channels, format);
    const std::vector<float> samples = rt::read_audio(folder / name, 8000);
    check_close({samples.begin(), samples.end()}, {expected.begin(), expected.end()}, 1e-3);
  };
  check_format("plain.wav", 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  check_format("stereo.flac", 44100, 2, SF_FORMAT_FLAC | SF_FORMAT_PCM_24);
  check_format("float.wav", 16000, 3, SF_FORMAT_WAV | SF_FORMAT_FLOAT);

  for (const std::string name : {"plain.wav", "stereo.flac"}) {
    const std::string bytes = folder.read(name);
    CHECK_FAILS(rt::FileError, "cut: ", rt::read_audio(folder.write("cut", bytes.substr(0, bytes.size() / 2)), 8000));
  }
  CHECK_FAILS(rt::FileError, "text.wav: ", rt::read_audio(folder.write("text.wav", "this is no recording"), 8000));
  CHECK_FAILS(rt::FileError, "absent.wav: there is no such file", rt::read_audio(folder / "absent.wav", 8000));
}

TEST_CASE("resampling keeps the top of the band, and nothing folds back") {
  const auto level_after = [](double pitch) {
    std::vector<float> tone;
    for (int i = 0; i < 48000; ++i)
      tone.push_back(static_cast<float>(std::sin(2 * std::numbers::pi * pitch * i / 48000)));
    const Values samples = decoded(encoded(tone, float_wav, 48000));
    return level_of(std::span(samples).subspan(4000, 8000));
  };
  check_close({level_after(7800), level_after(8200)}, {std::sqrt(0.5), 0}, 0.005);
}

TEST_CASE("a compressed file has the length of what was written") {
  for (const int format : {flac, vorbis, opus, mp3}) {
    for (const int count : {3001, 9000, 24001}) {
      CAPTURE(format);
      CHECK(std::ssize(decoded(encoded(take(count), format))) == count);
    }
  }
}

TEST_CASE("an MP3 file that does not state its length is read to its end") {
  const std::string whole = encoded(take(4 * rate), mp3);
  const std::string bare = whole.substr(whole.find(whole.substr(0, 2), whole.find("LAME")));  // from the second frame
  REQUIRE_FALSE(contains(bare, "Xing"));
  constexpr int delay = 576 + 529;  // LAME's and the decoder's, which only the first frame told
  const Values samples = decoded(bare);
  REQUIRE(samples.size() >= delay + 4 * rate);
  check_close({samples.begin() + delay, samples.begin() + delay + 4 * rate}, decoded(whole), 1e-4);
}

TEST_CASE("files that were joined are all read") {
  const std::string tag = std::string("ID3\4\0\0\0\0\0\2\0\0", 12);
  for (const int format : {wav, vorbis, opus, mp3}) {
    CAPTURE(format);
    const std::string first = encoded(take(rate), format);
    const std::string second = encoded(take(rate), format, 24000);
    const auto read = [](const std::string& bytes) { return decoded(bytes, {}, 48000); };  // Opus's only rate
    Values expected = read(first);
    std::ranges::copy(read(second), std::back_inserter(expected));
    check_close(read(std::string(first).append(format == mp3 ? tag : "").append(second)), expected, 0);
  }
  const std::string untagged = encoded(take(rate), mp3);
  CHECK(decoded(untagged + untagged).size() >= 2 * rate);
  const std::string lossless = encoded(take(rate), flac);
  CHECK_FAILS(rt::FileError, "another file is joined to it", decoded(lossless + lossless));
}

TEST_CASE("a WAV file whose header was never finished gives its samples") {
  const std::string whole = encoded(take(rate), wav);
  const std::size_t size_field = whole.find("data") + 4;
  for (const std::string& size : {std::string(4, '\0'), std::string("\0\x10\0\0", 4), std::string(4, '\xff')})
    check_close(decoded(std::string(whole).replace(size_field, 4, size)), decoded(whole), 0);
  const std::string metadata = std::string("LIST\0\x10\0\0", 8) + std::string(4096, 'x');
  check_close(decoded(whole + metadata), decoded(whole), 0);
}

TEST_CASE("a file that was cut short is refused") {
  const std::vector<float> samples = take(3 * rate);
  const auto pcm = [](int container) { return container | SF_FORMAT_PCM_16; };
  for (const int format :
       {wav, flac, mp3, pcm(SF_FORMAT_RF64), pcm(SF_FORMAT_NIST), pcm(SF_FORMAT_W64), pcm(SF_FORMAT_AIFF),
        pcm(SF_FORMAT_AU), pcm(SF_FORMAT_CAF), pcm(SF_FORMAT_VOC), pcm(SF_FORMAT_SVX)}) {
    CAPTURE(format);
    CHECK_FAILS(rt::FileError, "shorter than its header says", decoded(first_half(encoded(samples, format))));
  }
  for (const int format : {vorbis, opus})
    CHECK_FAILS(rt::FileError, "cut short", decoded(first_half(encoded(samples, format))));

  std::string commented = encoded(samples, wav);
  commented.insert(commented.find("data"),
                   std::string("LIST\x0c\x08\0\0INFOICMT\0\x08\0\0", 20) + std::string(2048, 'x'));
  CHECK(decoded(commented).size() == samples.size());
  CHECK_FAILS(rt::FileError, "shorter than its header says", decoded(first_half(commented)));
}

TEST_CASE("a compressed file with a hole is refused") {
  for (const int format : {flac, vorbis, opus, mp3}) {
    CAPTURE(format);
    std::string bytes = encoded(take(4 * rate), format);
    const std::size_t fifth = bytes.size() / 5;
    CHECK_FAILS(rt::FileError, "it is damaged", decoded(bytes.replace(2 * fifth, fifth, fifth, '\0')));
  }
}

TEST_CASE("a pipe reads as the file does") {
  for (const int format : {wav, flac, vorbis, mp3}) {
    CAPTURE(format);
    const std::string bytes = encoded(take(rate / 4), format);
    check_close(decoded_from_pipe(bytes), decoded(bytes), 0);
  }
  CHECK_FAILS(rt::FileError, "shorter than its header says", decoded_from_pipe(first_half(encoded(take(4000), wav))));
}

TEST_CASE("a part of a file is that part of the whole") {
  for (const int format : {wav, flac, vorbis, mp3}) {
    CAPTURE(format);
    const std::string bytes = encoded(take(4 * rate), format);
    const Values whole = decoded(bytes);
    check_close(decoded(bytes, {2.5, 3}), {whole.begin() + 40000, whole.begin() + 48000}, 1e-5);
    check_close(decoded(bytes, {.start = 3}), {whole.begin() + 48000, whole.end()}, 1e-5);
  }
}

TEST_CASE("samples that a model would mishear are refused with the cause") {
  std::vector<float> opposed;
  std::vector<float> loud;
  for (const float sample : tones({500}, rate)) {
    opposed.insert(opposed.end(), {sample, -sample});
    loud.push_back(sample * 150000);
  }
  CHECK_FAILS(rt::FileError, "its channels cancel", decoded(encoded(opposed, wav, rate, 2)));
  CHECK_FAILS(rt::FileError, "on the scale of 16-bit integers", decoded(encoded(loud, float_wav)));
  CHECK_FAILS(rt::FileError, "not numbers", decoded(encoded({0, NAN}, float_wav)));
  check_close(decoded(encoded(std::vector(200, 0.0F), wav, rate, 2)), Values(100), 0);
  check_close(decoded(encoded({1.5F, -3}, float_wav)), {1.5, -3}, 0);
}

TEST_CASE("a recording's rate is known without reading it all") {
  const ScratchFolder folder;
  for (const int format : {wav, flac, mp3})
    CHECK(rt::audio_sample_rate(folder.write("take", encoded(take(4000), format, 22050))) == 22050);
}

TEST_CASE("a playlist is no recording") {
  const ScratchFolder folder;
  folder.write("take.wav", encoded(take(4000), wav));
  const auto list = folder.write("list.wav", "ffconcat version 1.0\nfile take.wav\n");
  CHECK_FAILS(rt::FileError, "not a recording in a known format", rt::read_audio(list, rate));
}

TEST_CASE("containers give all their audio, or say that they are cut short or damaged") {
  const auto bytes_of = [](const std::string& name) {
    std::ifstream file(fixture_file("containers/" + name), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  for (const std::string name : {"tone.m4a", "tone.aac", "tone.webm", "tone.wma", "video.mp4"}) {
    CAPTURE(name);
    const std::string bytes = bytes_of(name);
    const Values all = decoded(bytes);
    CHECK(std::abs(std::ssize(all) - 3 * rate) < rate / 8);
    CHECK(level_of(std::span(all).subspan(rate, rate)) == doctest::Approx(0.125 / std::sqrt(2)).epsilon(0.01));
    const Values part = decoded(bytes, {.start = 2.25, .end = 2.5});
    REQUIRE(part.size() == 4000);
    check_close(Values(part.begin() + 1000, part.end() - 1000), Values(all.begin() + 37000, all.begin() + 39000),
                tolerance<float>);
    CHECK(decoded_from_pipe(bytes).size() == all.size());
    CHECK(std::abs(std::ssize(decoded(bytes + bytes)) - 2 * std::ssize(all)) < rate / 8);
    if (name != "tone.aac") CHECK_FAILS(rt::FileError, "shorter than", decoded(bytes.substr(0, bytes.size() * 4 / 5)));
    const std::size_t hole = bytes.size() / 5;
    CHECK_THROWS_AS(decoded(std::string(bytes).replace(hole * 2, hole, hole, '\0')), rt::FileError);
  }
  CHECK_FAILS(rt::FileError, "several audio streams", decoded(bytes_of("two_streams.m4a")));
  CHECK(*rt::stated_audio_seconds(fixture_file("containers/tone.m4a")) == doctest::Approx(3).epsilon(0.02));
}
