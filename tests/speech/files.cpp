#include <sndfile.h>

#include "audio.hpp"
#include "manifest.hpp"
#include "recordings.hpp"
#include "settings.hpp"

namespace {

/// "file=transcript;" for each recording of a manifest with these bytes.
std::string read_as_manifest(const std::string& bytes) {
  const ScratchFolder folder;
  folder.write("a.wav", "");
  folder.write("my dir/\xc3\xa9, b.wav", "");
  std::string summary;
  for (const auto& recording : speech::read_manifest(folder.write("list.tsv", bytes))) {
    summary.append(recording.audio.lexically_relative(folder.path()))
        .append("=")
        .append(recording.transcript)
        .append(";");
  }
  return summary;
}

}  // namespace

TEST_CASE("a manifest reads the same however it was saved") {
  const std::string path = "my dir/\xc3\xa9, b.wav", expected = "a.wav=one two;" + path + "=three;";
  CHECK(read_as_manifest("a.wav\tone two\n" + path + "\tthree") == expected);
  CHECK(read_as_manifest("\xef\xbb\xbf"
                         "a.wav\tone two\r\n\r\n" +
                         path + "\tthree\r\n") == expected);
  CHECK(read_as_manifest("My recordings\rpath\ttext\ra.wav \t one \xc2\xa0two \t\t\r\t\r# a.wav\r" + path +
                         "\tthree\r") == expected);
  CHECK(read_as_manifest("path,text\na.wav,one two\n\"" + path + "\",\"three\"\n") == expected);
  CHECK(read_as_manifest("text\tpath\none two\ta.wav\nthree\t" + path) == expected);
  CHECK(read_as_manifest("a.wav\te\xcc\x81") == "a.wav=\xc3\xa9;");
  CHECK(read_as_manifest("sep=;\na.wav;one two\nmy dir\\\xc3\xa9, b.wav;three\n") == expected);
  CHECK(read_as_manifest(std::string("\xff\xfe"
                                     "a\0.\0w\0a\0v\0\t\0\xe9\0",
                                     16)) == "a.wav=\xc3\xa9;");
  CHECK(read_as_manifest("a.wav\t\"yes\", he said\na.wav\t\n") == "a.wav=\"yes\", he said;a.wav=;");
}

TEST_CASE("an unclear manifest is refused with its line") {
  CHECK_FAILS(std::runtime_error, "list.tsv:3: expected an audio path, a tab and the transcript",
              read_as_manifest("a.wav\tone\n\na.wav two\n"));
  CHECK_FAILS(std::runtime_error, "list.tsv:1: expected an audio path and a transcript, but found 3 columns",
              read_as_manifest("a.wav,one,two\n"));
  CHECK_FAILS(std::runtime_error, "list.tsv:2: this is not Unicode text",
              read_as_manifest("a.wav\tone\na.wav\tz\xe9ro\n"));
  CHECK_FAILS(std::runtime_error, "lists no recordings", read_as_manifest("\n"));
}

TEST_CASE("audio reads the same in any format, rate and number of channels") {
  const ScratchFolder folder;
  const std::vector<float> expected = tones({500}, 8000);
  const auto check_format = [&](const std::string& name, int rate, int channels, int format) {
    CAPTURE(name);
    write_audio(folder / name, tones({500}, rate), rate, channels, format);
    const std::vector<float> samples = speech::read_audio(folder / name, 8000);
    check_close({samples.begin(), samples.end()}, {expected.begin(), expected.end()}, 1e-3);
  };
  check_format("plain.wav", 8000, 1, SF_FORMAT_WAV | SF_FORMAT_PCM_16);
  check_format("stereo.flac", 44100, 2, SF_FORMAT_FLAC | SF_FORMAT_PCM_24);
  check_format("float.wav", 16000, 3, SF_FORMAT_WAV | SF_FORMAT_FLOAT);

  for (const std::string name : {"plain.wav", "stereo.flac"}) {
    const std::string bytes = folder.read(name);
    CHECK_FAILS(std::runtime_error,
                "cut: ", speech::read_audio(folder.write("cut", bytes.substr(0, bytes.size() / 2)), 8000));
  }
  CHECK_FAILS(std::runtime_error,
              "text.wav: ", speech::read_audio(folder.write("text.wav", "this is no recording"), 8000));
  CHECK_FAILS(std::runtime_error, "absent.wav: there is no such file", speech::read_audio(folder / "absent.wav", 8000));
}

TEST_CASE("characters are code points, and settings survive the model file") {
  const speech::Settings settings{.units = "characters", .vocabulary = {" ", "a", "\xe6\x97\xa5"}};
  CHECK(settings.encode(" a\xe6\x97\xa5  a") == std::vector{1, 2, 0, 1});
  CHECK(speech::Settings::from_metadata(settings.to_metadata(), "").decode({0, 1, 2, 0, 0, 1}) == "a\xe6\x97\xa5 a");
  CHECK_FAILS(std::runtime_error, "was not written by", speech::Settings::from_metadata({}, "model"));
}
