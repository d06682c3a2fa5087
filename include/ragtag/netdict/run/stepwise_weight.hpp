// A weight that each step of a loop multiplies with a few rows. A gradient for each step would write and add a whole
// matrix every time, which takes longer than the step's products. So the steps only keep their inputs and their
// results' gradients, and one product over all of them follows.
#pragma once

#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/products/linear.hpp"
#include "ragtag/ops/shape/concat.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
class StepwiseWeight {
 public:
  /// `weight` is [out, in], and is being recorded.
  explicit StepwiseWeight(const Array<E>& weight)
      : weight_(weight.detached()), done_(filled<E>(Shape(List<Axis>{}), 0)) {
    // This comes before all steps on the tape, and so runs after them.
    record(done_, [uses = uses_, to_weight = gradient_edge(weight), affine = affine_of(weight, {}),
                   shape = weight.shape](const Array<E>&) {
      const Array<E> x = concat_arrays(std::exchange(uses->inputs, {}), 0);
      const Array<E> dy = concat_arrays(std::exchange(uses->gradients, {}), 0);
      Array<E> dw(shape);
      multiply(affine.weight_gradient(x.shape[0].size, frames_of(dy, affine.rounding).factor(),
                                      frames_of(x, affine.rounding).factor(), dw.write()));
      to_weight.add(std::move(dw));
    });
  }

  /// Whether the rows are so few that this pays.
  static bool suits(const Array<E>& x, const Array<E>& weight) {
    return x.shape.rows(x.shape.rank() - 1) < smaller(weight.shape[0].size, weight.shape[1].size);
  }

  /// x W' + b
  Array<E> operator()(const Array<E>& x, const Array<E>& bias) const {
    const Array<E> product = linear("its input", x, weight_, bias);
    Array<E> y = product.detached();
    record(y, [uses = uses_, rows = as_rows(x), to_product = gradient_edge(product), to_done = gradient_edge(done_),
               token = done_.detached()](const Array<E>& dy) {
      uses->inputs.push_back(rows);
      uses->gradients.push_back(as_rows(dy));
      to_product.add(dy);
      to_done.add(token);
    });
    return y;
  }

 private:
  struct Uses {
    List<Array<E>> inputs;
    List<Array<E>> gradients;
  };

  static Array<E> as_rows(const Array<E>& x) {
    return x.viewed_as(Shape({{{}, x.shape.rows(x.shape.rank() - 1)}, x.shape.back()}));
  }

  Array<E> weight_;
  Array<E> done_;
  std::shared_ptr<Uses> uses_ = std::make_shared<Uses>();
};

}  // namespace RAGTAG_NAMESPACE::detail::net
