// `rt::residual(stage)` and `rt::repeat(n, stage)`: expressions around a stage that keeps its input's dims.
#pragma once

#include <vector>

#include "ragtag/expr/operators.hpp"
#include "ragtag/layers/stage.hpp"

namespace ragtag {
namespace detail {

template <template <class> class Wrapper, class S>
using LoopRule = Rule<Wrapper<std::remove_cvref_t<S>>, Takeable<S>, Feeds<OutputOf<S>, InputOf<S>>>;

}  // namespace detail

/// x + inner(x). It adds nothing to its members' names.
template <class S>
class Residual {
 public:
  using Input = detail::InputOf<S>;
  using Output = Input;
  static constexpr bool keeps_dims = detail::KeepsDims<S>;

  S inner;

  Residual() = default;
  Residual(detail::Rebuild, S stage) : inner(std::move(stage)) {}

  auto ragtag_members() const { return detail::members("", inner); }

  template <detail::AnyTensor X, detail::AnyOver... O>
  typename detail::SameDimsRule<S, X, O...>::Result operator()(const X& x, O... over) const {
    return x + detail::call_stage(inner, x, over...);
  }
  template <detail::AnyTensor X, detail::AnyOver... O>
  typename detail::SameDimsRule<S, X, O...>::Error operator()(const X&, O...) const;
};

/// Copies of a stage, one after the other, each with parameters of its own. They are numbered from 0.
template <class S>
class Repeat {
 public:
  using Input = detail::InputOf<S>;
  using Output = detail::OutputOf<S>;
  static constexpr bool keeps_dims = detail::KeepsDims<S>;

  std::vector<S> stages;

  Repeat() = default;
  Repeat(detail::Rebuild, std::vector<S> copies) : stages(std::move(copies)) {}
  Repeat(Repeat&&) noexcept = default;
  Repeat& operator=(Repeat&&) noexcept = default;
  Repeat(const Repeat&) = delete;  // use rt::clone
  Repeat& operator=(const Repeat&) = delete;
  ~Repeat() = default;

  auto ragtag_members() const { return detail::members("", stages); }

  template <detail::AnyTensor X, detail::AnyOver... O>
  typename detail::SameDimsRule<S, X, O...>::Result operator()(X&& x, O... over) const {
    detail::PlainTensor<X> y = std::forward<X>(x);
    for (const S& stage : stages) y = detail::call_stage(stage, std::move(y), over...);
    return y;
  }
  template <detail::AnyTensor X, detail::AnyOver... O>
  typename detail::SameDimsRule<S, X, O...>::Error operator()(X&&, O...) const;
};

template <detail::Stage S>
typename detail::LoopRule<Residual, S>::Result residual(S&& stage) {
  return {detail::Rebuild{}, std::forward<S>(stage)};
}
template <detail::Stage S>
typename detail::LoopRule<Residual, S>::Error residual(S&&);

template <detail::Stage S>
typename detail::LoopRule<Repeat, S>::Result repeat(std::int64_t count, const S& stage) {
  if (count < 0) detail::fail("repeat: the count must not be negative, but is ", count);
  std::vector<S> copies;
  copies.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) copies.push_back(detail::cloned(stage));
  return {detail::Rebuild{}, std::move(copies)};
}
template <detail::Stage S>
typename detail::LoopRule<Repeat, S>::Error repeat(std::int64_t, const S&);

}  // namespace ragtag
