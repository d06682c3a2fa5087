// The recogniser: bidirectional LSTM layers over stacked log-mel frames, trained with CTC.
#pragma once

#include <ragtag/ragtag.hpp>

#include "settings.hpp"
#include "utterance.hpp"

namespace speech {

namespace rt = ragtag;
using rt::Batch;

struct Time : rt::Ragged {};
struct Words : rt::Ragged {};
struct Mel : rt::Dim<mel_bands> {};
struct Stacked : rt::Dim<std::int64_t{stacked_frames} * mel_bands> {};
struct Hidden : rt::Dim<> {};
struct Vocab : rt::Dim<> {};

template <class In, class E>
struct Layer {
  rt::Dropout dropout{0.2};
  rt::BiLstm<In, Hidden, E> lstm;
  RAGTAG_MODULE(dropout, lstm);

  auto operator()(const rt::Tensor<E, Batch, Time, In>& x) const { return lstm(dropout(x), rt::over<Time>); }
};

template <class E>
struct Recognizer {
  rt::SpecAugment<Mel> augment{{.max_frames = 10, .max_share = 0.1, .max_bands = 6}};
  Layer<Stacked, E> first;
  std::vector<Layer<Hidden, E>> more;
  rt::Linear<Hidden, rt::WithBlank<Vocab>, E> output;
  RAGTAG_MODULE(augment, first, more, output);

  auto operator()(const rt::Tensor<E, Batch, Time, Mel>& features) const {
    auto x = first(rt::stack_frames<Stacked, Mel>(augment(features, rt::over<Time>), rt::over<Time>, stacked_frames));
    for (const auto& layer : more) x = layer(x);
    return output(x);
  }
};

template <class E>
Recognizer<E> make_recognizer(const Settings& settings, rt::Seed seed) {
  Recognizer<E> model;
  model.more.resize(static_cast<std::size_t>(settings.layers - 1));
  return rt::make(std::move(model), seed, rt::Size<Hidden>{2 * settings.hidden},
                  rt::Size<Vocab>{settings.vocabulary.size()});
}

}  // namespace speech
