// Attention's inputs: as an op gives them, as the kernels read them, and as the targets of their gradients.
#pragma once

#include <algorithm>
#include <optional>

#include "ragtag/ops/attention/position_table.hpp"
#include "ragtag/ops/attention/score_terms.hpp"
#include "ragtag/ops/products/epilogue.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Queries, keys and values as columns of arrays, which may be the same one.
template <class E>
struct AttentionInputs {
  /// Where one of the three lies.
  struct Part {
    int array = 0;
    Int first_column = 0;
  };

  List<Array<E>> arrays;  // [..., time, features]
  Part queries{}, keys{}, values{};
  Int width = 0;
  std::optional<List<KeyRange>> cached{};  // if set, keys and values are these rows of [frames, features]
  List<Int> dropped{};                     // how many earlier keys each cached sequence has forgotten; or empty
  ScoreTerms<E> terms{};

  const Shape& shape(Part part) const { return arrays[part.array].shape; }
};

/// What the kernels read of those inputs, and the tape keeps.
template <class E>
class AttentionOperands {
  using Part = typename AttentionInputs<E>::Part;

 public:
  /// `rounding` is the products', and `score_rounding` what the queries and keys get beforehand. `positions` may be
  /// empty; else its frames are those of the queries, and then those of the keys.
  AttentionOperands(const AttentionInputs<E>& inputs, const Array<E>& relative, PositionTable<E> positions,
                    Rounding<E> rounding, Rounding<E> score_rounding)
      : queries_(columns_of(inputs, inputs.queries, score_rounding)),
        keys_(columns_of(inputs, inputs.keys, score_rounding)),
        values_(columns_of(inputs, inputs.values, rounding)),
        relative_(relative.storage.snapshot()),
        mask_(inputs.terms.mask.array.storage.snapshot()),
        bias_(inputs.terms.bias.array.storage.snapshot()),
        positions_(std::move(positions)),
        rounding_(rounding) {}

  AttentionCall<E> call(const AttentionPlan& plan) const {
    const Angles<E> angles = positions_.angles();
    const Int queries = angles ? plan.query_starts.back() : 0;
    return {.plan = plan,
            .queries = queries_.read(),
            .keys = keys_.read(),
            .values = values_.read(),
            .relative = relative_.read(),
            .mask = mask_.read(),
            .bias = bias_.read(),
            .query_angles = angles.part(0, queries),
            .key_angles = angles.part(queries, angles.frames - queries),
            .rounding = rounding_};
  }

 private:
  struct SomeColumns {
    FrameMatrix<E> matrix;
    Int first;

    Columns<In<E>> read() const {
      const Factor<E> all = matrix.factor();
      return {all.data + (all.is_rounded ? first / 2 : first), all.stride};
    }
  };

  /// Parts of one array share its matrix. A device's kernels read floats, and round them themselves.
  SomeColumns columns_of(const AttentionInputs<E>& inputs, Part part, Rounding<E> rounding) {
    if constexpr (!HostElement<E>) rounding = nullptr;
    if (part.array != last_.array || rounding != last_.rounding)
      last_ = {.array = part.array, .rounding = rounding, .matrix = frames_of(inputs.arrays[part.array], rounding)};
    return {.matrix = last_.matrix, .first = part.first_column};
  }

  struct {
    int array = -1;
    Rounding<E> rounding = nullptr;
    FrameMatrix<E> matrix{};
  } last_;
  SomeColumns queries_, keys_, values_;
  Memory<E> relative_, mask_, bias_;
  PositionTable<E> positions_;
  Rounding<E> rounding_;
};

/// Where the gradients of those inputs go.
template <class E>
class AttentionEdges {
  using Part = typename AttentionInputs<E>::Part;

 public:
  AttentionEdges(const AttentionInputs<E>& inputs, const Array<E>& relative)
      : queries_(inputs.queries), keys_(inputs.keys), values_(inputs.values) {
    for (const Array<E>& array : inputs.arrays) targets_.push_back({gradient_edge(array), array.shape});
    for (const Array<E>* term : {&relative, &inputs.terms.bias.array})
      targets_.push_back({gradient_edge(*term), term->shape});
  }

  explicit operator bool() const {
    return std::any_of(targets_.begin(), targets_.end(), [](const Target& to) { return static_cast<bool>(to.edge); });
  }

  /// Lets `backward` add to gradients of zeros, and sends them on.
  void collect(FunctionRef<const AttentionGradients<E>&> backward) const {
    const Int terms = targets_.size() - 2;
    List<Array<E>> gradients;
    for (Int i = 0; i < targets_.size(); ++i)
      gradients.push_back(i < terms || targets_[i].edge ? filled<E>(targets_[i].shape, 0) : Array<E>());
    const auto columns = [&](Part part) {
      return Columns<Out<E>>{gradients[part.array].write() + part.first_column, targets_[part.array].shape.back().size};
    };
    backward(AttentionGradients<E>{.queries = columns(queries_),
                                   .keys = columns(keys_),
                                   .values = columns(values_),
                                   .relative = gradients[terms].write(),
                                   .bias = gradients[terms + 1].write()});
    for (Int i = 0; i < targets_.size(); ++i) targets_[i].edge.add(std::move(gradients[i]));
  }

 private:
  struct Target {
    GradientEdge<E> edge;
    Shape shape;
  };

  List<Target> targets_;  // the arrays, the relative scores and the bias
  Part queries_, keys_, values_;
};

}  // namespace RAGTAG_NAMESPACE::detail
