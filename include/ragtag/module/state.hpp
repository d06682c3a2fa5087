// `RAGTAG_STATE`: a struct of tensors that is carried from call to call.
#pragma once

#include <tuple>

#include "ragtag/module/walk.hpp"

/// Makes a struct a state, whose sequences `rt::take`, loops and searches can pick: `RAGTAG_STATE(hidden, cell);`.
/// It must list every member. They may be tensors, other states and containers of those.
#define RAGTAG_STATE(...)      \
  void ragtag_state() const {} \
  RAGTAG_MODULE(__VA_ARGS__)

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class T>
concept State = requires(const T& state) { state.ragtag_state(); };

/// A part of a state that keeps its sequences in its own way, such as a cache. Its store has `take(rows)` and
/// `join(count, other, other_count)`.
template <class T>
concept HasStore = requires(T& part) { store_of(part); };

template <class T>
concept AnyState = State<T> || AnyTensor<T> || HasStore<T> || Sequence<T> || TupleLike<T> || Variant<T>;

template <class T>
using HasSequences = std::bool_constant<HasStore<T> || requires { requires DimsOf<T>::template has<Batch>; }>;

template <class T>
using IsStatePart = std::bool_constant<State<T> || AnyTensor<T> || HasStore<T>>;

/// Whether a `T` keeps something for each sequence, where `rt::take` could not pick from it.
template <class T>
constexpr bool hides_sequences() {
  if constexpr (Sequence<T> && Parts<T>::size > 0) return hides_sequences<First<Parts<T>>>();
  else if constexpr (SharedPointer<T> && !AnyModule<First<Parts<T>>>) return holds<HasSequences, T>();
  else if constexpr (std::is_object_v<Referent<T>> && !AnyModule<Referent<T>>)
    return holds<HasSequences, Referent<T>>();
  else if constexpr (PlainStruct<T>) return has_member_of_kind<HasSequences, T>();
  else return false;
}

/// Calls `f` on each tensor and store of a state, together with the same part of each other state.
template <class F, class S, std::same_as<S>... More>
void for_each_part(const F& f, S& state, More&... more) {
  if constexpr (AnyTensor<S>) {
    f(state, more...);
  } else if constexpr (HasStore<S>) {
    f(store_of(state), store_of(more)...);
  } else if constexpr (State<S>) {
    const auto visit = [&]<class T>(std::type_identity<T>, std::size_t i) {
      const auto member = [&](S& owner) { return &owner.ragtag_members().template at<T>(i); };
      for_each_part(f, *member(state), *member(more)...);
    };
    [&]<class... Ts>(Types<Ts...>) {
      [[maybe_unused]] std::size_t i = 0;
      (visit(std::type_identity<Ts>{}, i++), ...);
    }(MemberKinds<S>{});
  } else if constexpr (TupleLike<S>) {
    for_each_element([&](std::size_t, auto&... parts) { for_each_part(f, parts...); }, state, more...);
  } else if constexpr (Variant<S>) {
    if (((more.index() != state.index()) || ...))
      fail("the sequences of a state hold different alternatives of a variant");
    with_alternative(state,
                     [&]<std::size_t i>(std::index_sequence<i>) { for_each_part(f, get<i>(state), get<i>(more)...); });
  } else if constexpr (Maybe<S>) {
    if (!(state || ... || more)) return;
    if constexpr (requires { state.emplace(); }) {
      for (S* each : {&state, &more...}) {
        if (!*each) each->emplace();
      }
    }
    for_each_part(f, *state, *more...);
  } else if constexpr (MapByName<S>) {
    for (const S* other : {&state, &more...}) {
      for (const auto& entry : *other) state[entry.first];  // inserts the names that only the others have
    }
    for (auto& [name, part] : state) for_each_part(f, part, more[name]...);
  } else if constexpr (Sequence<S> && holds<IsStatePart, S>()) {
    // A step may size a container at its first call, which an empty sequence never gets.
    if constexpr (sizeof...(More) > 0 && requires { state.resize(0); }) {
      for (S* each : {&state, &more...}) each->resize(std::max({state.size(), more.size()...}));
    }
    for (std::ptrdiff_t i = 0; i < std::ssize(state); ++i)
      for_each_part(f, *std::next(std::begin(state), i), *std::next(std::begin(more), i)...);
  } else {
    static_assert(sizeof(Verdict<Need<!hides_sequences<S>(), state_hides_tensors<S>>>) > 0);
  }
}

}  // namespace detail

/// Calls `f(tensor)` on each tensor of a state that has values, in the order of the members.
template <class S, class F>
void for_each_tensor(S& state, const F& f) {
  const auto visit = [&]<class Part>(Part& part) {
    if constexpr (AnyTensor<Part>) {
      if (part.has_values()) f(static_cast<std::conditional_t<std::is_const_v<S>, const Part, Part>&>(part));
    }
  };
  detail::for_each_part(visit, const_cast<std::remove_const_t<S>&>(state));
}

}  // namespace RAGTAG_NAMESPACE
