// The result of a backward pass.
#pragma once

#include "ragtag/kernels/backend/batch.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E>
void check_element(const LeafGradient& leaf) {
  if (leaf.element != type_name<E>) {
    fail("gradients: cannot scale or measure a gradient of ", leaf.element, " together with a loss of ", type_name<E>);
  }
}

RAGTAG_CORE void check_recorded(const List<LeafId>& missed, LeafId parameter, std::string_view name) {
  if (missed.contains(parameter))
    fail("gradients: ", name,
         " was used on another thread, where the tape could not record it; call the layer on the "
         "tape's thread, or under rt::Inference if that use needs no gradient");
}

RAGTAG_CORE void add_leaves(LeafGradients& total, LeafGradients& more) {
  for (auto& [id, part] : more) {
    if (const auto [own, is_new] = total.try_emplace(id, part); !is_new)
      part.accumulate(own->second.dense(), std::move(part.dense()));
  }
}

/// Replaces each gradient by the formula that `f` makes of it.
template <class E, class F>
void transform(LeafGradients& leaves, const F& f) {
  for (const auto& entry : leaves) check_element<E>(entry.second);
  KernelBatch batch;
  batch.collect([&] {
    for (auto& entry : leaves) {
      const Array<E> before(std::move(entry.second.values));
      Array<E> after = before.storage.unique() ? before : Array<E>(before.shape);
      batch.add<E>(before.size(), assignment<E>(after.write(), f(cells(before.read()))));
      if constexpr (!HostElement<E>) batch.keep(before.storage);
      entry.second.values = std::move(after);
    }
  });
}

}  // namespace detail

/// The gradients of one loss, by parameter or watched tensor. `E` is the loss's element type.
template <class E = float>
class Gradients {
 public:
  /// All zero: the start of a sum over batches.
  Gradients() = default;
  explicit Gradients(detail::Recording&& tape)
      : leaves_(std::move(tape.leaves)), statistics_(std::move(tape.statistics)), missed_(std::move(tape.missed)) {}

  /// The gradient of a parameter or of a watched tensor; zeros if the loss does not depend on it.
  template <class Element, class... Ds>
  Tensor<Element, Ds...> operator[](const Tensor<Element, Ds...>& x) const {
    const auto& array = detail::array_of(x);
    if (array.trace.leaf() == 0)
      detail::fail("gradients: this tensor is no parameter, and is not one that Tape::watch returned");
    detail::check_recorded(missed_, array.trace.leaf(), "this parameter");
    const auto found = leaves_.find(array.trace.leaf());
    if (found == leaves_.end()) return Tensor<Element, Ds...>(detail::filled<Element>(array.shape, 0));
    return Tensor<Element, Ds...>(
        detail::Array<Element>(detail::LeafGradient(found->second).dense()).viewed_as(array.shape));
  }

  /// Whether the loss reached `x`.
  template <class Element, class... Ds>
  bool contains(const Tensor<Element, Ds...>& x) const {
    detail::check_recorded(missed_, detail::array_of(x).trace.leaf(), "this parameter");
    return leaves_.contains(detail::array_of(x).trace.leaf());
  }

  /// Adds another loss's gradients, to accumulate over batches.
  Gradients& operator+=(Gradients other) {
    statistics_.append(other.statistics_.begin(), other.statistics_.end());
    missed_.append(other.missed_.begin(), other.missed_.end());
    detail::add_leaves(leaves_, other.leaves_);
    return *this;
  }

  /// Scales every gradient.
  Gradients& operator*=(double factor) {
    detail::transform<E>(leaves_, [&](auto value) { return value * factor; });
    return *this;
  }

  friend detail::LeafGradients& leaves_of(Gradients& gradients) { return gradients.leaves_; }
  friend const detail::LeafGradients& leaves_of(const Gradients& gradients) { return gradients.leaves_; }

  friend auto& statistics_of(Gradients& gradients) { return gradients.statistics_; }
  friend const auto& statistics_of(const Gradients& gradients) { return gradients.statistics_; }

  friend const detail::List<detail::LeafId>& missed_by(const Gradients& gradients) { return gradients.missed_; }

 private:
  detail::LeafGradients leaves_;
  detail::List<detail::StatisticUpdate> statistics_;
  detail::List<detail::LeafId> missed_;
};

}  // namespace RAGTAG_NAMESPACE
