// `Embedding<Vocab, Out>`: labels of Vocab become vectors along the new last dim Out.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/ops/embedding.hpp"

namespace ragtag {

template <class Vocab, class Out, class E = float>
struct Embedding {
  using Output = Out;
  static constexpr bool frame_wise = true;

  Param<E, Vocab, Out> weight{init::normal()};
  RAGTAG_MODULE(weight);

  template <class X>
  using Rule = detail::Gives<E, detail::Join<detail::DimsOf<X>, detail::Types<Out>>,
                             detail::SameElement<Index<Vocab>, detail::ElementOf<X>>>;

  template <detail::AnyTensor X>
  typename Rule<X>::Result operator()(const X& labels) const {
    return detail::ResultOf<Rule<X>>(detail::embed(detail::array_of(labels), detail::array_of(weight)));
  }
  template <detail::AnyTensor X>
  typename Rule<X>::Error operator()(const X&) const;
};

}  // namespace ragtag
