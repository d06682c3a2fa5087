// `Tensor<E, Dims...>`: a thin, typed shell around an untyped array.
#pragma once

#include <initializer_list>
#include <span>

#include "ragtag/dims/extents.hpp"
#include "ragtag/tensor/external.hpp"
#include "ragtag/tensor/layout.hpp"
#include "ragtag/tensor/value_span.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The library's way through a tensor's shell.
struct Access {
  template <class X>
  static auto& array(X& x) {
    return x.array_;
  }
};

[[noreturn]] inline void fail_without_values() {
  fail(
      "a tensor has no values: it was never assigned, was moved from, or is a parameter of a model that "
      "has not been through rt::make");
}

template <class X>
const auto& array_of(const X& x) {
  if (!Access::array(x)) fail_without_values();
  return Access::array(x);
}

inline void check_editable(const char* op, const RawArray& array) {
  if (array.trace.on_live_tape())
    fail(op, ": the tensor is on a live tape, which would miss the change; edit rt::detach(x) instead");
}

/// Whether the extents settle each of `Needed`, and concern only `Allowed`.
template <class Given, class Needed, class Allowed>
struct GivenCheck;
template <class Given, class... Needed, class... Allowed>
struct GivenCheck<Given, Types<Needed...>, Types<Allowed...>> {
  using Type = All<typename Given::template Knows<Needed>..., typename Given::template AllUsedBy<Allowed...>>;
};

template <class E, class Dims>
using WithClasses = Join<Dims, typename ElementTraits<E>::ClassDims>;

/// Whether the given extents settle every dim of a tensor, and concern no other.
template <class E, class Dims, class Given>
using ExtentsCheck = GivenCheck<Given, WithClasses<E, Dims>, WithClasses<E, Dims>>;

}  // namespace detail

/// Values over named dims. `E` is float, double, a device's element type, or `Index<D>` for labels.
/// A tensor is a value: copies share their storage until one of them is edited.
template <class E, class... Ds>
class Tensor {
  using Array = detail::Array<detail::Core<E>>;
  using Literal = std::conditional_t<std::is_integral_v<detail::Core<E>>, std::int64_t, double>;
  static_assert(sizeof(Verdict<detail::ValidLayout<Types<Ds...>>>) > 0);
  static_assert(sizeof...(Ds) <= detail::max_rank, "a tensor has at most 8 dims");

 public:
  using Element = E;                                   ///< the first template argument
  using Dims = Types<Ds...>;                           ///< the dims, in order
  using value_type = detail::Scalar<detail::Core<E>>;  ///< the type of one value in memory
  static constexpr int rank = sizeof...(Ds);           ///< the number of dims

  /// A tensor without values, to be assigned later.
  Tensor() = default;

  /// From packed row-major values, with a `Size` for each run-time dim and `Lengths` for each ragged one.
  template <detail::ValueRange Range, detail::Extent... Given>
  explicit Tensor(const Range& values, const Given&... given) : array_(build(values, given...)) {
    static_assert(sizeof(Verdict<Settled<Given...>>) > 0);
  }

  /// Takes over the memory of a `std::vector<value_type>` that is moved in, without a copy. So it does for a row-major
  /// xtensor container, and for a Thrust vector on `E`'s device. If a check throws, the container keeps its values.
  template <detail::Adoptable<E> Container, detail::Extent... Given>
  explicit Tensor(Container&& values, const Given&... given) : array_(adopt(values, given...)) {
    static_assert(sizeof(Verdict<Settled<Given...>>) > 0);
  }

  /// Copies a Thrust vector on `E`'s device.
  template <detail::DeviceContainer Vector, detail::Extent... Given>
  explicit Tensor(const Vector& values, const Given&... given) {
    using Check = detail::All<SameElement<E, detail::ContainerElement<Vector>>, Settled<Given...>>;
    static_assert(sizeof(Verdict<Check>) > 0);
    if constexpr (!detail::Broken<Check>) *this = Tensor(Vector(values), given...);
  }

  /// From a list in braces: `Tensor<float, Batch, Time>{{1, 2, 3}, rt::Lengths<Time>{2, 1}}`.
  template <detail::Extent... Given>
  Tensor(std::initializer_list<Literal> values, const Given&... given) : array_(build(values, given...)) {
    static_assert(sizeof(Verdict<Settled<Given...>>) > 0);
  }

  /// From a list in braces, if all sizes are fixed.
  Tensor(std::initializer_list<Literal> values) : array_(build(values)) {
    static_assert(sizeof(Verdict<Settled<>>) > 0);
  }

  /// The same dims in another order convert implicitly.
  template <class... Others>
    requires(detail::same_set<Dims, Types<Others...>> && !std::is_same_v<Dims, Types<Others...>>)
  Tensor(const Tensor<E, Others...>& other)
      : array_(detail::permute(detail::array_of(other), detail::axes_of<Dims, Types<Others...>>)) {}

  /// Other dims do not convert, nor do other element types: use rt::rename or rt::to.
  template <class OtherElement, class... Others>
    requires(!std::is_same_v<E, OtherElement> || !detail::same_set<Dims, Types<Others...>>)
  Tensor(const Tensor<OtherElement, Others...>&) = delete;

  /// Shares the values, and the place on the tape.
  Tensor(const Tensor& other) : array_(detail::snapshot(other.array_)) {}
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor& other) { return this == &other ? *this : *this = Tensor(other); }
  Tensor& operator=(Tensor&&) noexcept = default;
  ~Tensor() = default;

  explicit Tensor(Array array) : array_(std::move(array)) {}

  /// False if it was never assigned, or was moved from.
  bool has_values() const { return static_cast<bool>(array_); }

  /// All values, packed: a span that keeps them alive.
  detail::ValueSpan<value_type> values() const
    requires detail::HostElement<detail::Core<E>>
  {
    const Array& array = detail::array_of(*this);
    return {{array.read(), static_cast<std::size_t>(array.size())}, array.storage};
  }

  /// The values of one sequence.
  detail::ValueSpan<value_type> values(std::integral auto sequence) const
    requires(detail::HostElement<detail::Core<E>> && std::is_same_v<detail::First<Dims>, Batch>)
  {
    const detail::Shape& shape = detail::array_of(*this).shape;
    const auto i = static_cast<detail::Int>(sequence);
    if (i < 0 || i >= shape[0].size)
      detail::fail<ShapeError>("there is no sequence ", i, " in a batch of ", shape[0].size);
    return {{array_.read() + shape.start(i), array_.read() + shape.start(i + 1)}, array_.storage};
  }

  /// All values, to write. The span lasts until this tensor is assigned, moved from or destroyed.
  std::span<value_type> edit() &
    requires detail::HostElement<E>
  {
    detail::check_editable("edit", detail::array_of(*this));
    const std::span<value_type> all{array_.edit(), static_cast<std::size_t>(array_.size())};
    array_.storage.lend(all.size_bytes());
    return all;
  }
  void edit() && = delete;  // the span would outlive the values

 private:
  friend detail::Access;

  template <class... Given>
  using Settled = typename detail::ExtentsCheck<E, Dims, detail::Extents<Given...>>::Type;

  template <class Range, class... Given>
  static Array build(const Range& values, const Given&... given) {
    if constexpr (detail::Broken<Settled<Given...>> || detail::Broken<detail::ValidLayout<Dims>>) {
      return {};
    } else {
      const detail::Extents<Given...> extents(given...);
      if constexpr (detail::LabelElement<E>) {
        static_assert(std::is_integral_v<detail::ItemOf<Range>>, "labels must be integers");
        return detail::from_labels(extents.template shape<Ds...>(), values,
                                   extents.template axis<typename E::Classes>());
      } else {
        if constexpr (detail::MaskElement<E>) detail::check_truth_values(values);
        return detail::from_values<detail::Core<E>>(extents.template shape<Ds...>(), values);
      }
    }
  }

  template <class Container, class... Given>
  static Array adopt(Container& values, const Given&... given) {
    if constexpr (detail::Broken<Settled<Given...>> || detail::Broken<detail::ValidLayout<Dims>>) {
      return {};
    } else {
      const detail::Extents<Given...> extents(given...);
      return detail::adopted(extents.template shape<Ds...>(), values, detail::ValueCheck<E>(extents));
    }
  }

  Array array_;
};

namespace detail {

template <class E, class... Ds>
Tensor<E, Ds...> tensor_base(const Tensor<E, Ds...>&);

}  // namespace detail

/// A tensor, a parameter or a buffer, or a reference to one.
template <class X>
concept AnyTensor = requires(const std::remove_reference_t<X>& x) { detail::tensor_base(x); };

/// The element type of the tensor `X`.
template <class X>
using ElementOf = typename std::remove_cvref_t<X>::Element;

/// The dims of the tensor `X`, as an `rt::Types`.
template <class X>
using DimsOf = typename std::remove_cvref_t<X>::Dims;

/// The tensor with the dims of an `rt::Types`.
template <class E, class Dims>
using TensorOf = typename Dims::template Into<Tensor, E>;

/// The `rt::Tensor` that `X` is, refers to or derives from.
template <class X>
using PlainTensor = TensorOf<ElementOf<X>, DimsOf<X>>;

/// The tensor `X` with the dims `Tail` last, where a kernel wants them. `X` converts to it.
template <class X, class... Tail>
using MovedLast = TensorOf<ElementOf<X>, detail::Join<detail::Without<DimsOf<X>, Types<Tail...>>, Types<Tail...>>>;

/// The `DimRule` of a layer with elements `E` that turns the dim `In` of its input `X` into `Out`.
template <class In, class Out, class E, class X, class... Checks>
using FeatureRule = DimRule<TensorOf<E, typename DimsOf<X>::template Replace<In, Out>>,
                            detail::LayerInput<In, DimsOf<X>>, SameElement<E, ElementOf<X>>, Checks...,
                            detail::ValidLayout<typename DimsOf<X>::template Replace<In, Out>>>;

/// The `FeatureRule` of a layer that also runs along the dim `Time`.
template <class In, class Out, class E, class X, class Time, class... Checks>
using SequenceRule = FeatureRule<In, Out, E, X, RunsOver<Time, DimsOf<X>, In>, Checks...>;

/// The return type of an overload that refuses a call without `rt::over<...>`.
template <class X>
using NeedsOver = layer_needs_over<detail::InputHas<DimsOf<X>>>;

namespace detail {

/// A rule whose result is a tensor, which must be a valid one.
template <class E, class Dims, class... Checks>
using Gives = DimRule<TensorOf<E, Dims>, Checks..., ValidLayout<Dims>>;

template <class R>
using ResultOf = typename R::Result;

/// `x` with the dims `Tail` last, where kernels want them: `x` itself if they are there already.
template <class... Tail, class E, class... Ds>
decltype(auto) moved_last(const Tensor<E, Ds...>& x) {
  using Moved = MovedLast<Tensor<E, Ds...>, Tail...>;
  if constexpr (std::is_same_v<Moved, Tensor<E, Ds...>>) return x;
  else return Moved(x);
}

template <class X>
using BatchMajor = TensorOf<ElementOf<X>, Union<Types<Batch>, DimsOf<X>>>;

template <class... Ds>
Shape tagged(std::string_view op, const Shape& shape, Types<Ds...>) {
  [[maybe_unused]] int axis = 0;
  return Shape(List<Axis>{axis_like<Ds>(op, shape[axis++], shape)...});
}

/// A `Result` from an array whose sizes an op worked out. They must fit the result's tags.
template <class Result, class E>
Result typed(std::string_view op, Array<E> y) {
  y.shape = tagged(op, y.shape, DimsOf<Result>{});
  return Result(std::move(y));
}

/// For an argument whose default is the fixed size of `D`.
template <class D>
void check_size_given(const char* op, Int size) {
  if (size == dynamic && !StaticDim<D>) fail<ShapeError>(op, ": ", type_name<D>, " has no fixed size, so pass one");
}

template <class Dims, class... Changes>
struct Changed {
  template <class D>
  using One = First<Join<KeepIf<std::is_same_v<D, FromDim<Changes>>, ToDim<Changes>>..., Types<D>>>;
  template <class... Ds>
  static Types<One<Ds>...> each(Types<Ds...>);
  using Type = decltype(each(Dims{}));
};

/// The rule of an op that changes the sizes of dims, each given as itself or as a `To`.
template <class X, class... Changes>
using ResizeRule =
    Gives<ElementOf<X>, typename Changed<DimsOf<X>, Changes...>::Type, HasDims<DimsOf<X>, FromDim<Changes>...>,
          CanMoveLast<FromDim<Changes>, DimsOf<X>>...,
          Need<!RaggedDim<FromDim<Changes>> || RaggedDim<ToDim<Changes>>, dim_must_be_ragged<ToDim<Changes>>>...>;

/// A `Result` from a kernel's array, which has the dims `Tail` last.
template <class Result, class... Tail, class E>
Result moved_back(Array<E> y) {
  return MovedLast<Result, Tail...>(std::move(y));
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
