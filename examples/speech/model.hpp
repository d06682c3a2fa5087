// The two recognisers. Each turns log-mel frames into logits for CTC.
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
struct Stacked : rt::Dim<3 * Mel::extent> {};
struct Hidden : rt::Dim<> {};
struct Inner : rt::Dim<> {};
struct Heads : rt::Dim<4> {};
struct Vocab : rt::Dim<> {};

template <class In, class E>
struct Layer {
  rt::Dropout dropout{0.2};
  rt::BiLstm<In, Hidden, E> lstm;
  RAGTAG_MODULE(dropout, lstm);

  auto operator()(const rt::Tensor<E, Batch, Time, In>& x) const { return lstm(dropout(x), rt::over<Time>); }
};

inline constexpr rt::SpecAugmentOptions augmentation{.max_frames = 10, .max_share = 0.1, .max_bands = 6};

template <class E>
struct Blstm {
  rt::SpecAugment<Mel> augment{augmentation};
  Layer<Stacked, E> first;
  std::vector<Layer<Hidden, E>> more;
  rt::Linear<Hidden, rt::WithBlank<Vocab>, E> output;
  RAGTAG_MODULE(augment, first, more, output);

  auto operator()(const rt::Tensor<E, Batch, Time, Mel>& features) const {
    auto x = first(rt::stack_frames<Stacked, Mel>(augment(features, rt::over<Time>), rt::over<Time>, 3));
    for (const auto& layer : more) x = layer(x);
    return output(x);
  }

  static Blstm make(const Settings& settings, rt::Seed seed) {
    Blstm model;
    model.more.resize(static_cast<std::size_t>(settings.layers - 1));
    return rt::make(std::move(model), seed, rt::Size<Hidden>{2 * settings.hidden},
                    rt::Size<Vocab>{settings.vocabulary.size()});
  }
};

template <class E>
struct Conformer {
  using Block = rt::ConformerLayer<Hidden, Heads, Inner, E>;

  rt::SpecAugment<Mel> augment{augmentation};
  rt::ConvSubsampling<Mel, Hidden, E> subsample;
  rt::Repeat<Block> blocks;
  rt::Linear<Hidden, rt::WithBlank<Vocab>, E> output;
  RAGTAG_MODULE(augment, subsample, blocks, output);

  auto operator()(const rt::Tensor<E, Batch, Time, Mel>& features) const {
    constexpr auto time = rt::over<Time>;
    return output(blocks(subsample(augment(features, time), time), time));
  }

  static Conformer make(const Settings& settings, rt::Seed seed) {
    Conformer model;
    model.blocks = rt::repeat(settings.layers, Block{{.kernel = 15}});
    return rt::make(std::move(model), seed, rt::Size<Hidden>{settings.hidden}, rt::Size<Inner>{4 * settings.hidden},
                    rt::Size<Vocab>{settings.vocabulary.size()});
  }
};

}  // namespace speech
