// What the static library `ragtag::compiled` holds. Its CMake target defines RAGTAG_COMPILED, and then a program's
// files take these functions from the library, and do not compile them again. Whatever is not listed still works.
//
// A family is one object file of the library, so that a program links only the families that it uses.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/expr/operators.hpp"
#include "ragtag/io/load.hpp"
#include "ragtag/io/save.hpp"
#include "ragtag/kernels/cpu/formats/compact.hpp"
#include "ragtag/layers/batch_norm.hpp"
#include "ragtag/layers/group_norm.hpp"
#include "ragtag/layers/spec_augment.hpp"
#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/losses/ctc.hpp"
#include "ragtag/losses/transducer.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/ops/attention/attend.hpp"
#include "ragtag/ops/attention/key_value_cache.hpp"
#include "ragtag/ops/attention/positional_encoding.hpp"
#include "ragtag/ops/audio/log_mel.hpp"
#include "ragtag/ops/convolution/convolution.hpp"
#include "ragtag/ops/convolution/pool.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/elementwise/dropout.hpp"
#include "ragtag/ops/indexing/embedding.hpp"
#include "ragtag/ops/indexing/pad.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/indexing/upsample.hpp"
#include "ragtag/ops/normalization/layer_norm.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/ops/products/dot.hpp"
#include "ragtag/ops/products/mixed_precision.hpp"
#include "ragtag/ops/recurrence/recurrent_layer.hpp"
#include "ragtag/ops/recurrence/time_steps.hpp"
#include "ragtag/ops/reductions/argmax.hpp"
#include "ragtag/ops/reductions/cumsum.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/ops/shape/concat.hpp"
#include "ragtag/ops/shape/reshape.hpp"
#include "ragtag/ops/shape/to_and_from_padded.hpp"
#include "ragtag/optim/adam.hpp"
#include "ragtag/optim/clip.hpp"
#include "ragtag/optim/sgd.hpp"
#include "ragtag/search/ctc_beam_search.hpp"
#include "ragtag/tensor/inspect.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off

// A file that nvcc compiles has kernels of its own.
#ifdef __CUDACC__
#define RAGTAG_FAMILY_products(F, E)
#define RAGTAG_FAMILY_formats(F, E)
#define RAGTAG_FAMILY_mixed(F, E)
#define RAGTAG_FAMILY_filters(F, E)
#else
#define RAGTAG_FAMILY_products(F, E) \
  F(multiply_one<E>) \
  F(multiply_all<E>) \
  F(product_kernels<E>) \
  F(contract<E>) \
  F(dot_labelled<E>) \
  F(linear<E, Argument<0>>)

#define RAGTAG_FAMILY_formats(F, E) \
  F(lossless_form<E>) \
  F(int8_form<E>) \
  F(block_form<E>)

#define RAGTAG_FAMILY_mixed(F, E) \
  F(bfloat16_kernels<E>)

#define RAGTAG_FAMILY_filters(F, E) \
  F(to_positions<E>) \
  F(to_pixels<E>) \
  F(to_filters<E>)
#endif

#define RAGTAG_FAMILY_tensors(F, E) \
  F(accumulate<E>) \
  F(run_on_grid<E>) \
  F(fill<E>) \
  F(broadcast_values<E>) \
  F(permute<E>) \
  F(reshape<E>) \
  F(broadcast<E>) \
  F(joint_shape<E>) \
  F(line_up<E>) \
  F(sum_to<E>) \
  F(reduce_values<E, Add>) \
  F(sum_over<E>) \
  F(uniform_mean_over<E>) \
  F(mean_over<E>) \
  F(initialize<E>) \
  F(make_leaf<E>) \
  F(read_values<E>) \
  F(read_overlap<E>) \
  F(printout<E>)

#define RAGTAG_FAMILY_optimizers(F, E) \
  F(update_leaf<AdamMethod<false>, AdamOptions, E>) \
  F(add_step<E, AdamStep<E>>) \
  F(add_step<E, SgdStep<E>>) \
  F(update_statistic<E>) \
  F(gradient_norm<E>) \
  F(clip_gradient_norm<E>) \
  F(clip_gradient_values<E>)

#define RAGTAG_FAMILY_indexing(F, E) \
  F(concat_along<E>) \
  F(slice_along<E>) \
  F(take_along<E>) \
  F(join_along<E>) \
  F(stack_steps<E>) \
  F(pad_along<E>) \
  F(crop_or_pad<E>) \
  F(sparse_map_values<E>) \
  F(sparse_map<E>) \
  F(sparse_map_along<E>) \
  F(upsample_along<E>) \
  F(cumsum_along<E>) \
  F(embed<E>) \
  F(arg_extreme<Maximum, E>) \
  F(extreme_over<Maximum, E>) \
  F(extreme_over<Minimum, E>)

#define RAGTAG_DETAIL_ARITHMETIC(F, E, Op) \
  F(map<E, 2, Binary<Op, Argument<0>, Argument<1>>>) \
  F(map<E, 1, Binary<Op, Argument<0>, Constant>>)
#define RAGTAG_FAMILY_arithmetic(F, E) \
  RAGTAG_DETAIL_ARITHMETIC(F, E, Add) \
  RAGTAG_DETAIL_ARITHMETIC(F, E, Subtract) \
  RAGTAG_DETAIL_ARITHMETIC(F, E, Multiply) \
  RAGTAG_DETAIL_ARITHMETIC(F, E, Divide) \
  F(map<E, 1, Binary<Multiply, Constant, Argument<0>>>) \
  F(map<E, 1, Unary<Negate, Argument<0>>>) \
  F(map<E, 1, Unary<Square, Argument<0>>>) \
  F(map<E, 1, Dropped>)

#define RAGTAG_DETAIL_ACTIVATION(F, E, Op) \
  F(map<E, 1, Unary<Op, Argument<0>>>) \
  F(linear<E, Unary<Op, Argument<0>>>)
#define RAGTAG_FAMILY_activations(F, E) \
  RAGTAG_DETAIL_ACTIVATION(F, E, Relu) \
  RAGTAG_DETAIL_ACTIVATION(F, E, Gelu) \
  RAGTAG_DETAIL_ACTIVATION(F, E, Silu) \
  RAGTAG_DETAIL_ACTIVATION(F, E, Tanh) \
  F(map<E, 1, Unary<Sigmoid, Argument<0>>>) \
  F(map<E, 1, Unary<Exp, Argument<0>>>)

#define RAGTAG_FAMILY_norms(F, E) \
  F(softmax_last<E>) \
  F(log_softmax_last<E>) \
  F(logsumexp_last<E>) \
  F(layer_norm<E>) \
  F(normalize_batch<E>) \
  F(group_norm<E>)

#define RAGTAG_FAMILY_convolutions(F, E) \
  F(im2col<E>) \
  F(sum_taps<E>) \
  F(convolve<E, Argument<0>>) \
  F(pool_last<true, E>) \
  F(pool_last<false, E>) \
  F(log_mel_last<E>) \
  F(spec_augment<E>)

#define RAGTAG_FAMILY_recurrences(F, E) \
  F(recurrent<LstmCell, E>) \
  F(recurrent<GruCell, E>) \
  F(recurrent<RnnCell, E>)

#define RAGTAG_FAMILY_attention(F, E) \
  F(attend<E>) \
  F(add_sinusoids<E>) \
  F(rotate<E>)

#define RAGTAG_FAMILY_losses(F, E) \
  F(cross_entropy_last<E>) \
  F(ctc<E>) \
  F(transducer<E>) \
  F(search_prefixes<E>)

#define RAGTAG_DETAIL_DECLARE(...) extern template decltype(__VA_ARGS__) __VA_ARGS__;
#define RAGTAG_DETAIL_DEFINE(...) template decltype(__VA_ARGS__) __VA_ARGS__;

/// For the library's sources: compiles a family for an element type.
#define RAGTAG_DEFINE_FAMILY(name, E)           \
  namespace RAGTAG_NAMESPACE::detail {          \
  RAGTAG_FAMILY_##name(RAGTAG_DETAIL_DEFINE, E) \
  }

/// Says that a library holds all families for an element type. cmake/ragtag-compiled.cmake reads their names here.
#define RAGTAG_DECLARE_FAMILIES(E) \
  namespace RAGTAG_NAMESPACE::detail { \
  RAGTAG_FAMILY_products(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_formats(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_mixed(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_filters(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_tensors(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_optimizers(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_indexing(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_arithmetic(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_activations(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_norms(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_convolutions(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_recurrences(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_attention(RAGTAG_DETAIL_DECLARE, E) \
  RAGTAG_FAMILY_losses(RAGTAG_DETAIL_DECLARE, E) \
  }

// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

#ifdef RAGTAG_COMPILED
RAGTAG_DECLARE_FAMILIES(float)
#endif

#include "ragtag/core/restore_macros.hpp"
