// Cross-entropy against distributions: smoothed labels, dense targets, and the prediction itself.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/losses/one_hot.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/elementwise/comparisons.hpp"
#include "ragtag/ops/indexing/gather.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {

/// Where a label smoothing of e puts the probability, with n classes.
enum class Smoothing : std::uint8_t {
  all_classes,    ///< PyTorch's: 1 - e on the label, and e / n more on every class
  other_classes,  ///< RETURNN's: 1 - e on the label and e / (n - 1) on each other; the targets' entropy is taken off
  gaussian,       ///< RETURNN's: the normal density around the label, with a deviation of 1 - e; the same is taken off
};

/// Options of `rt::cross_entropy` with labels.
struct CrossEntropyOptions {
  double label_smoothing = 0;                    ///< from 0 to 1
  Smoothing smoothing = Smoothing::all_classes;  ///< where the smoothed probability goes
  double focal = 0;            ///< weights the loss by (1 - p)^focal, where p is the label's probability
  bool probabilities = false;  ///< the input holds probabilities, and not logits
};

namespace detail {

/// Below this a probability counts as this, so that its logarithm is finite.
inline constexpr double least_probability = 1e-20;

template <class Classes, class X>
PlainTensor<X> log_probabilities_of(const X& x, bool probabilities) {
  if (!probabilities) return log_softmax<Classes>(x);
  return fuse([](auto p) { return log(maximum(p, least_probability)); }, x);
}

/// -t log p, which is 0 for a target of 0 even if p is.
inline constexpr auto cross_entropy_term = [](auto target, auto log_p) {
  return -target * where(target == 0, maximum(log_p, -1e30), log_p);
};

/// (1 - p)^power, with a finite derivative at p = 1.
inline auto focal_factor(auto log_p, double power) { return pow(maximum(1 - exp(log_p), least_probability), power); }

/// A loss for each frame, from tensors of one set of dims.
template <class Classes, class X, class... Others>
using FrameLossRule =
    Gives<ElementOf<X>, Without<DimsOf<X>, Types<Classes>>, Alike<X, Others...>, HasDims<DimsOf<X>, Classes>,
          CanMoveLast<Classes, DimsOf<X>>, SameDims<DimsOf<X>, DimsOf<Others>>...>;

}  // namespace detail

/// Cross-entropy with label smoothing or as a focal loss (Lin and others, 2017): logits over `..., V` and labels of `V`
/// over `...` give a loss over `...`.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CrossEntropyRules<Logits, Labels>::Type::Result cross_entropy(const Logits& logits,
                                                                               const Labels& labels,
                                                                               const CrossEntropyOptions& options) {
  using Rules = detail::CrossEntropyRules<Logits, Labels>;
  using Classes = typename Rules::Classes;
  using Loss = detail::ResultOf<typename Rules::Type>;
  const double epsilon = options.label_smoothing;
  check_probability("cross_entropy", "label_smoothing", epsilon);
  check_not_negative("cross_entropy", "focal", options.focal);
  if (epsilon == 0 && options.focal == 0 && !options.probabilities) return cross_entropy(logits, labels);
  const auto log_p = detail::log_probabilities_of<Classes>(logits, options.probabilities);
  const detail::Axis& classes = detail::array_of(log_p).shape[detail::axis_of<Classes, DimsOf<Logits>>];
  detail::check_same("cross_entropy", classes, {{}, detail::array_of(labels).classes});

  const Loss at_label = gather(log_p, labels);
  Loss loss = -at_label;
  if (epsilon > 0) {
    const auto n = static_cast<double>(classes.size);
    const bool on_all = options.smoothing == Smoothing::all_classes;
    if (!on_all && (n < 2 || epsilon == 1))
      detail::fail("cross_entropy: this smoothing needs two classes, and must be under 1");
    const double other_weight = epsilon / (on_all ? n : n - 1);
    const double label_weight = on_all ? 1 - epsilon : 1 - epsilon - other_weight;
    if (options.smoothing == Smoothing::gaussian) {
      const double height = std::numbers::inv_sqrtpi / std::numbers::sqrt2 / (1 - epsilon);
      const auto targets = detail::for_each_class<ElementOf<Logits>>(labels, [=](auto class_index, auto label) {
        return height * exp(-0.5 * square((class_index - label) / (1 - epsilon)));
      });
      loss = sum<Classes>(fuse(detail::cross_entropy_term, targets, log_p));
    } else {
      loss = label_weight * loss - other_weight * sum<Classes>(log_p);
    }
    if (!on_all) loss += (1 - epsilon) * std::log(1 - epsilon) + epsilon * std::log(other_weight);
  }
  if (options.focal == 0) return loss;
  return fuse([&](auto plain, auto log_label) { return plain * detail::focal_factor(log_label, options.focal); }, loss,
              at_label);
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CrossEntropyRules<Logits, Labels>::Type::Error cross_entropy(const Logits&, const Labels&,
                                                                              const CrossEntropyOptions&);

/// Options of `rt::cross_entropy` with dense targets.
struct SoftCrossEntropyOptions {
  double focal = 0;            ///< weights each class's term by (1 - p)^focal
  bool probabilities = false;  ///< the input holds probabilities, and not logits
};

/// -sum(targets * log softmax(logits)) along `Classes`: two tensors over `..., Classes` give a loss over `...`.
/// PyTorch's `F.cross_entropy` with class probabilities and `reduction="none"`.
template <class Classes, AnyTensor Logits, AnyTensor Targets>
  requires AnyDim<Classes>
typename detail::FrameLossRule<Classes, Logits, Targets>::Result cross_entropy(
    const Logits& logits, const Targets& targets, const SoftCrossEntropyOptions& options = {}) {
  check_not_negative("cross_entropy", "focal", options.focal);
  const auto log_p = detail::log_probabilities_of<Classes>(logits, options.probabilities);
  if (options.focal == 0) return sum<Classes>(fuse(detail::cross_entropy_term, targets, log_p));
  return sum<Classes>(
      fuse([&](auto t, auto l) { return detail::cross_entropy_term(t, l) * detail::focal_factor(l, options.focal); },
           targets, log_p));
}
template <class Classes, AnyTensor Logits, AnyTensor Targets>
  requires AnyDim<Classes>
typename detail::FrameLossRule<Classes, Logits, Targets>::Error cross_entropy(const Logits&, const Targets&,
                                                                              const SoftCrossEntropyOptions& = {});

/// The entropy, in nats, of softmax(logits) along `Classes`: `..., Classes` to `...`.
template <class Classes, AnyTensor Logits>
typename detail::FrameLossRule<Classes, Logits>::Result entropy(const Logits& logits) {
  return sum<Classes>(
      fuse([](auto log_p) { return -exp(log_p) * maximum(log_p, -1e30); }, log_softmax<Classes>(logits)));
}
template <class Classes, AnyTensor Logits>
typename detail::FrameLossRule<Classes, Logits>::Error entropy(const Logits&);

}  // namespace RAGTAG_NAMESPACE
