// From a recording to text, with Whisper, wav2vec2, HuBERT or a model of `speech train`. Link the target
// `ragtag::models`, and to read audio files `ragtag::audio`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/speech/recognizer_transcriber.hpp"
#include "ragtag/models/speech/transcript_writer.hpp"
#include "ragtag/models/speech/wav2vec2_transcriber.hpp"
#include "ragtag/models/speech/whisper_transcriber.hpp"

namespace RAGTAG_NAMESPACE::models {

/// The transcriber for whichever model a folder holds.
template <class E = float>
std::unique_ptr<Transcriber> load_transcriber(const ModelFolder& folder, const TranscribeOptions& options = {}) {
  if (RecognizerTranscriber<E>::is_in(folder)) return std::make_unique<RecognizerTranscriber<E>>(folder, options);
  if (model_config(folder, {"whisper", "wav2vec2", "hubert"}).get<std::string>("model_type") == "whisper")
    return std::make_unique<WhisperTranscriber<E>>(folder, options);
  return std::make_unique<Wav2vec2Transcriber<E>>(folder, options);
}

}  // namespace RAGTAG_NAMESPACE::models

#include "ragtag/core/restore_macros.hpp"
