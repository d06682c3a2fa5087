// An input or an output of a network, and its conversion from and to typed tensors.
#pragma once

#include "ragtag/netdict/graph/layout.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

// Tags for calling typed ops.
struct Frames : Ragged {};
struct Positions : Ragged {};
struct Inputs : Dim<> {};
struct Outputs : Dim<> {};

/// The rows of a value after a search.
struct BeamRows {
  List<Int> sources;
  List<double> ranking;  // the scores as the search compared them
};

template <class E>
struct Value {
  Layout layout{};
  Array<E> numbers{};  // labels, integers and truth values too
  std::optional<BeamRows> beam{};
  /// Once other axes are merged into the batch: how many of its rows each sequence has. Empty if they are mixed.
  std::optional<List<Int>> merged_rows{};

  /// The batch, the time, and the rest.
  Value in_standard_order() const {
    Value ordered = *this;
    ordered.layout = layout.pick(layout.standard_order());
    ordered.numbers = permute(numbers, layout.standard_order());
    return ordered;
  }
};

template <class E>
Array<E> numbers_from(const Array<Label>& labels) {
  return from_values<E>(labels.shape, std::span(labels.read(), static_cast<std::size_t>(labels.size())));
}

template <class E, class X>
Value<E> value_of(const X& x) {
  static_assert(sizeof(Verdict<Need<LabelElement<ElementOf<X>> || std::is_same_v<Core<ElementOf<X>>, E>,
                                    expected_element<E, but_got<ElementOf<X>>>>>) > 0);
  constexpr bool has_batch = X::Dims::template has<Batch>;
  const auto array = array_of(std::conditional_t<has_batch, BatchMajor<X>, PlainTensor<X>>(x));
  if constexpr (LabelElement<ElementOf<X>>)
    return {layout_of(array.shape, has_batch, array.classes), numbers_from<E>(array)};
  else return {layout_of(array.shape, has_batch, 0), array};
}

/// The tensor's dims stand for the batch, the time, and then the other axes in their order.
template <class Element, class... Ds, class E>
Tensor<Element, Ds...> tensor_of(const Value<E>& given, const std::string& name) {
  const auto [layout, numbers, beam, merged_rows] = given.in_standard_order();
  const List<bool> is_ragged{RaggedDim<Ds>...};
  const List<bool> is_batch{std::is_same_v<Ds, Batch>...};
  bool fits = layout.rank() == sizeof...(Ds);
  for (int axis = 0; fits && axis < layout.rank(); ++axis)
    fits = (is_ragged[axis] || !numbers.shape[axis].ragged()) && is_batch[axis] == (layout[axis].role == Role::batch);
  if (!fits)
    fail<ShapeError>("'", name, "' is ", layout.described(), ", which does not fit ",
                     type_name<Tensor<Element, Ds...>>);
  if constexpr (LabelElement<Element>) {
    if (layout.classes == 0) fail("'", name, "' has no labels, but the numbers ", layout.described());
    sized_axis<typename Element::Classes>(name, layout.classes);
    List<Int> labels;
    for (const double label : download<E>(numbers.storage, numbers.size()))
      labels.push_back(std::abs(label) < 0x1p31 ? static_cast<Int>(label) : -1);
    return typed<Tensor<Element, Ds...>>(name, from_labels(numbers.shape, labels, {"the classes", layout.classes}));
  } else {
    return typed<Tensor<Element, Ds...>>(name, numbers);
  }
}

}  // namespace RAGTAG_NAMESPACE::detail::net
