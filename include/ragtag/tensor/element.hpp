// What a tensor's first template argument stands for: a scalar type, a backend, or labels.
#pragma once

#include <iterator>
#include <limits>

#include "ragtag/dims/rule.hpp"
#include "ragtag/tensor/array.hpp"

namespace RAGTAG_NAMESPACE::detail {

using Label = std::int32_t;

template <class E>
struct ElementTraits {
  using Core = E;
  using ClassDims = Types<>;
};
template <class D>
struct ElementTraits<Index<D>> {
  using Core = Label;
  using ClassDims = Types<D>;
};

template <class E>
struct ElementTraits<Mask<E>> : ElementTraits<E> {};

/// The element type of the untyped core, in which all labels are alike.
template <class E>
using Core = typename ElementTraits<E>::Core;

template <class E>
concept LabelElement = ElementTraits<E>::ClassDims::size == 1;

template <class E>
concept MaskElement = !LabelElement<E> && !std::is_same_v<E, Core<E>>;

/// Real numbers, on any backend.
template <class E>
using Numbers = Need<std::is_same_v<E, Core<E>> && !std::is_integral_v<E>, expected_numbers<but_got<E>>>;

/// Real numbers, or integers, which live on the host.
template <class E>
using Arithmetic = Need<std::is_same_v<E, Core<E>>, expected_numbers<but_got<E>>>;

template <class E>
using Labelling = Need<LabelElement<E>, expected_labels<but_got<E>>>;

/// Labels over Batch and one more dim: a transcript for each sequence.
template <class X>
using LabelSequences =
    All<Labelling<typename X::Element>, HasDims<typename X::Dims, Batch>,
        Need<X::rank == 2, expected_dims<dims<Batch, one_more_dim>, typename X::Dims::template Into<but_got>>>>;

template <class Range>
using ItemOf = std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>;

template <class Range>
concept ValueRange = std::is_arithmetic_v<ItemOf<Range>> && requires(const Range& range) { std::size(range); };

/// Whether `count` values are too many for a ragged shape, and as many as its sequences would have with padding.
inline bool could_be_padded(const Shape& shape, Int count) {
  if (!shape.ragged() || count <= shape.size()) return false;
  Int room = count;
  for (const Axis& axis : shape.axes()) {
    if (axis.ragged()) continue;
    if (axis.size == 0 || room % axis.size != 0) return false;
    room /= axis.size;
  }
  for (const Axis& axis : shape.axes()) {
    if (axis.ragged()) room /= larger(axis.longest(), 1);
  }
  return room > 0;
}

/// The end of a message about values that do not fit their lengths.
inline const char* padding_advice(bool looks_padded) {
  return looks_padded ? "; if they are padded, give that axis a dim that is not ragged, and call rt::from_padded" : "";
}

[[noreturn]] RAGTAG_COLD inline void fail_count(const Shape& shape, Int count) {
  fail<ShapeError>("a tensor ", describe(shape), " holds ", shape.size(), " values, but ", count, " were given",
                   padding_advice(could_be_padded(shape, count)));
}

inline void check_count(const Shape& shape, Int count) {
  if (count != shape.size()) fail_count(shape, count);
}

/// An array of the given values, converted to its scalar type.
template <class E, class Range>
Array<E> from_values(const Shape& shape, const Range& values) {
  check_count(shape, static_cast<Int>(std::size(values)));
  using T = Scalar<E>;
  Array<T> host(shape);
  T* out = host.write();
  for (const auto value : values) *out++ = static_cast<T>(value);
  if constexpr (HostElement<E>) return host;
  else return {shape, upload<E>(host.read(), shape.size())};
}

template <class To, class From>
struct ConvertValue {
  In<From> from;
  Out<To> to;

  RAGTAG_FORMULA void operator()(Int i) const {
    const Scalar<From> value = from[i];
    to[i] = static_cast<Scalar<To>>(value);
  }
};

/// The same values in another precision or on another backend. Within one device, they stay there. Not recorded.
template <class To, class From>
Array<To> convert_values(const Array<From>& x) {
  if constexpr (std::is_same_v<To, From>) {
    return x.detached();
  } else if constexpr (!HostElement<To> && std::is_same_v<To, WithScalar<From, Scalar<To>>>) {
    Array<To> y(x.shape);
    for_each_index(Backend<To>{}, x.size(), x.size(), ConvertValue<To, From>{x.read(), y.write()});
    return y;
  } else {
    return from_values<To>(x.shape, download<From>(x.storage, x.size()));
  }
}

template <class T>
void check_truth_value(T value) {
  if (value != 0 && value != 1) fail("a mask holds only 0 and 1, but got ", static_cast<double>(value));
}

template <class Range>
void check_truth_values(const Range& values) {
  for (const auto value : values) check_truth_value(value);
}

/// The classes of labels that index this axis.
inline Axis label_classes(const Axis& indexed) {
  Axis classes{indexed.name, indexed.longest()};  // of a ragged dim, `gather` checks each sequence's own
  if (classes.size > std::numeric_limits<Label>::max())
    fail<ShapeError>(classes.name, " has too many classes for labels: ", classes.size);
  return classes;
}

template <class T>
void check_label(T label, Int position, const Axis& classes) {
  // A negative label becomes a huge one.
  if (static_cast<std::uint64_t>(+label) >= static_cast<std::uint64_t>(classes.size)) {
    fail<ShapeError>("label ", +label, " at position ", position, " is outside ", classes.name, ", which has ",
                     classes.size, " classes");
  }
}

template <class Range>
Array<Label> from_labels(const Shape& shape, const Range& labels, const Axis& indexed) {
  const Axis classes = label_classes(indexed);
  check_count(shape, static_cast<Int>(std::size(labels)));  // first, since padding is often no label
  Int position = 0;
  for (const auto label : labels) check_label(label, position++, classes);
  Array<Label> array = from_values<Label>(shape, labels);
  array.classes = classes.size;
  return array;
}

/// The check that a `T` can become an `E`.
template <class E, class T>
using TakesValues = Need<!LabelElement<E> || std::is_integral_v<T>, expected_labels<but_got<T>>>;

/// Checks the values of a new tensor one after the other, if they are to be labels or a mask.
template <class E>
class ValueCheck {
 public:
  template <class Given>
  explicit ValueCheck([[maybe_unused]] const Given& extents) {
    if constexpr (LabelElement<E>) classes_ = label_classes(extents.template axis<typename E::Classes>());
  }

  template <class T>
  void next([[maybe_unused]] T value) {
    if constexpr (LabelElement<E>) check_label(value, position_++, classes_);
    else if constexpr (MaskElement<E>) check_truth_value(value);
  }

  Int classes() const { return classes_.size; }

 private:
  Axis classes_;
  Int position_ = 0;
};

/// An array of the values that `produce(put)` hands to `put`, which must be as many as the shape holds.
template <class E, class Produce>
Array<Core<E>> from_produced(const Shape& shape, ValueCheck<E> check, const Produce& produce) {
  using T = Scalar<Core<E>>;
  Array<T> host(shape);
  host.classes = check.classes();
  T* out = host.write();
  produce([&](auto value) {
    check.next(value);
    *out++ = static_cast<T>(value);
  });
  if constexpr (HostElement<Core<E>>) return host;
  else return {shape, upload<Core<E>>(host.read(), shape.size())};
}

}  // namespace RAGTAG_NAMESPACE::detail
