// Bidirectional LSTMs on stacked frames, with CTC.
#pragma once

#include "ctc.hpp"

namespace speech {

struct Stacked : rt::Dim<3 * mel_bands> {};

template <class In, class E>
struct Layer {
  rt::Dropout dropout;
  rt::BiLstm<In, Hidden, E> lstm;
  RAGTAG_MODULE(dropout, lstm);

  auto operator()(const rt::Tensor<E, Batch, Time, In>& x) const { return lstm(dropout(x), over_time); }
};

template <class E>
struct Blstm : WithCtc<Blstm<E>> {
  using Input = rt::Tensor<E, Batch, Time, Bands>;

  rt::SpecAugment<Bands> augment;
  Layer<Stacked, E> first;
  std::vector<Layer<Hidden, E>> more;
  rt::Linear<Hidden, Classes, E> output;
  double intermediate_ctc = 0;
  RAGTAG_MODULE(augment, first, more, output, intermediate_ctc);

  Encoded<E> encode(const Input& features) const {
    Encoded<E> encoded{first(rt::stack_frames<Stacked, Bands>(augment(features, over_time), over_time, 3))};
    for (std::size_t i = 0; i < more.size(); ++i) {
      if (i == (more.size() - 1) / 2) encoded.middle = encoded.last;
      encoded.last = more[i](encoded.last);
    }
    return encoded;
  }

  auto operator()(const Input& features) const { return output(encode(features).last); }

  void add_losses(const Input& features, const Transcripts& words, rt::Losses<E>& losses) const {
    add_ctc_losses(encode(features), output, intermediate_ctc, words, losses);
  }

  static Blstm make(const Settings& settings, rt::Seed seed) {
    Blstm model;
    model.augment = spec_augment_for(settings);
    model.more.resize(static_cast<std::size_t>(settings.layers - 1));
    model.first.dropout = rt::Dropout{settings.regularization.dropout};
    for (auto& layer : model.more) layer.dropout = rt::Dropout{settings.regularization.dropout};
    model.intermediate_ctc = settings.regularization.intermediate_ctc;
    return rt::make(std::move(model), seed, rt::Size<Hidden>{2 * settings.hidden},
                    rt::Size<Vocab>{settings.vocabulary.size()});
  }
};

}  // namespace speech
