// Attention's mask and bias: tensors over some of the dims of the scores, which are [..., heads, queries, keys]. The
// kernels read them where they lie, so one that lacks a dim is never expanded.
#pragma once

#include "ragtag/kernels/attention/arguments.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct ScoreTerm {
  Array<E> array{};  // may be missing
  Axes places{};     // where its axes stand among those of the scores
};

template <class E>
struct ScoreTerms {
  ScoreTerm<E> mask{}, bias{};
};

/// Throws unless a term fits the scores. A cache's keys are ragged even if all sequences have as many.
inline void check_term(const char* op, const Shape& term, const Axes& places, const Shape& scores) {
  const auto as_ragged = [&](const Axis& axis) {
    return axis.ragged() ? axis : Axis{axis.name, 0, share(List<Int>(scores[0].size, axis.size))};
  };
  for (int axis = 0; axis < term.rank(); ++axis) {
    const Axis& wanted = scores[places[axis]];
    if (term[axis].ragged() == wanted.ragged()) check_same(op, term[axis], wanted);
    else check_same(op, as_ragged(term[axis]), as_ragged(wanted));
  }
}

/// For each index combination of the axes in front of the heads.
inline List<ScoreStrides> strides_of(const Shape& term, const Axes& places, const Shape& scores) {
  const int heads = scores.rank() - 3;
  List<ScoreStrides> all;
  for (Int sequence = 0; sequence < (heads > 0 ? scores[0].size : 1); ++sequence) {
    const Block block = block_of(term, heads > 0 ? places.find(0) : -1, sequence);
    const auto stride = [&](int axis) { return places.has(axis) ? block.strides[places.find(axis)] : 0; };
    for (Int line = 0; line < scores.product(1, heads, sequence); ++line) {
      Int start = block.start;
      Int rest = line;
      for (int axis = heads - 1; axis > 0; --axis) {
        start += rest % scores[axis].extent(sequence) * stride(axis);
        rest /= scores[axis].extent(sequence);
      }
      all.push_back({.start = start, .head = stride(heads), .query = stride(heads + 1), .key = stride(heads + 2)});
    }
  }
  return all;
}

/// The dims of attention's scores. `Front` lists those before the heads. The heads have no tag of their own: a term's
/// one other dim is theirs. If `Time` and `Keys` are one tag, it stands for the keys.
template <class Front, class Time, class Keys>
struct ScoreDims {
  using Named = Union<Front, Types<Time>, Types<Keys>>;

  template <class X>
  using Others = Without<DimsOf<X>, Named>;

  template <class E, class... Xs>
  using Check =
      All<SameElement<E, Core<ElementOf<Xs>>>...,
          Need<Others<Xs>::size <= 1 && RaggedDims<Others<Xs>>::size == 0,
               scores_have_no_dim<Last<Others<Xs>>, Listed<Named>>>...,
          Need<(0 + ... + int{MaskElement<ElementOf<Xs>>}) <= 1 && (0 + ... + int{!MaskElement<ElementOf<Xs>>}) <= 1,
               attend_takes_one_mask_and_one_bias<ElementOf<Xs>...>>>;

  template <class D>
  static constexpr int place() {
    if constexpr (Front::template has<D>) return axis_of<D, Front>;
    else return Front::size + (std::is_same_v<D, Keys> ? 2 : std::is_same_v<D, Time> ? 1 : 0);
  }

  template <class E, class... Xs>
  static ScoreTerms<E> terms(const Xs&... xs) {
    ScoreTerms<E> all;
    [[maybe_unused]] const auto add = [&]<class Element, class... Ds>(const Tensor<Element, Ds...>& x) {
      ScoreTerm<E>& term = MaskElement<Element> ? all.mask : all.bias;
      term = ScoreTerm<E>{.array = array_of(x), .places = Axes{place<Ds>()...}};
    };
    (add(xs), ...);
    return all;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
