// The leaves of a module: parameters, buffers and random keys.
#pragma once

#include <optional>

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/module/initializer.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The default of a layer's option that differs between releases. It is saved with one of the layer's tensors, so that
/// the tensor is always used with the value that it was trained with.
struct SavedDefault {
  double today;          // the default of this release
  double in_old_files;   // for ragtag's files that have no such entry
  double value = today;  // the one in use
};

/// What a parameter or buffer holds beside its values.
struct LeafOptions {
  Initializer initializer{};
  bool trainable = true;
  bool optional = false;
  Int parts = 1;  // equal parts along the first axis, such as gates, which `Misshapen::overlap` copies one by one
  std::optional<double> weight_decay{};
  List<Int> layer_sizes{};     // by axis, for those that are a LayerDim
  bool parts_last = false;     // the parts lie along the last axis instead
  bool takes_overlap = false;  // loads as with `Misshapen::overlap`, whatever the options of `rt::load` say
  std::optional<SavedDefault> saved_default{};
  double rate_factor = 1;  // of the optimiser's learning rate
};

/// A parameter or buffer without its tags.
template <class E>
struct StoredRef {
  Array<E>& array;
  LeafOptions& options;
  bool is_parameter;

  /// Replaces the values, and keeps the identity that gradients and optimisers know it by.
  void set(const Array<E>& values) const {
    if (!array) array.trace = Trace::of_parameter(options.trainable);
    array.shape = values.shape;
    array.storage = values.storage.snapshot();
  }
};

/// Asks the optimiser for buffer = keep * buffer + take * values, if a training step is being recorded.
inline void request_change(const RawArray& buffer, const RawArray& values, double keep, double take) {
  auto* tape = static_cast<Recording*>(RecordingScope::current());
  if (tape != nullptr && is_training())
    tape->statistics.push_back(
        {.buffer = buffer.trace.leaf(), .values = {buffer.shape, values.storage}, .keep = keep, .take = take});
}

/// A tensor that a module owns and a file stores.
template <bool is_parameter, class E, class... Ds>
class Stored : public Tensor<E, Ds...> {
  static_assert(sizeof(Verdict<All<Numbers<E>, NotRagged<Ds>...>>) > 0);

 public:
  Stored() = default;

  /// With the initialiser that `rt::make` will use, such as `rt::init::constant(0)`.
  explicit Stored(Initializer initializer)
      : options_{.initializer = std::move(initializer), .trainable = is_parameter} {}
  // Inlined for each parameter, these two slow a large model's build, and make g++ warn of optional ones.
  RAGTAG_NOINLINE Stored(Stored&&) noexcept = default;
  RAGTAG_NOINLINE ~Stored() = default;
  Stored& operator=(Stored&&) noexcept = default;
  Stored(const Stored&) = delete;  // use rt::clone
  Stored& operator=(const Stored&) = delete;

  friend StoredRef<E> untyped(Stored& leaf) {
    return {Access::array(static_cast<Tensor<E, Ds...>&>(leaf)), leaf.options_, is_parameter};
  }
  friend const std::optional<SavedDefault>& saved_default_of(const Stored& leaf) { return leaf.options_.saved_default; }

  /// The size that `rt::make` will give a `LayerDim`. A layer calls this in its constructor or in `on_make`.
  template <std::derived_from<LayerDim> D>
    requires(Types<Ds...>::template has<D>)
  void set_size(Size<D> size) {
    options_.layer_sizes.resize(sizeof...(Ds), -1);
    options_.layer_sizes[axis_of<D, Types<Ds...>>] = size.value;
  }

  /// For a layer's `on_make`: the initialiser to use, unless it has one already.
  void set_default_initializer(Initializer initializer) {
    if (!options_.initializer) options_.initializer = std::move(initializer);
  }

  /// Says that its first dim consists of equal parts, such as gates, which `Misshapen::overlap` loads one by one.
  void set_parts(std::int64_t parts) {
    check_positive("set_parts", "the number of parts", parts);
    options_.parts = parts;
  }

  /// If optional, `rt::load` leaves it as it is when the file lacks it.
  void set_optional(bool optional) { options_.optional = optional; }

 protected:
  void assign(const Tensor<E, Ds...>& values) {
    if (this->has_values()) check_same("assigning a parameter", array_of(*this).shape, array_of(values).shape);
    const StoredRef<E> leaf = untyped(*this);
    leaf.set(array_of(values));
    // `rt::make` must keep values that were chosen, and a model must not depend on memory that was only borrowed.
    if (leaf.array.storage.is_initial() || leaf.array.storage.is_read_only()) leaf.array.edit();
  }

  LeafOptions options_{.trainable = is_parameter};
};

template <bool is_parameter, class E, class... Ds>
void stored_base(const Stored<is_parameter, E, Ds...>&);

template <class T>
concept StoredLeaf = requires(const T& leaf) { stored_base(leaf); };

}  // namespace detail

/// A learned tensor over the dims `Ds`, like PyTorch's `nn.Parameter`. It works wherever a tensor does, and every tape
/// watches it. `rt::make` gives it values: from its initialiser, or else uniform within 1 / sqrt(fan in).
template <class E, class... Ds>
class Param : public detail::Stored<true, E, Ds...> {
 public:
  using detail::Stored<true, E, Ds...>::Stored;

  /// Sets the values, which `rt::make` then keeps. If it has values already, the sizes must agree.
  Param& operator=(const Tensor<E, Ds...>& values) {
    this->assign(values);
    return *this;
  }

  /// Replaces the optimiser's weight decay for this parameter.
  void set_weight_decay(double decay) {
    check_not_negative("set_weight_decay", "the decay", decay);
    this->options_.weight_decay = decay;
  }

  /// Multiplies the optimiser's learning rate for this parameter.
  void set_rate_factor(double factor) {
    check_not_negative("set_rate_factor", "the factor", factor);
    this->options_.rate_factor = factor;
  }

  /// Whether it gets gradients: PyTorch's `requires_grad`.
  bool trainable() const { return this->options_.trainable; }

  /// Freezes or unfreezes it. A frozen parameter gets no gradient, and optimisers leave it alone.
  void set_trainable(bool trainable) {
    this->options_.trainable = trainable;
    if (this->has_values()) untyped(*this).array.trace.set_trainable(trainable);
  }
};

/// A tensor that is saved with its model but not learned, as with PyTorch's `register_buffer`. It starts as zeros
/// unless it has an initialiser.
template <class E, class... Ds>
class Buffer : public detail::Stored<false, E, Ds...> {
 public:
  using detail::Stored<false, E, Ds...>::Stored;

  /// Sets the values, which `rt::make` then keeps. If it has values already, the sizes must agree.
  Buffer& operator=(const Tensor<E, Ds...>& values) {
    this->assign(values);
    return *this;
  }

  /// In a training step, asks for `buffer += rate * (target - buffer)`. The request travels with the step's
  /// gradients, and the optimiser's `update` carries it out, so that calling a model never changes it.
  void blend(const Tensor<E, Ds...>& target, double rate) const { request(target, 1 - rate, rate); }

  /// In a training step, asks for `buffer += amount`, which the optimiser's `update` carries out.
  void add(const Tensor<E, Ds...>& amount) const { request(amount, 1, 1); }

 private:
  void request(const Tensor<E, Ds...>& values, double keep, double take) const {
    detail::check_same("updating a buffer", detail::array_of(*this).shape, detail::array_of(values).shape);
    detail::request_change(detail::array_of(*this), detail::array_of(values), keep, take);
  }
};

/// A layer's own stream of random numbers. `rt::make` keys it by the seed and the member's path, so that
/// what it gives does not depend on the order in which layers are called.
class RandomKey {
 public:
  RandomKey() = default;

  /// With a given key. `rt::make` replaces it.
  explicit RandomKey(std::uint64_t key) : key_(key) {}

  /// A generator for this call, within a `Training` scope.
  Rng draw() const {
    detail::TrainingState* training = detail::TrainingScope::current();
    if (training == nullptr)
      detail::fail("RandomKey::draw needs an rt::Training or rt::TrainStep scope; check rt::is_training() first");
    return Rng(Seed(training->next_key(key_)));
  }

 private:
  std::uint64_t key_ = 0;
};

}  // namespace RAGTAG_NAMESPACE
