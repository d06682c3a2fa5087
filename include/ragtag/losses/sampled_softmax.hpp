// An output layer for a large vocabulary (Jean and others, 2015). In training it scores only the labels and a sample
// of the other classes.
#pragma once

#include <map>

#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/ops/indexing/sparse_embedding.hpp"
#include "ragtag/ops/products/linear.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {

/// The distribution from which `rt::SampledSoftmax` draws its classes.
enum class Sampler : std::uint8_t {
  uniform,      ///< all classes alike
  log_uniform,  ///< Zipf's, for classes in order of falling frequency
  unigram,      ///< by the counts of the labels seen in training
};

/// Options of `rt::SampledSoftmax`.
struct SampledSoftmaxOptions {
  std::int64_t samples = 128;              ///< the number of classes drawn for a batch
  Sampler sampler = Sampler::log_uniform;  ///< `log_uniform`, `uniform` or `unigram`
  bool remove_accidental_hits = true;      ///< a sampled class is left out where it is the label
};

namespace detail {

/// A sample of classes without repeats: it draws until it has enough different ones.
class ClassSample {
 public:
  List<Int> classes;

  /// `counts` is empty unless the sampler is `unigram`.
  ClassSample(const SampledSoftmaxOptions& options, Int size, const List<double>& counts, Rng rng)
      : sampler_(options.sampler), size_(size) {
    for (const double count : counts) cumulative_counts_.push_back(cumulative_counts_.back() + count);
    std::map<Int, Int> drawn;
    for (; classes.size() < options.samples; ++tries_) {
      const Int next = draw(rng.uniform());
      const bool is_new = drawn.insert({next, classes.size()}).second;
      if (is_new) classes.push_back(next);
    }
  }

  /// The log of the probability that a class is in the sample, given the number of draws that it took.
  double log_expected_count(Int label) const {
    return std::log(-std::expm1(tries_ * std::log1p(cumulative(label) - cumulative(label + 1))));
  }

 private:
  /// The probability of the classes before `label`.
  double cumulative(Int label) const {
    const auto position = static_cast<double>(label);
    const auto size = static_cast<double>(size_);
    if (sampler_ == Sampler::unigram) return cumulative_counts_[label] / cumulative_counts_.back();
    return sampler_ == Sampler::uniform ? position / size : std::log1p(position) / std::log1p(size);
  }

  /// The inverse of `cumulative`, by bisection.
  Int draw(double uniform) const {
    Int low = 0;
    Int high = size_;
    while (high - low > 1) {
      const Int middle = (low + high) / 2;
      if (cumulative(middle) <= uniform) low = middle;
      else high = middle;
    }
    return low;
  }

  Sampler sampler_;
  Int size_;
  double tries_ = 0;
  List<double> cumulative_counts_{0};
};

/// `x` is [frames, features]. Returns [frames, 1 + samples]: the logit of each frame's label, and then those of the
/// sample. Each has the log of its class's expected count subtracted.
template <class E>
Array<E> sampled_logits(const Array<E>& x, const Array<Label>& labels, const Array<E>& weight, const Array<E>& bias,
                        const ClassSample& sample, bool removes_hits) {
  List<Int> used = sample.classes;
  List<Int> label_rows;
  std::map<Int, Int> row_of_class;
  for (Int i = 0; i < used.size(); ++i) row_of_class[used[i]] = i;
  for (Int i = 0; i < labels.size(); ++i) {
    const auto [place, is_new] = row_of_class.try_emplace(labels.read()[i], used.size());
    if (is_new) used.push_back(place->first);
    label_rows.push_back(place->second);
  }
  List<double> log_expected_counts;
  for (const Int label : used) log_expected_counts.push_back(sample.log_expected_count(label));
  const auto combined = [](const auto& f, const Array<E>& a, const Array<E>& b) {
    return map("SampledSoftmax", f, Operands<E, 2>{whole(a), whole(b)});
  };
  constexpr Argument<0> a;
  constexpr Argument<1> b;
  const Array<E> rows = sparse_embedding(weight, used);
  const Array<E> biases = sparse_embedding(bias, used);
  const Array<E> shifts = combined(a - b, biases, from_values<E>(biases.shape, log_expected_counts));

  const List<Int> sample_rows = all_rows(sample.classes.size());
  Array<E> sample_logits =
      linear("SampledSoftmax", x, take_along(rows, 0, sample_rows), take_along(shifts, 0, sample_rows));
  if (removes_hits) {
    List<Scalar<E>> hits(sample_logits.size());
    for (Int i = 0; i < label_rows.size(); ++i) {
      if (label_rows[i] < sample_rows.size())
        hits[i * sample_rows.size() + label_rows[i]] = -std::numeric_limits<Scalar<E>>::infinity();
    }
    sample_logits = combined(a + b, sample_logits, from_values<E>(sample_logits.shape, hits));
  }
  const Array<E> label_logits = combined(a + b, sum_over(combined(a * b, x, take_along(rows, 0, label_rows)), {1}),
                                         take_along(shifts, 0, label_rows));
  return concat_arrays<E>({reshape(label_logits, label_logits.shape.appended({{}, 1})), sample_logits}, 1);
}

/// `counts` is null unless the sampler is `unigram`. These labels join them at the next update.
template <class E>
Array<E> sampled_loss(const Array<E>& x, const Array<Label>& labels, const Array<E>& weight, const Array<E>& bias,
                      const Array<E>* counts, const SampledSoftmaxOptions& options, const RandomKey& key) {
  check_same("SampledSoftmax", labels.shape, x.shape);
  check_same("SampledSoftmax", weight.shape[0], {{}, labels.classes});
  List<double> seen;
  if (counts != nullptr) {
    for (const auto count : download<E>(counts->storage, labels.classes)) seen.push_back(count);
    List<double> more(labels.classes);
    for (Int i = 0; i < labels.size(); ++i) ++more[labels.read()[i]];
    request_change(*counts, from_values<E>(counts->shape, more), 1, 1);
  }
  const ClassSample sample(options, labels.classes, seen, key.draw());
  const Shape rows({{{}, labels.size()}, x.shape.back()});
  Array<Label> true_classes = from_values<Label>(rows.pick({0}), List<int>(labels.size()));
  true_classes.classes = 1 + options.samples;
  const Array<E> logits =
      sampled_logits(reshape(x, rows), labels, weight, bias, sample, options.remove_accidental_hits);
  return reshape(cross_entropy_last(logits, true_classes), labels.shape);
}

}  // namespace detail

/// An output layer for a large vocabulary (Jean and others, 2015). In training, `loss` scores only the labels and a
/// sample of the classes. Options: `SampledSoftmaxOptions`.
template <class In, class Vocab, class E = float>
struct SampledSoftmax {
  using Input = In;
  using Output = Vocab;
  static constexpr bool frame_wise = true;

  SampledSoftmaxOptions options;
  Param<E, Vocab, In> weight;
  Param<E, Vocab> bias{init::constant(0)};
  std::optional<Buffer<E, Vocab>> counts;  ///< of the labels seen so far, for `Sampler::unigram`
  RandomKey key;
  RAGTAG_MODULE(options, weight, bias, counts, key);

  SampledSoftmax() = default;

  /// With options, which go in braces: `rt::SampledSoftmax<In, Vocab>{{.samples = 512}}`.
  SampledSoftmax(SampledSoftmaxOptions chosen) : options(chosen) {
    check_positive("SampledSoftmax", "samples", options.samples);
    if (options.sampler == Sampler::unigram) counts.emplace(init::constant(1));
  }

  /// Called by `rt::make`. Checks that there are no more samples than classes.
  void on_make(const auto& sizes) const {
    if (const auto size = sizes.template size<Vocab>(); options.samples > size)
      detail::fail<ShapeError>("SampledSoftmax: there are ", options.samples, " samples, but only ", size, " classes");
  }

  /// `..., In` to the logits of all classes over `..., Vocab`, as a `Linear` layer gives them.
  template <AnyTensor X>
  typename FeatureRule<In, Vocab, E, X>::Result operator()(const X& x) const {
    return detail::moved_back<detail::ResultOf<FeatureRule<In, Vocab, E, X>>, Vocab>(
        detail::linear("SampledSoftmax", detail::array_of(detail::moved_last<In>(x)), detail::array_of(weight),
                       detail::array_of(bias)));
  }
  template <AnyTensor X>
  typename FeatureRule<In, Vocab, E, X>::Error operator()(const X&) const;

  /// The cross-entropy of `x` over `..., In` with labels over `...`: among a sample of the classes in training, and
  /// else among all.
  template <class... Ds>
  Tensor<E, Ds...> loss(const std::type_identity_t<Tensor<E, Ds..., In>>& x,
                        const Tensor<Index<Vocab>, Ds...>& labels) const {
    if (!is_training()) return cross_entropy((*this)(x), labels);
    return Tensor<E, Ds...>(detail::sampled_loss(detail::array_of(x), detail::array_of(labels),
                                                 detail::array_of(weight), detail::array_of(bias),
                                                 counts ? &detail::array_of(*counts) : nullptr, options, key));
  }
};

}  // namespace RAGTAG_NAMESPACE
