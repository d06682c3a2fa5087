// The geometry that convolution, pooling and windows share: which input position each tap of a kernel reads
// for each output position. A tap never reads another sequence.
#pragma once

#include <algorithm>

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// A number for all spatial dims, or one for each: `.kernel = 3` or `.kernel = {3, 5}`.
class PerDim {
 public:
  /// The same number for every dim.
  PerDim(std::int64_t all) : numbers_{all} {}
  /// A number for each dim, in the order of `rt::over`.
  PerDim(std::initializer_list<std::int64_t> each) : numbers_(each) {}

  /// How many numbers were given.
  std::int64_t size() const { return numbers_.size(); }
  /// The number for a spatial dim.
  std::int64_t operator[](int dim) const { return numbers_[size() == 1 ? 0 : dim]; }

 private:
  detail::List<std::int64_t> numbers_;
};

/// Zeros around each sequence: a rule such as `rt::same`, a number for both sides, a list with one for each dim, or
/// `rt::sides(left, right)`.
struct Padding {
  /// How the zeros are counted. Users write `rt::valid`, `rt::same`, `rt::same_tensorflow` and `rt::causal`.
  enum class Rule : std::uint8_t { given, same, same_tensorflow, causal };

  Rule rule = Rule::given;
  PerDim left = 0, right = 0;

  /// So many zeros on both sides of every dim.
  Padding(std::int64_t both) : left(both), right(both) {}
  /// So many zeros on both sides, for each dim.
  Padding(std::initializer_list<std::int64_t> each) : left(each), right(each) {}
  /// By a rule.
  Padding(Rule chosen) : rule(chosen) {}
};

/// Padding with `left` zeros before each sequence and `right` after it.
inline Padding sides(PerDim left, PerDim right) {
  Padding padding = 0;
  padding.left = std::move(left);
  padding.right = std::move(right);
  return padding;
}

/// No padding. With a span of (kernel - 1) * dilation, n positions become ceil((n - span) / stride).
inline constexpr auto valid = Padding::Rule::given;
/// span / 2 zeros in front, whatever the length, and enough behind that n positions become ceil(n / stride).
inline constexpr auto same = Padding::Rule::same;
/// The lengths of `rt::same` with as few zeros as will do, the odd one behind, as in TensorFlow.
inline constexpr auto same_tensorflow = Padding::Rule::same_tensorflow;
/// The lengths of `rt::same` with span zeros in front, so that no output sees a later input.
inline constexpr auto causal = Padding::Rule::causal;

namespace detail {

struct SlidingWindow {
  Int kernel, stride, dilation, left, right;
  Padding::Rule rule;

  Int span() const { return (kernel - 1) * dilation; }

  Int output_length(Int n) const {
    if (rule != valid || n == 0) return ceil_div(n, stride);
    return ceil_div(larger(0, n + left + right - span()), stride);
  }

  /// For a transposed convolution: the shortest length that is shortened to `n`, or with a rule the longest.
  Int transposed_length(Int n, Int extra) const {
    if (rule != valid || n == 0) return n * stride;
    return larger(0, (n - 1) * stride + span() + 1 - left - right + extra);
  }

  Int left_padding(Int n) const {
    if (rule == same_tensorflow) return larger(0, (output_length(n) - 1) * stride + span() + 1 - n) / 2;
    if (rule == same) return span() / 2;
    return rule == causal ? span() : left;
  }
};

inline List<SlidingWindow> sliding_windows(const char* op, int dims, const PerDim& kernel, const PerDim& stride,
                                           const PerDim& dilation, const Padding& padding) {
  for (const PerDim* option : {&kernel, &stride, &dilation, &padding.left, &padding.right}) {
    if (option->size() != 1 && option->size() != dims)
      fail(op, ": an option has ", option->size(), " numbers, but there are ", dims, " spatial dims");
  }
  List<SlidingWindow> result;
  for (int dim = 0; dim < dims; ++dim) {
    check_positive(op, "the kernel", kernel[dim]);
    check_positive(op, "the stride", stride[dim]);
    check_positive(op, "the dilation", dilation[dim]);
    check_not_negative(op, "the padding", smaller(padding.left[dim], padding.right[dim]));
    result.push_back(SlidingWindow{.kernel = kernel[dim],
                                   .stride = stride[dim],
                                   .dilation = dilation[dim],
                                   .left = padding.left[dim],
                                   .right = padding.right[dim],
                                   .rule = padding.rule});
  }
  return result;
}

struct Convolution {
  const char* name;
  List<SlidingWindow> dims;
  Int groups;
  bool transposed;
  PerDim output_padding;  // of a transposed convolution
};

/// Positions are rows: index combinations of all axes up to the last spatial one. -1 stands for none.
struct Taps {
  Int count = 1, inputs = 0, outputs = 0;
  List<Int> reads;  // [output, tap]

  /// The spatial axes of both shapes begin at `first`.
  Taps(const Shape& input, const Shape& output, int first, const List<SlidingWindow>& dims) {
    const int last = first + static_cast<int>(dims.size());
    for (const SlidingWindow& dim : dims) count *= dim.kernel;
    reads.reserve(output.rows(last) * count);
    for (Int sequence = 0; sequence < (first == 0 ? 1 : input[0].size); ++sequence) {
      const List<Int> block = one_block(input, output, first, dims, sequence);
      for (Int left = input.product(1, first, sequence); left > 0; --left) {
        for (const Int position : block) reads.push_back(position < 0 ? -1 : inputs + position);
        inputs += input.product(first, last, sequence);
      }
    }
    outputs = reads.size() / count;
  }

  /// From the other side: the output that reads each input through each tap.
  Taps inverse() const {
    Taps flipped = *this;
    std::swap(flipped.inputs, flipped.outputs);
    flipped.reads = List<Int>(inputs * count, -1);
    const Int* read = reads.data();
    for (Int output = 0; output < outputs; ++output) {
      for (Int tap = 0; tap < count; ++tap, ++read) {
        if (*read >= 0) flipped.reads[*read * count + tap] = output;
      }
    }
    return flipped;
  }

 private:
  /// Grows the table by one spatial axis at a time.
  static List<Int> one_block(const Shape& input, const Shape& output, int axis, const List<SlidingWindow>& dims,
                             Int sequence) {
    List<Int> table{0};
    Int taps = 1;
    for (const SlidingWindow& dim : dims) {
      const Int length = input[axis].extent(sequence);
      const Int positions = output[axis].extent(sequence);
      const Int front = dim.left_padding(length);
      List<Int> grown(table.size() * positions * dim.kernel);
      Int* entry = grown.data();
      for (Int row = 0; row < table.size(); row += taps) {
        for (Int position = 0; position < positions; ++position) {
          for (Int tap = row; tap < row + taps; ++tap) {
            for (Int k = 0, at = position * dim.stride - front; k < dim.kernel; ++k, at += dim.dilation) {
              *entry++ = table[tap] < 0 || at < 0 || at >= length ? -1 : table[tap] * length + at;
            }
          }
        }
      }
      table = std::move(grown);
      taps *= dim.kernel;
      ++axis;
    }
    return table;
  }
};

inline Shape output_shape(Shape shape, int axis, const List<SlidingWindow>& dims) {
  for (const SlidingWindow& dim : dims) {
    shape = shape.with(axis, shape[axis].resized([&](Int n) { return dim.output_length(n); }));
    ++axis;
  }
  return shape;
}

/// The dims of `X` as sliding ops want them: the rest with any ragged ones, the spatial ones, then `Features`.
template <class X, class Features, class... Spatial>
struct SlidingLayout {
  using Front = Without<DimsOf<X>, Join<Types<FromDim<Spatial>...>, Features>>;
  using Input = TensorOf<ElementOf<X>, Join<Front, Types<FromDim<Spatial>...>, Features>>;
  template <class Tail>
  using Output = TensorOf<ElementOf<X>, Join<Front, Types<ToDim<Spatial>...>, Tail>>;
  static constexpr int first = Front::size;
};

/// Without named features, they are the fixed dims behind the last spatial one.
template <class Dims, class... Spatial>
struct TrailingDims;
template <class... Ds, class... Spatial>
struct TrailingDims<Types<Ds...>, Spatial...> {
  static constexpr int last = std::max(
      {-1, (RaggedDim<Ds> || Types<FromDim<Spatial>...>::template has<Ds> ? axis_of<Ds, Types<Ds...>> : -1)...});
  using Type = Join<KeepIf<(axis_of<Ds, Types<Ds...>> > last), Ds>...>;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
