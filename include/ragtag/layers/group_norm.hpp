// `GroupNorm<D>`: normalises each sequence over a group of D's entries and all its other dims.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::GroupNorm`.
struct GroupNormOptions {
  std::int64_t groups = 1;  ///< must divide the number of channels
  double epsilon = 1e-5;    ///< added to the variance
};

namespace detail {

/// For the CPU when no gradient is needed: a sequence at a time, with no full-size array but the result.
template <HostElement E>
Array<E> group_norm_inference(const Array<E>& x, const Array<E>& scale, const Array<E>& shift,
                              const GroupNormOptions& options) {
  const Int width = x.shape.back().size;
  const Int group_size = width / options.groups;
  Array<E> y(x.shape);
  E* const out = y.write();
  run_independent(width == 0 ? 0 : x.shape[0].size, [&](Int sequence) {
    const Int first = x.shape.start(sequence);
    const Int rows = (x.shape.start(sequence + 1) - first) / width;
    const auto group_means = [&](const auto& values) {
      List<E> means(width);
      sum_columns<E>(rows, width, values, means.data());
      for (Int start = 0; start < width; start += group_size) {
        double total = 0;
        for (Int i = start; i < start + group_size; ++i) total += means[i];
        const double mean = total / static_cast<double>(larger(rows * group_size, 1));
        std::fill_n(means.data() + start, group_size, static_cast<E>(mean));
      }
      return means;
    };
    const List<E> mean = group_means(cells(x.read() + first));
    const auto centered = cells(x.read() + first) - per_column(mean.data());
    List<E> gain = group_means(formula(Square{}, centered));  // the variance, until the loop below
    for (Int i = 0; i < width; ++i)                           // NaN where the variance overflowed, as in `group_norm`
      gain[i] = static_cast<E>(scale.read()[i] / (std::sqrt(gain[i] + options.epsilon) + gain[i] * 0.0));
    assign(Grid<E>{rows, width}, out + first,
           centered * per_column(std::as_const(gain).data()) + per_column(shift.read()));
  });
  return y;
}

/// `x` is [batch, ..., channels]. Statistics are taken for each channel first, which runs along memory.
template <class E>
Array<E> group_norm(const Array<E>& x, const Array<E>& scale, const Array<E>& shift, const GroupNormOptions& options) {
  const TimedOp timed("GroupNorm");
  check_same("GroupNorm", x.shape.back(), scale.shape[0]);
  check_divides("GroupNorm", "groups", options.groups, x.shape.back().name, x.shape.back().size);
  if constexpr (HostElement<E>) {
    if (!gradient_edge(x) && !gradient_edge(scale) && !gradient_edge(shift))
      return group_norm_inference(x, scale, shift, options);
  }
  const int last = x.shape.rank() - 1;
  const Axes per_channel{0, last};
  const Shape channels = x.shape.pick(per_channel);
  const Shape grouped({x.shape[0], {{}, options.groups}, {{}, x.shape.back().size / options.groups}});
  const Array<E> zeros = filled<E>(grouped, 0);
  const auto group_mean = [&](const Array<E>& values) {
    const Array<E> means = mean_over(reshape(mean_over(values, Axes::range(1, last)), grouped), {2});
    return reshape(map("GroupNorm", Argument<0>{} + Argument<1>{}, Operands<E, 2>{whole(zeros), {&means, {0, 1}}}),
                   channels);
  };
  const Array<E> mean = group_mean(x);
  const Array<E> centered =
      map("GroupNorm", Argument<0>{} - Argument<1>{}, Operands<E, 2>{whole(x), {&mean, per_channel}});
  const Array<E> variance = group_mean(map(formula(Square{}, Argument<0>{}), centered));
  // A variance that overflowed gives NaN, since a gain of zero would pass for a result.
  const auto deviation = formula(Sqrt{}, Argument<0>{} + options.epsilon) + Argument<0>{} * 0.0;
  const Array<E> gain = map("GroupNorm", Argument<1>{} / deviation, Operands<E, 2>{whole(variance), {&scale, {1}}});
  return map("GroupNorm", Argument<0>{} * Argument<1>{} + Argument<2>{},
             Operands<E, 3>{whole(centered), {&gain, per_channel}, {&shift, {last}}});
}

}  // namespace detail

/// Group normalisation (Wu and He, 2018). The channels `D` are split into groups, and each group of each sequence gets
/// mean 0 and variance 1 over all its other dims; then each channel gets a learned scale and shift. PyTorch's
/// `nn.GroupNorm`. Options: `GroupNormOptions`.
template <class D, class E = float>
struct GroupNorm {
  using Input = D;
  using Output = D;

  GroupNormOptions options;
  Param<E, D> weight{init::constant(1)};
  Param<E, D> bias{init::constant(0)};
  RAGTAG_MODULE(options, weight, bias);

  GroupNorm() = default;

  /// With options, which go in braces: `rt::GroupNorm<D>{{.groups = 8}}`.
  GroupNorm(GroupNormOptions chosen) : options(chosen) { check_not_negative("GroupNorm", "epsilon", options.epsilon); }

  /// Called by `rt::make`. Checks that the groups divide the channels.
  void on_make(const auto& sizes) const {
    check_divides("GroupNorm", "groups", options.groups, detail::type_name<D>, sizes.template size<D>());
  }

  template <class X>
  using Rule = FeatureRule<D, D, E, X, detail::LayerInput<Batch, DimsOf<X>>>;

  /// `Batch, ..., D` to the same dims.
  template <AnyTensor X>
  typename Rule<X>::Result operator()(const X& x) const {
    using Ordered = MovedLast<detail::BatchMajor<X>, D>;
    const Ordered& ordered = x;
    return Ordered(
        detail::group_norm(detail::array_of(ordered), detail::array_of(weight), detail::array_of(bias), options));
  }
  template <AnyTensor X>
  typename Rule<X>::Error operator()(const X&) const;
};

}  // namespace RAGTAG_NAMESPACE
