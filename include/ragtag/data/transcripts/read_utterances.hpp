// One way in to corpora of every layout.
#pragma once

#include "ragtag/data/transcripts/kaldi.hpp"
#include "ragtag/data/transcripts/published.hpp"

namespace RAGTAG_NAMESPACE {

/// How the corpus at a path is laid out.
struct CorpusLayout {
  std::string name;               ///< "table", "Kaldi", "LibriSpeech", "Common Voice", "NeMo", "LJSpeech" or "Festival"
  std::filesystem::path listing;  ///< the file that lists the recordings, or the folder of such files
  std::vector<Utterance> (*read)(const std::filesystem::path& listing, const OnBadEntry&);  ///< the layout's reader
};

/// Tells a corpus's layout from its folder, or from the file that lists it. A Common Voice folder stands for its
/// `train.tsv`.
inline CorpusLayout corpus_layout(const std::filesystem::path& path) {
  using namespace detail;
  if (is_folder(path)) {
    for (const char* name : {"wav.scp", "etc/txt.done.data", "txt.done.data", "metadata.csv"}) {
      if (is_present(path / name)) return corpus_layout(path / name);
    }
    if (is_common_voice(path / "train.tsv")) return corpus_layout(path / "train.tsv");
  }
  const std::string name = path.filename().string();
  if (is_folder(path) || is_librispeech_text(name)) return {"LibriSpeech", path, read_librispeech};
  if (name == "wav.scp") return {"Kaldi", path.parent_path(), read_kaldi};
  if (name.ends_with(".data") && first_line_of(path).find_first_of("(;") == 0) return {"Festival", path, read_festival};
  if (is_json_lines(path)) return {"NeMo", path, read_nemo};
  if (is_common_voice(path)) return {"Common Voice", path, read_common_voice};
  if (is_ljspeech(path)) return {"LJSpeech", path, read_ljspeech};
  return {"table", path, read_manifest};
}

/// Reads the list of a corpus in any layout that `corpus_layout` knows. Throws `FileError` with the line and the cause
/// at an entry that is not clear, unless there is an `on_bad_entry` to tell; and if nothing is listed. No audio is
/// read.
inline std::vector<Utterance> read_utterances(const std::filesystem::path& path, const OnBadEntry& on_bad_entry = {}) {
  const CorpusLayout layout = corpus_layout(path);
  std::vector<Utterance> found = layout.read(layout.listing, on_bad_entry);
  if (found.empty()) detail::fail<FileError>(path.string(), " lists no recordings");
  return found;
}

}  // namespace RAGTAG_NAMESPACE
