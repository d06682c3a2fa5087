// The dims that the pretrained models share, and batches over them.
#pragma once

#include <span>
#include <vector>

#include "ragtag/ragtag.hpp"

namespace RAGTAG_NAMESPACE::models {

/// The samples or frames of a recording.
struct Time : Ragged {};
/// The tokens of a text.
struct Words : Ragged {};
/// The vocabulary.
struct Tokens : Dim<> {};
/// The features that pass from layer to layer.
struct Width : Dim<> {};
/// The features inside a feed-forward layer.
struct Inner : Dim<> {};
/// The rows of a table of learned positions in a text.
struct TextPositions : Dim<> {};

/// A recording, or a piece of one.
using Samples = std::span<const float>;
/// A batch of recordings.
using Signals = Tensor<float, Batch, Time>;
/// A batch of texts.
using Text = Tensor<Index<Tokens>, Batch, Words>;

/// Copies recordings into a batch.
inline Signals signals_of(std::span<const Samples> pieces) {
  std::vector<float> all;
  std::vector<std::size_t> lengths;
  for (const Samples& piece : pieces) {
    all.insert(all.end(), piece.begin(), piece.end());
    lengths.push_back(piece.size());
  }
  return Signals{std::move(all), Lengths<Time>{lengths}};
}

/// Copies lists of ids into a batch. The size is a model's `vocabulary()`.
inline Text text_of(const std::vector<std::vector<int>>& texts, Size<Tokens> vocabulary) {
  std::vector<int> all;
  std::vector<std::size_t> lengths;
  for (const std::vector<int>& ids : texts) {
    all.insert(all.end(), ids.begin(), ids.end());
    lengths.push_back(ids.size());
  }
  return Text{all, Lengths<Words>{lengths}, vocabulary};
}

/// The learned vector of each position along `D`. Positions count from 0, or from each sequence's entry in `first`.
template <class D, class Rows, class E>
Tensor<E, Batch, D, Width> at_positions(const Embedding<Rows, Width, E>& table, const Lengths<D>& lengths,
                                        const std::vector<std::int64_t>& first = {}) {
  const Size<Rows> count{size<Rows>(table.weight)};
  std::vector<std::int64_t> positions;
  for (std::size_t sequence = 0; const std::int64_t length : lengths) {
    const std::int64_t start = first.empty() ? 0 : first.at(sequence);
    if (start + length > count.value)
      throw ShapeError("sequence " + std::to_string(sequence) + " needs " + std::to_string(start + length) +
                       " positions, but the model has " + std::to_string(count.value));
    for (std::int64_t i = 0; i < length; ++i) positions.push_back(start + i);
    ++sequence;
  }
  return table(Tensor<Index<Rows>, Batch, D>{positions, lengths, count});
}

}  // namespace RAGTAG_NAMESPACE::models
