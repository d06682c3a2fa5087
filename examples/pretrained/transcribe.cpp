// transcribe MODEL_DIR AUDIO_FILE
#include <iostream>
#include <ragtag/audio.hpp>
#include <ragtag/models/transcriber.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const ragtag::models::WhisperTranscriber whisper(argv[1]);
  std::cout << whisper.transcribe(ragtag::read_audio(argv[2], whisper.sample_rate)).text << '\n';
}
