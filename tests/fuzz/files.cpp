// The parsers of safetensors, quantised models, checkpoints, automata and corpora.
#include <fstream>
#include <ragtag/data/transcripts/read_utterances.hpp>
#include <ragtag/data/transcripts/vocabulary.hpp>
#include <ragtag/small.hpp>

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

/// The first byte picks a layout.
void corpus(std::string_view input) {
  constexpr const char* listings[] = {"1-2.trans.txt", "train.tsv", "list.jsonl", "metadata.csv", "txt.done.data"};
  if (input.empty()) return;
  for (const char* folder : {"clips", "wavs", "wav"}) std::filesystem::create_directory(folder);
  for (const char* audio : {"a.flac", "a.wav", "clips/a.mp3", "wavs/a.wav", "wav/a.wav"})
    std::ofstream(audio).put('\0');
  const char* const listing = listings[static_cast<unsigned char>(input[0]) % std::size(listings)];
  rt::read_utterances(written(listing, input.substr(1)), [](const auto&...) {});
}

/// Its model is that of the files in tests/fixtures/release_0_2.
void quantized(std::string_view input) {
  const auto form = input.size() % 2 == 0 ? rt::Weights::compact : rt::Weights::plain;
  rt::make_small(rt::Linear<Wide, B>{}, written("model", input), form)(rt::ones<float, Wide>());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz({{"safetensors", safetensors},
               {"checkpoint", checkpoint},
               {"automaton", automaton},
               {"manifest", manifest},
               {"corpus", corpus},
               {"quantized", quantized}},
              data, size);
}
