#include "transcriber.hpp"

std::unique_ptr<ragtag::models::Transcriber> open_transcriber(const ragtag::ModelFolder& folder,
                                                              const ragtag::models::TranscribeOptions& options) {
  return ragtag::models::load_transcriber(folder, options);
}
