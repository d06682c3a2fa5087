// What a layer gives to the layers that read it.
#pragma once

#include "ragtag/netdict/graph/loop.hpp"
#include "ragtag/netdict/graph/products.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct Output {
  Var value{};
  Var before_activation{};  // which losses prefer to the value
  std::string activation{};
  Var loss{};  // one for each sequence
  List<Var> logits_by_source{};
  std::map<std::string, Var> parts{};  // read as "layer/part". A recurrent layer's last state is "h" and "c".
  std::any hint{};                     // for a class that goes with this one

  Output() = default;
  Output(Var y) : value(std::move(y)) {}

  /// With `f` applied to each of its values.
  Output mapped(const std::function<Var(const Var&)>& f) const {
    Output y = *this;
    y.hint.reset();
    for (Var* each : {&y.value, &y.before_activation, &y.loss}) {
      if (*each) *each = f(*each);
    }
    for (Var& each : y.logits_by_source) each = f(each);
    for (auto& entry : y.parts) entry.second = f(entry.second);
    return y;
  }

  /// Of probabilities. It is exact if a softmax made them.
  Var log() const { return activation == "softmax" ? log_softmax_of(before_activation) : safe_log_of(value); }
};

}  // namespace RAGTAG_NAMESPACE::detail::net
