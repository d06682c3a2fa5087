// When each of Whisper's tokens was spoken. Some heads of its attention to the audio follow the speech, and dynamic
// time warping finds the path through their weights that never goes back.
#pragma once

#include "ragtag/models/whisper.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct AllHeads : Dim<> {};
struct InHead : Dim<> {};
struct Listeners : Dim<> {};
struct Heard : Dim<> {};

/// Adds the median over seven frames around each of a matrix [tokens, frames], whose ends are mirrored.
inline void add_medians(std::span<const float> weights, Int frames, List<float>& total) {
  for (Int i = 0; i < total.size(); ++i) {
    const Int frame = i % frames;
    std::array<float, 7> around{};
    for (Int other = frame - 3; float& value : around) {
      const Int mirrored = frames <= 3 ? frame : frames - 1 - std::abs(frames - 1 - std::abs(other));
      value = weights.data()[i - frame + mirrored];
      ++other;
    }
    std::ranges::nth_element(around, around.begin() + 3);
    total[i] += around[3];
  }
}

/// The first frame of each token on the path with the greatest sum of a matrix [tokens, frames]. Each step goes to the
/// next token, the next frame, or both.
inline List<Int> warped_starts(const List<float>& weights, Int frames) {
  const Int tokens = weights.size() / frames;
  List<double> sums((tokens + 1) * (frames + 1), -HUGE_VAL);
  const auto sum = [&](Int token, Int frame) -> double& { return sums[(token + 1) * (frames + 1) + frame + 1]; };
  sum(-1, -1) = 0;
  for (Int token = 0; token < tokens; ++token) {
    for (Int frame = 0; frame < frames; ++frame)
      sum(token, frame) = weights[token * frames + frame] +
                          std::max({sum(token - 1, frame - 1), sum(token - 1, frame), sum(token, frame - 1)});
  }
  List<Int> starts(tokens);
  for (Int token = tokens - 1, frame = frames - 1; token >= 0 && frame >= 0;) {
    starts[token] = frame;
    const double both = sum(token - 1, frame - 1);
    const double up = sum(token - 1, frame);
    const double left = sum(token, frame - 1);
    if (std::max(both, up) > left) --token;
    if (both >= up || left >= up) --frame;
  }
  return starts;
}

struct TokenTimes {
  List<double> starts;  // in seconds: of each token of the text, and of its end
  List<double> probabilities;
};

/// `audio` is the encoder's result for one piece of so many samples. `heads` are pairs of a layer and a head. Only the
/// tokens below `end` are text.
template <class E>
TokenTimes time_tokens(const models::whisper::Model<E>& model,
                       const Tensor<E, Batch, models::Time, models::Width>& audio, Int samples,
                       const std::vector<int>& prompt, const std::vector<int>& text,
                       const std::vector<std::pair<int, int>>& heads, int end) {
  using namespace models;
  const auto& decoder = model.decoder;
  std::vector<int> tokens = prompt;
  tokens.insert(tokens.end(), text.begin(), text.end());
  auto state = decoder.start(audio);
  std::vector<Tensor<E, Batch, Words, models::Width>> queries;
  const Slice from_prompt{.start = std::ssize(prompt) - 1};  // each row predicts the token after its own
  const auto features =
      slice<Words>(decoder.features(text_of({tokens}, model.vocabulary()), state, &queries), from_prompt);

  TokenTimes times;
  const auto logits = to<float>(decoder.embed_tokens.logits(decoder.layer_norm(features)));
  for (const float* row = logits.values().data(); const int token : text) {
    const Tensor<float, Heard> of_text{std::span(row, static_cast<std::size_t>(end)), Size<Heard>{end}};
    times.probabilities.push_back(token < end ? std::exp(row[token] - item(logsumexp<Heard>(of_text))) : 1);
    row += model.vocabulary().value;
  }

  const Int frames = std::clamp(samples / whisper::samples_per_position, Int{1}, lengths<Time>(audio)[0]);
  List<float> total((std::ssize(text) + 1) * frames);
  for (std::size_t layer = 0; layer < queries.size(); ++layer) {
    const auto is_here = [&](const auto& head) { return std::cmp_equal(head.first, layer); };
    if (std::ranges::none_of(heads, is_here)) continue;
    const auto& attention = decoder.layers[layer].encoder_attn;
    const auto by_head = [&]<class Rows>(const auto& x, Size<Rows> rows) {
      const Size<InHead> in_head{size<models::Width>(x) / attention.heads};
      return Tensor<float, Rows, AllHeads, InHead>{to<float>(x).values(), rows, Size<AllHeads>{attention.heads},
                                                   in_head};
    };
    const auto asked = by_head(slice<Words>(queries[layer], from_prompt), Size<Listeners>{std::ssize(text) + 1});
    const auto keys = by_head(attention.k_proj(audio), Size<Heard>{lengths<Time>(audio)[0]});
    for (const auto& head : heads) {
      if (!is_here(head)) continue;
      const auto own = [&](const auto& x) {
        return sum<AllHeads>(slice<AllHeads>(x, {.start = head.second, .end = head.second + 1}));
      };
      const auto scores = dot<InHead>(own(asked), own(keys)) / std::sqrt(static_cast<double>(size<InHead>(keys)));
      const auto weights = slice<Heard>(softmax<Heard>(scores), {.end = frames});
      const auto centred = weights - mean<Listeners>(weights);
      const Tensor<float, Listeners, Heard> standard = centred / sqrt(mean<Listeners>(square(centred)) + 1e-30);
      add_medians(standard.values(), frames, total);
    }
  }
  for (const Int frame : warped_starts(total, frames))
    times.starts.push_back(static_cast<double>(frame * whisper::samples_per_position) / whisper::sample_rate);
  return times;
}

}  // namespace RAGTAG_NAMESPACE::detail
