// The stages of a chain, or the branches of a sum, as the members of a module.
#pragma once

#include <tuple>

#include "ragtag/network/real_time.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <std::size_t I, class S>
struct Numbered {
  S stage;
};

template <class Numbers, class... Ss>
struct NumberedStages;

/// A flat tuple: nesting would reach the compilers' depth limit in a deep network.
template <std::size_t... I, class... Ss>
struct NumberedStages<std::index_sequence<I...>, Ss...> : Numbered<I, Ss>... {
  explicit NumberedStages(Ss&&... stages) : Numbered<I, Ss>{std::move(stages)}... {}
  NumberedStages() = default;

  template <class F>
  auto apply(const F& f) const& {
    return f(Numbered<I, Ss>::stage...);
  }
  template <class F>
  auto apply(const F& f) && {
    return f(std::move(Numbered<I, Ss>::stage)...);
  }
  Members<Ss...> as_members() const { return members(nullptr, Numbered<I, Ss>::stage...); }

  /// Calls `f` with `each(stage, state)` for every stage and its entry of a tuple.
  template <class States, class Each, class F>
  auto apply_with(States& states, const Each& each, const F& f) const {
    return f(each(Numbered<I, Ss>::stage, std::get<I>(states))...);
  }

  auto first_frame_states() const {
    return std::tuple<decltype(initial_state_of(Numbered<I, Ss>::stage, FrameTag{}))...>{
        initial_state_of(Numbered<I, Ss>::stage, FrameTag{})...};
  }
};

template <class... Ss>
using Stages = NumberedStages<std::index_sequence_for<Ss...>, Ss...>;

template <std::size_t I, class S>
const S& stage_at(const Numbered<I, S>& numbered) {
  return numbered.stage;
}
template <std::size_t I, class S>
S& stage_at(Numbered<I, S>& numbered) {
  return numbered.stage;
}

}  // namespace RAGTAG_NAMESPACE::detail
