// Cross-entropy of logits against labels: -log softmax(logits)[label].
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The forward kernel: loss = -log softmax(logits)[label], for each row.
template <class E>
struct LabelLoss {
  typename Normalizer<E>::View normalizer;
  In<E> logits;
  In<E, Label> labels;
  Int classes;
  Out<E> loss;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    if (threads.thread() == 0) loss[row] = -normalizer.log_probability(logits[row * classes + labels[row]], row);
  }
};

/// The one-hot term of the backward pass.
template <class E>
struct SubtractAtLabel {
  In<E> dy;
  In<E, Label> labels;
  Int classes;
  Out<E> gradient;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    if (threads.thread() == 0) gradient[row * classes + labels[row]] -= dy[row];
  }
};

/// The logits have the labels' axes and then the classes. The gradient is softmax(logits) - one_hot(label).
template <class E>
Array<E> cross_entropy_last(const Array<E>& logits, const Array<Label>& host_labels) {
  const TimedOp timed("cross_entropy");
  check_same("cross_entropy", host_labels.shape, logits.shape);
  check_same("cross_entropy", logits.shape.back(), Axis{{}, host_labels.classes});
  const Grid<E> grid = rows_of<E>(logits.shape);
  const auto labels = upload<E>(host_labels.read(), grid.rows);
  Array<E> loss(host_labels.shape);
  Normalizer<E> normalizer(grid.rows);
  normalizer.run(grid, logits.read(),
                 whole_row_step(LabelLoss<E>{.normalizer = normalizer.view(),
                                             .logits = logits.read(),
                                             .labels = labels.read(),
                                             .classes = grid.columns,
                                             .loss = loss.write()}));
  if (const auto to_logits = gradient_edge(logits)) {
    record(loss, [=, logits = logits.detached()](const Array<E>& dy) {
      Array<E> gradient(logits.shape);
      for_each_row(
          grid, assigned<E>(gradient.write(), normalizer.probabilities(logits.read()) * per_row(dy.read())),
          whole_row_step(SubtractAtLabel<E>{
              .dy = dy.read(), .labels = labels.read(), .classes = grid.columns, .gradient = gradient.write()}));
      to_logits.add(std::move(gradient));
    });
  }
  return loss;
}

template <class Logits, class Labels>
struct CrossEntropyRules {
  using Classes = First<typename ElementTraits<ElementOf<Labels>>::ClassDims>;
  using Rest = Without<DimsOf<Logits>, Types<Classes>>;
  using Type = Gives<ElementOf<Logits>, Rest, Numbers<ElementOf<Logits>>, Labelling<ElementOf<Labels>>,
                     HasDims<DimsOf<Logits>, Classes>, NotRagged<Classes>, SameDims<Rest, DimsOf<Labels>>>;
};

}  // namespace detail

/// -log softmax(logits)[label]: logits over `..., V` and labels of `V` over `...` give a loss over `...`. The labels'
/// element type names the dim of the classes. PyTorch's `F.cross_entropy` with `reduction="none"`.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CrossEntropyRules<Logits, Labels>::Type::Result cross_entropy(const Logits& logits,
                                                                               const Labels& labels) {
  using Rules = detail::CrossEntropyRules<Logits, Labels>;
  const TensorOf<ElementOf<Labels>, typename Rules::Rest>& aligned = labels;
  return detail::ResultOf<typename Rules::Type>(detail::cross_entropy_last(
      detail::array_of(detail::moved_last<typename Rules::Classes>(logits)), detail::array_of(aligned)));
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CrossEntropyRules<Logits, Labels>::Type::Error cross_entropy(const Logits&, const Labels&);

}  // namespace RAGTAG_NAMESPACE
