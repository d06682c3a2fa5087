// `Lstm`, `Gru`, `BiLstm` and `BiGru`: `layer(x, rt::over<Time>)` turns the dim In into Out.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/ops/recurrent.hpp"

namespace ragtag {
namespace detail {

/// `times` entries for each unit of one direction.
template <class Out, Int directions, Int times>
struct PerUnit : DerivedFrom<Out, directions, times, 0> {};

struct Absent {};

template <class Out>
using SplitsInTwo = Verdict<Need<!StaticDim<Out> || Out::extent % 2 == 0, size_must_be_even<Out>>>;

/// The parameters have the names, layout and gate order of a one-layer PyTorch module.
template <class Cell, Int directions, class In, class Out, class E>
struct Recurrent {
  using Input = In;
  using Output = Out;
  using Gates = PerUnit<Out, directions, Cell::gates>;
  using Units = PerUnit<Out, directions, 1>;
  template <class... Ds>
  using Reverse = std::conditional_t<directions == 2, Param<E, Ds...>, Absent>;

  Param<E, Gates, In> weight_ih_l0;
  Param<E, Gates, Units> weight_hh_l0;
  Param<E, Gates> bias_ih_l0, bias_hh_l0;
  Reverse<Gates, In> weight_ih_l0_reverse;
  Reverse<Gates, Units> weight_hh_l0_reverse;
  Reverse<Gates> bias_ih_l0_reverse, bias_hh_l0_reverse;
  RAGTAG_MODULE(weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0, weight_ih_l0_reverse, weight_hh_l0_reverse,
                bias_ih_l0_reverse, bias_hh_l0_reverse);

  void on_make(const auto& sizes) {
    const Initializer initializer = uniform_for(sizes.template size<Units>());
    for_each_leaf(*this, [&](const std::string&, auto& leaf) { default_initializer(leaf, initializer); });
  }

  template <class X, class Time>
  using Rule = FeatureRule<In, Out, E, X, RunsOver<Time, DimsOf<X>, In>>;

  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    return moved_back<ResultOf<Rule<X, Time>>, Time, Out>(run(array_of(moved_last<Time, In>(x))));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;
  template <AnyTensor X>
  layer_needs_over<InputHas<DimsOf<X>>> operator()(const X&) const;

 private:
  Array<E> run(const Array<E>& x) const {
    const RecurrentWeights<E> forward{array_of(weight_ih_l0), array_of(weight_hh_l0), array_of(bias_ih_l0),
                                      array_of(bias_hh_l0)};
    if constexpr (directions == 1) {
      return recurrent<Cell>(x, {forward}, type_name<Out>);
    } else {
      const RecurrentWeights<E> backward{array_of(weight_ih_l0_reverse), array_of(weight_hh_l0_reverse),
                                         array_of(bias_ih_l0_reverse), array_of(bias_hh_l0_reverse)};
      return recurrent<Cell>(x, {forward, backward}, type_name<Out>);
    }
  }
};

}  // namespace detail

template <class In, class Out, class E = float>
struct Lstm : detail::Recurrent<detail::LstmCell, 1, In, Out, E> {};

template <class In, class Out, class E = float>
struct Gru : detail::Recurrent<detail::GruCell, 1, In, Out, E> {};

/// `Out` is both directions together: the forward units, then the backward ones.
template <class In, class Out, class E = float>
struct BiLstm : detail::Recurrent<detail::LstmCell, 2, In, Out, E> {
  static_assert(sizeof(detail::SplitsInTwo<Out>) > 0);
};

template <class In, class Out, class E = float>
struct BiGru : detail::Recurrent<detail::GruCell, 2, In, Out, E> {
  static_assert(sizeof(detail::SplitsInTwo<Out>) > 0);
};

}  // namespace ragtag
