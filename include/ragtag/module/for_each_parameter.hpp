// Going through all parameters of a model: to visit, count or freeze them.
#pragma once

#include <string>

#include "ragtag/module/walk.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class T>
concept Parameter = requires(const T& leaf) { leaf.trainable(); };

}  // namespace detail

/// Calls `f(name, parameter)` on each parameter, in the order of the members, with names such as "encoder.0.weight". A
/// shared layer comes once. PyTorch's `named_parameters()`.
template <class M, class F>
  requires detail::Model<std::remove_const_t<M>>
void for_each_parameter(M& model, F f) {
  detail::for_each_leaf(model, [&]<class L>(const std::string& name, L& leaf) {
    if constexpr (detail::Parameter<L>) f(name, static_cast<std::conditional_t<std::is_const_v<M>, const L, L>&>(leaf));
  });
}

/// The number of values in all parameters, frozen ones included. Buffers do not count.
template <detail::Model M>
std::int64_t parameter_count(const M& model) {
  std::int64_t count = 0;
  detail::for_each_stored(model, "parameter_count",
                          [&](const std::string&, auto leaf) { count += leaf.is_parameter ? leaf.array.size() : 0; });
  return count;
}

/// Freezes or unfreezes every parameter of a model, or of one of its members. PyTorch's `requires_grad_`.
template <detail::Model M>
void set_trainable(M& model, bool trainable) {
  for_each_parameter(model, [&](const std::string&, auto& parameter) { parameter.set_trainable(trainable); });
}

/// Multiplies the optimiser's learning rate for every parameter of a model, or of one of its members. This and
/// `rt::set_weight_decay` take the place of PyTorch's parameter groups.
template <detail::Model M>
void set_rate_factor(M& model, double factor) {
  for_each_parameter(model, [&](const std::string&, auto& parameter) { parameter.set_rate_factor(factor); });
}

/// Replaces the optimiser's weight decay for every parameter of a model, or of one of its members.
template <detail::Model M>
void set_weight_decay(M& model, double decay) {
  for_each_parameter(model, [&](const std::string&, auto& parameter) { parameter.set_weight_decay(decay); });
}

}  // namespace RAGTAG_NAMESPACE
