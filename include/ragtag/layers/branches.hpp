// Branches that all get the same input: `rt::summed(a, b)` and `rt::concatenated<Out>(a, b)`.
#pragma once

#include <tuple>

#include "ragtag/expr/operators.hpp"
#include "ragtag/layers/stage.hpp"
#include "ragtag/ops/concat.hpp"

namespace ragtag {
namespace detail {

template <class... Ds>
using FirstKnown = First<Join<KeepIf<!std::is_void_v<Ds>, Ds>...>>;

struct BySum {
  template <class... Ss>
  using Output = FirstKnown<OutputOf<Ss>...>;
  template <class... Ss>
  using Check = All<Need<std::is_void_v<OutputOf<Ss>> || std::is_same_v<OutputOf<Ss>, Output<Ss...>>,
                         expected_dims<dims<Output<Ss...>>, but_got<OutputOf<Ss>>>>...>;

  template <class... Ss, class... Ys>
  static auto rule(Types<Ss...>, Types<Ys...>) -> FuseRule<Ys...>;
  template <class... Ss, class... Ys>
  static auto join(Types<Ss...>, Ys&&... ys) {
    return fuse([](auto... terms) { return (... + terms); }, std::forward<Ys>(ys)...);
  }
};

template <class Out>
struct ByConcat {
  template <class...>
  using Output = Out;
  template <class... Ss>
  using Check = Fine<>;

  /// A branch's features are the dim that it declares, or else its result's last.
  template <class S, class Y>
  using Features = FirstKnown<OutputOf<S>, Last<DimsOf<Y>>>;

  template <class... Ss, class... Ys>
  static auto rule(Types<Ss...>, Types<Ys...>) -> ConcatRule<Out, Types<Features<Ss, Ys>...>, Ys...>;
  template <class... Ss, class... Ys>
  static auto join(Types<Ss...>, const Ys&... ys) {
    return concat<Out, Features<Ss, Ys>...>(ys...);
  }
};

}  // namespace detail

/// The branches are numbered from 0, and run in that order.
template <class Joiner, class... Ss>
class Branches {
  template <class X, class... O>
  static auto rule() {
    using Each = detail::All<detail::StageRule<Ss, X, O...>...>;
    if constexpr (detail::Broken<Each>) return Each{};
    else
      return decltype(Joiner::rule(detail::Types<Ss...>{},
                                   detail::Types<detail::ResultOf<detail::StageRule<Ss, X, O...>>...>{})){};
  }
  template <class X, class... O>
  using Rule = decltype(rule<detail::PlainTensor<X>, O...>());

 public:
  using Input = detail::FirstKnown<detail::InputOf<Ss>...>;
  using Output = typename Joiner::template Output<Ss...>;

  Branches() = default;
  Branches(detail::Rebuild, Ss... branches) : branches_(std::move(branches)...) {}

  auto ragtag_members() const { return branches_.as_members(); }

  template <std::size_t I>
  auto& stage() {
    return detail::stage_at<I>(branches_);
  }
  template <std::size_t I>
  const auto& stage() const {
    return detail::stage_at<I>(branches_);
  }

  template <detail::AnyTensor X, detail::AnyOver... O>
  typename Rule<X, O...>::Result operator()(const X& x, O... over) const {
    const auto run = [&](const auto& branch) { return detail::call_stage(branch, x, over...); };
    // Braces fix the order of the calls, and so that in which gradients add up.
    auto results = branches_.apply(
        [&](const Ss&... branches) { return std::tuple<decltype(run(branches))...>{run(branches)...}; });
    return std::apply([](auto&... ys) { return Joiner::join(detail::Types<Ss...>{}, std::move(ys)...); }, results);
  }
  template <detail::AnyTensor X, detail::AnyOver... O>
  typename Rule<X, O...>::Error operator()(const X&, O...) const;

 private:
  detail::Stages<Ss...> branches_;
};

namespace detail {

template <class Joiner, class... Ss>
using BranchesRule =
    Rule<Branches<Joiner, std::remove_cvref_t<Ss>...>, Takeable<Ss>..., typename Joiner::template Check<Ss...>>;

}  // namespace detail

template <detail::Stage S, detail::Stage... Ss>
typename detail::BranchesRule<detail::BySum, S, Ss...>::Result summed(S&& first, Ss&&... more) {
  return {detail::Rebuild{}, std::forward<S>(first), std::forward<Ss>(more)...};
}
template <detail::Stage S, detail::Stage... Ss>
typename detail::BranchesRule<detail::BySum, S, Ss...>::Error summed(S&&, Ss&&...);

/// The branches' feature dims are joined into `Out`.
template <class Out, detail::Stage S, detail::Stage... Ss>
typename detail::BranchesRule<detail::ByConcat<Out>, S, Ss...>::Result concatenated(S&& first, Ss&&... more) {
  return {detail::Rebuild{}, std::forward<S>(first), std::forward<Ss>(more)...};
}
template <class Out, detail::Stage S, detail::Stage... Ss>
typename detail::BranchesRule<detail::ByConcat<Out>, S, Ss...>::Error concatenated(S&&, Ss&&...);

}  // namespace ragtag
