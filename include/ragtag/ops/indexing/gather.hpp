// Picking entries by position or by value. Positions are labels, and so live on the host.
#pragma once

#include <algorithm>
#include <tuple>

#include "ragtag/ops/indexing/sparse_map.hpp"

namespace RAGTAG_NAMESPACE {

/// The result of `rt::top_k`.
template <class Values, class Labels>
struct TopK {
  Values values;   ///< largest first
  Labels indices;  ///< their positions, as labels of the dim that they came from
};

namespace detail {

/// A row for each label: the entry that it names in `dense`, whose axes are the labels' first `shared` and then the
/// classes.
inline CsrMatrix rows_of_labels(std::string_view op, const Array<Label>& labels, const Shape& dense, int shared) {
  for (int axis = 0; axis < shared; ++axis) check_same(op, dense[axis], labels.shape[axis]);
  const List<Int> lines = labels.shape.row_starts(shared, labels.shape.rank());
  const List<Int> entries = dense.row_starts(shared, shared + 1);
  CsrMatrix map;
  for (Int line = 0; line + 1 < lines.size(); ++line) {
    for (Int i = lines[line]; i < lines[line + 1]; ++i) {
      const Int label = labels.read()[i];
      const Int count = entries[line + 1] - entries[line];
      if (label >= count)
        fail<ShapeError>(op, ": label ", label, " is outside ", dense[shared].name, ", which has ", count,
                         " entries there");
      map.terms.push_back({entries[line] + label, 1});
      map.end_row();
    }
  }
  return map;
}

template <class X, class Labels>
struct GatherRules {
  using D = First<typename ElementTraits<ElementOf<Labels>>::ClassDims>;
  using Common = Without<Shared<DimsOf<Labels>, DimsOf<X>>, Types<D>>;
  using Picks = Join<Common, Without<DimsOf<Labels>, Common>>;
  using Rest = Without<DimsOf<X>, Join<Common, Types<D>>>;
  using Source = Join<Common, Types<D>, Rest>;
  using Type = Gives<ElementOf<X>, Join<Picks, Rest>, Labelling<ElementOf<Labels>>, HasDims<DimsOf<X>, D>,
                     CanMoveLast<D, DimsOf<X>>, ValidLayout<Picks>, ValidLayout<Source>>;
};

/// The labels' last dim is the one that is summed away.
template <class X, class Labels>
struct ScatterRules {
  using D = First<typename ElementTraits<ElementOf<Labels>>::ClassDims>;
  using Rest = Without<DimsOf<X>, DimsOf<Labels>>;
  using Type = Gives<ElementOf<X>, Join<Without<DimsOf<Labels>, Types<Last<DimsOf<Labels>>>>, Types<D>, Rest>,
                     Numbers<ElementOf<X>>, Labelling<ElementOf<Labels>>, NotRagged<D>,
                     HasDims<DimsOf<X>, Last<DimsOf<Labels>>>, typename HasAll<DimsOf<X>, DimsOf<Labels>>::Type>;
};

/// The positions of the `k` largest entries along the last axis, largest first. NaN is larger than any number.
template <class E>
Array<Label> largest_positions(const Array<E>& x, Int k) {
  check_not_negative("top_k", "k", k);
  const List<Int> starts = x.shape.row_starts(x.shape.rank() - 1, x.shape.rank());
  for (Int row = 0; row + 1 < starts.size(); ++row) {
    const Int length = starts[row + 1] - starts[row];
    if (k > length)
      fail<ShapeError>("top_k: k is ", k, ", but ", x.shape.back().name, " has only ", length, " entries");
  }
  Array<Label> best(x.shape.with_back({{}, k}));
  best.classes = x.shape.back().longest();
  Label* const out = best.write();
  using Entry = Chosen<Scalar<E>>;
  List<Entry> chosen;  // a device picks each row's k, and leaves only their order to the host
  if constexpr (!HostElement<E>) chosen = select_largest(rows_of<E>(x.shape), x.read(), k, -1);
  parallel_ranges(k == 0 ? 0 : best.size() / k, HostElement<E> ? x.size() : best.size(), [&](Int begin, Int end) {
    List<Entry> entries;
    for (Int row = begin; row < end; ++row) {
      entries.clear();
      if constexpr (HostElement<E>) {
        const E* const values = x.read() + starts[row];
        for (Label i = 0; i < starts[row + 1] - starts[row]; ++i) entries.push_back({values[i], i});
      } else {
        entries.append(&chosen[row * k], &chosen[row * k] + k);
      }
      const auto key = [](const Entry& each) {
        return std::tuple(std::isnan(each.value), std::isnan(each.value) ? 0 : each.value, -each.column);
      };
      std::partial_sort(entries.begin(), entries.begin() + k, entries.end(),
                        [&](const Entry& a, const Entry& b) { return key(a) > key(b); });
      for (Int i = 0; i < k; ++i) out[row * k + i] = entries[i].column;
    }
  });
  return best;
}

template <class K, class D, class X, class Dims = Join<Without<DimsOf<X>, Types<D>>, Types<K>>>
using TopKRule = DimRule<TopK<TensorOf<ElementOf<X>, Dims>, TensorOf<Index<D>, Dims>>, Numbers<ElementOf<X>>,
                         HasDims<DimsOf<X>, D>, CanMoveLast<D, DimsOf<X>>, NotRagged<K>, ValidLayout<Dims>>;

/// Keeps the entries of `axis` where `keep` is not 0. `keep` is over that axis, or over the batch and that axis.
template <class E, class T>
Array<E> compress_along(const Array<E>& x, int axis, const Shape& mask, const List<T>& keep) {
  check_same("mask_select", x.shape[axis], mask.back());
  const bool by_sequence = mask.rank() == 2;
  if (by_sequence) check_same("mask_select", x.shape[0], mask[0]);
  const List<Int> starts = mask.row_starts(mask.rank() - 1, mask.rank());
  List<List<Int>> kept(starts.size() - 1);
  List<Int> lengths;
  for (Int line = 0; line < kept.size(); ++line) {
    for (Int i = starts[line]; i < starts[line + 1]; ++i) {
      if (keep[i] != 0) kept[line].push_back(i - starts[line]);
    }
    lengths.push_back(kept[line].size());
  }
  const Axis result = by_sequence ? Axis{{}, 0, share(lengths)} : Axis{{}, lengths[0]};
  return sparse_map_along(x, axis, result, [&](const OutputEntry& entry) {
    entry.take(kept[by_sequence ? entry.sequence : 0][entry.position]);
  });
}

template <class Out, class X, class M, class D = Last<DimsOf<M>>>
using MaskSelectRule = DimRule<
    TensorOf<ElementOf<X>, typename DimsOf<X>::template Replace<D, Out>>,
    Need<MaskElement<ElementOf<M>>, expected_mask<but_got<ElementOf<M>>>>, ResizeRule<X, To<D, Out>>,
    std::conditional_t<M::rank == 1, Fine<>,
                       All<SameDims<Types<Batch, D>, DimsOf<M>>, Need<RaggedDim<Out>, dim_must_be_ragged<Out>>>>>;

}  // namespace detail

/// The entries of `x` that the labels name. Dims that both have are matched; the result has the labels' dims
/// (the shared ones first), then the rest of `x`'s.
template <AnyTensor X, AnyTensor Labels>
typename detail::GatherRules<X, Labels>::Type::Result gather(const X& x, const Labels& labels) {
  using Rules = detail::GatherRules<X, Labels>;
  const TensorOf<ElementOf<X>, typename Rules::Source>& ordered = x;
  const TensorOf<ElementOf<Labels>, typename Rules::Picks>& picks = labels;
  const auto& from = detail::array_of(ordered);
  const detail::Shape& picked = detail::array_of(picks).shape;
  constexpr int shared = Rules::Common::size;
  auto map = detail::rows_of_labels("gather", detail::array_of(picks), from.shape, shared);
  return detail::ResultOf<typename Rules::Type>(detail::sparse_map(
      std::move(map), from, shared + 1, from.shape.spliced(0, shared + 1, picked.axes()), picked.rank()));
}
template <AnyTensor X, AnyTensor Labels>
typename detail::GatherRules<X, Labels>::Type::Error gather(const X&, const Labels&);

/// The reverse of `gather`: adds up the entries along the labels' last dim that have the same label.
template <AnyTensor X, AnyTensor Labels>
typename detail::ScatterRules<X, Labels>::Type::Result scatter_add(const X& x, const Labels& labels) {
  using Rules = detail::ScatterRules<X, Labels>;
  const TensorOf<ElementOf<X>, detail::Join<DimsOf<Labels>, typename Rules::Rest>>& ordered = x;
  const auto& from = detail::array_of(ordered);
  const auto& picks = detail::array_of(labels);
  constexpr int rank = Labels::rank;
  detail::check_same("scatter_add", picks.shape, from.shape);
  const detail::Shape shape = from.shape.with(rank - 1, {detail::type_name<typename Rules::D>, picks.classes});
  auto map = detail::rows_of_labels("scatter_add", picks, shape, rank - 1).transposed(shape.rows(rank));
  return detail::ResultOf<typename Rules::Type>(detail::sparse_map(std::move(map), from, rank, shape, rank));
}
template <AnyTensor X, AnyTensor Labels>
typename detail::ScatterRules<X, Labels>::Type::Error scatter_add(const X&, const Labels&);

/// `auto [values, indices] = rt::top_k<K, D>(x)`: the `k` largest along `D`, largest first, as the new last dim `K`.
template <class K, class D, AnyTensor X>
typename detail::TopKRule<K, D, X>::Result top_k(const X& x, std::int64_t k = K::extent) {
  using Result = detail::ResultOf<detail::TopKRule<K, D, X>>;
  detail::check_size_given<K>("top_k", k);
  auto indices = detail::typed<decltype(Result::indices)>(
      "top_k", detail::largest_positions(detail::array_of(detail::moved_last<D>(x)), k));
  return {gather(x, indices), indices};
}
template <class K, class D, AnyTensor X>
typename detail::TopKRule<K, D, X>::Error top_k(const X&, std::int64_t = 0);

/// The entries where the mask is true, along the mask's last dim, which becomes `Out`. The mask has that dim
/// alone, or Batch and that dim; then `Out` is ragged.
template <class Out, AnyTensor X, AnyTensor M>
typename detail::MaskSelectRule<Out, X, M>::Result mask_select(const X& x, const M& mask) {
  const auto& flags = detail::array_of(mask);
  const auto keep = detail::download<detail::Core<ElementOf<M>>>(flags.storage, flags.size());
  return detail::resized<To<detail::Last<DimsOf<M>>, Out>>("mask_select", x, [&](const auto& array, int axis) {
    return detail::compress_along(array, axis, flags.shape, keep);
  });
}
template <class Out, AnyTensor X, AnyTensor M>
typename detail::MaskSelectRule<Out, X, M>::Error mask_select(const X&, const M&);

/// Label sequences without any `symbol`. The dims stay, and the lengths shrink.
template <class V, RaggedDim Words>
Tensor<Index<V>, Batch, Words> remove_label(const Tensor<Index<V>, Batch, Words>& labels, std::int64_t symbol) {
  const auto& array = detail::array_of(labels);
  if (symbol < 0 || symbol >= array.classes)
    detail::fail<ShapeError>("remove_label: label ", symbol, " is outside ", detail::type_name<V>, ", which has ",
                             array.classes, " classes");
  detail::List<int> keep;
  for (const auto label : labels.values()) keep.push_back(label != symbol ? 1 : 0);
  return detail::typed<Tensor<Index<V>, Batch, Words>>("remove_label",
                                                       detail::compress_along(array, 1, array.shape, keep));
}

}  // namespace RAGTAG_NAMESPACE
