// The parsers of safetensors, checkpoints, automata, manifests and Kaldi folders.
#include <fstream>
#include <ragtag/data/transcripts/read_utterances.hpp>
#include <ragtag/data/transcripts/vocabulary.hpp>

#include "fuzz.hpp"

namespace {

struct Small {
  rt::Gru<A, C> rnn;
  rt::BatchNorm<C> norm;
  RAGTAG_MODULE(rnn, norm);
};

void safetensors(std::string_view input) {
  static auto model = rt::make(Small{}, seed);
  const auto bytes = std::as_bytes(std::span(input));
  const rt::detail::Safetensors file(bytes, "the input");
  for (const auto& tensor : file.tensors) {
    if (const auto size = rt::detail::dtype_size(tensor.dtype); size > 0)
      rt::detail::read_values<float>(file, tensor, (tensor.end - tensor.begin) / size);
  }
  rt::load(model, bytes, {.misshapen = static_cast<rt::Misshapen>(input.size() % 3)});
}

/// Its model is that of tests/fixtures/format_1/checkpoint.safetensors.
void checkpoint(std::string_view input) {
  auto model = rt::make(Small{}, seed);
  rt::Adam optimizer;
  rt::Rng rng{seed};
  const auto metadata =
      rt::detail::load_checkpoint_bytes(model, optimizer, rng, std::as_bytes(std::span(input)), "the input");
  rt::detail::TrainPosition().load(metadata, "the input");
  rt::TrainStep step{rng};
  optimizer.update(model, step.gradients(rt::l2_penalty(model)));
}

void automaton(std::string_view input) {
  const std::vector automata{rt::parse_openfst(input, {.acceptor = input.size() % 2 == 0})};
  const auto scores = rt::zeros<float, Batch, Time, B>(rt::Lengths<Time>{3});
  rt::forward_backward<B>(scores, automata);
  rt::viterbi<B>(scores, automata);
}

/// A form feed separates the files of a Kaldi folder. They go into the working folder.
void manifest(std::string_view input) {
  const bool is_kaldi = input.find('\f') != std::string_view::npos;
  std::ofstream("a.wav").put('\0');
  std::filesystem::remove("segments");
  for (const char* name : {"wav.scp", "text", "segments"}) {
    const std::string_view part = input.substr(0, input.find('\f'));
    std::ofstream(name, std::ios::binary) << part;
    if (part.size() == input.size()) break;
    input.remove_prefix(part.size() + 1);
  }
  for (const rt::Utterance& utterance : is_kaldi ? rt::read_kaldi(".") : rt::read_manifest("wav.scp"))
    rt::Vocabulary::from_transcripts(rt::Units::characters, {utterance.transcript}).encode(utterance.transcript);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz(
      {{"safetensors", safetensors}, {"checkpoint", checkpoint}, {"automaton", automaton}, {"manifest", manifest}},
      data, size);
}
