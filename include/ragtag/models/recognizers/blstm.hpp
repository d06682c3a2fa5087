// Bidirectional LSTMs on stacked frames, with CTC.
#pragma once

#include "ragtag/models/recognizers/ctc.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// Three frames side by side.
struct Stacked : Dim<3 * mel_bands> {};

/// One of a `Blstm`.
template <class In, class E>
struct BlstmLayer {
  Dropout dropout;
  BiLstm<In, Hidden, E> lstm;
  RAGTAG_MODULE(dropout, lstm);

  auto operator()(const Tensor<E, Batch, Time, In>& x) const { return lstm(dropout(x), over<Time>); }
};

/// The recogniser "blstm".
template <class E = float>
struct Blstm : WithCtc<Blstm<E>> {
  using Input = Tensor<E, Batch, Time, Bands>;

  SpecAugment<Bands> augment;
  BlstmLayer<Stacked, E> first;
  std::vector<BlstmLayer<Hidden, E>> more;
  Linear<Hidden, Classes, E> output;
  double intermediate_ctc = 0;
  RAGTAG_MODULE(augment, first, more, output, intermediate_ctc);

  Encoded<E> encode(const Input& features) const {
    Encoded<E> encoded{first(stack_frames<Stacked, Bands>(augment(features, over<Time>), over<Time>, 3))};
    for (std::size_t i = 0; i < more.size(); ++i) {
      if (i == (more.size() - 1) / 2) encoded.middle = encoded.last;
      encoded.last = more[i](encoded.last);
    }
    return encoded;
  }

  auto operator()(const Input& features) const { return output(encode(features).last); }

  void add_losses(const Input& features, const Transcripts& words, Losses<E>& losses) const {
    add_ctc_losses(encode(features), output, intermediate_ctc, words, losses);
  }

  static Blstm make(const Design& design, Seed seed) {
    Blstm model;
    model.augment = spec_augment_for(design);
    model.more.resize(static_cast<std::size_t>(design.layers - 1));
    model.first.dropout = Dropout{design.regularization.dropout};
    for (auto& layer : model.more) layer.dropout = Dropout{design.regularization.dropout};
    model.intermediate_ctc = design.regularization.intermediate_ctc;
    return ragtag::make(std::move(model), seed, Size<Hidden>{2 * design.hidden}, Size<Vocab>{design.vocabulary.size()});
  }
};

}  // namespace RAGTAG_NAMESPACE::models::recognizer
