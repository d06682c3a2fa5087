// `RAGTAG_STATE`: a struct of tensors that is carried from call to call.
#pragma once

#include "ragtag/module/walk.hpp"

/// Lists all members, as `RAGTAG_MODULE` does. They may be tensors, other states and containers of those.
#define RAGTAG_STATE(...)      \
  void ragtag_state() const {} \
  RAGTAG_MODULE(__VA_ARGS__)

namespace ragtag {
namespace detail {

template <class T>
concept State = requires(const T& state) { state.ragtag_state(); };

}  // namespace detail

/// Calls `f(tensor)` on each tensor of a state that has values, in the order of the members.
template <class S, class F>
void for_each_tensor(S& state, const F& f) {
  using Plain = std::remove_const_t<S>;
  if constexpr (detail::AnyTensor<Plain>) {
    if (state.has_values()) f(state);
  } else if constexpr (detail::State<Plain>) {
    [&]<class... Ts>(const detail::Members<Ts...>& members) {
      [[maybe_unused]] const void* const* address = members.addresses;
      (for_each_tensor(
           *static_cast<std::conditional_t<std::is_const_v<S>, const Ts, Ts>*>(const_cast<void*>(*address++)), f),
       ...);
    }(state.ragtag_members());
  } else if constexpr (detail::Maybe<Plain>) {
    if (state) for_each_tensor(*state, f);
  } else if constexpr (!std::is_void_v<typename detail::Content<Plain>::Type>) {
    for (auto& item : state) for_each_tensor(item, f);
  }
}

}  // namespace ragtag
