// The three linear maps of a convolution on the CPU, each by the method that suits its kernel and channels:
//
//   to_positions      pixels to positions      a convolution, or the input's gradient of a transposed one
//   to_pixels         positions to pixels      a transposed convolution, or the input's gradient of a plain one
//   to_filters        both to the weights      the weights' gradient of either
//
// The weights lie [a position's channel][a pixel's channel in its group][tap], as PyTorch's do for both kinds.
#pragma once

#include "ragtag/kernels/cpu/convolution/depthwise.hpp"
#include "ragtag/kernels/cpu/convolution/implicit_gemm.hpp"
#include "ragtag/kernels/cpu/convolution/int8_filters.hpp"
#include "ragtag/kernels/cpu/convolution/phases.hpp"
#include "ragtag/kernels/cpu/convolution/winograd.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
struct ConvolutionPlan {
  enum class Method : std::uint8_t { implicit_gemm, depthwise, winograd };

  Patches patches;
  Int groups, pixel_channels, position_channels;  // the channels are those of one group
  Method method = Method::implicit_gemm;
  Rounding<T> rounding = nullptr;

  /// Winograd's method saves more than bfloat16 would, and needs the digits of floats. A pixel with an odd number of
  /// channels ends with a zero, so a single channel would gain nothing; and a pair must not straddle two groups.
  void choose_method(bool allows_tiles, Rounding<T> wanted) {
    if (pixel_channels == 1 && position_channels == 1) method = Method::depthwise;
    else if (std::is_same_v<T, float> && allows_tiles && groups == 1 &&
             winograd::pays_off(patches, pixel_channels, position_channels))
      method = Method::winograd;
    else if (groups == 1 ? smaller(pixel_channels, position_channels) > 1
                         : pixel_channels % 2 == 0 && position_channels % 2 == 0)
      rounding = wanted;
  }
};

/// The input is in the plan's precision. The bias may be null.
template <class T>
struct ConvolutionCall {
  Factor<T> input;
  const Memory<T>& weights;
  const T* bias;
  T* out;
  RegionKernel<T> epilogue{};
};

inline namespace RAGTAG_CPU {

template <class T>
void run_pass(const ConvolutionPlan<T>& plan, const ConvolutionPass<T>& pass) {
  using Method = typename ConvolutionPlan<T>::Method;
  if (pass.patches.positions == 0 || pass.filters.outputs == 0) return;
  if (const auto* const int8 = Int8Filters<T>::of(pass.filters)) return int8->convolve(pass);
  if (plan.method == Method::depthwise) return convolve_depthwise(pass);
  if constexpr (std::is_same_v<T, float>) {
    if (plan.method == Method::winograd) return winograd::convolve(product_kernels<T>(), pass);
  }
  convolve_patches(product_kernels<T>(), pass);
}

template <class T>
void to_positions(const ConvolutionPlan<T>& plan, const ConvolutionCall<T>& call) {
  List<Int> taps(plan.patches.taps());
  std::iota(taps.begin(), taps.end(), Int{0});
  const Filters<T> filters{.weights = call.weights,
                           .groups = plan.groups,
                           .inputs = plan.pixel_channels,
                           .outputs = plan.position_channels,
                           .all_taps = taps.size(),
                           .taps = taps,
                           .transposed = false};
  run_pass(plan, ConvolutionPass<T>{.patches = plan.patches,
                                    .filters = filters,
                                    .pixels = view_of(call.input),
                                    .bias = call.bias,
                                    .out = call.out,
                                    .epilogue = call.epilogue,
                                    .rounding = plan.rounding});
}

template <class T>
void to_pixels(const ConvolutionPlan<T>& plan, const ConvolutionCall<T>& call) {
  const Patches& patches = plan.patches;
  const Grid<T> results{patches.pixels, plan.groups * plan.pixel_channels};
  if (results.rows == 0 || results.columns == 0) return;
  const auto run_phase = [&](const Phase& phase, T* out, RegionKernel<T> epilogue) {
    const Filters<T> filters{.weights = call.weights,
                             .groups = plan.groups,
                             .inputs = plan.position_channels,
                             .outputs = plan.pixel_channels,
                             .all_taps = patches.taps(),
                             .taps = phase.taps,
                             .transposed = true};
    run_pass(plan, ConvolutionPass<T>{.patches = phase.patches,
                                      .filters = filters,
                                      .pixels = view_of(call.input),
                                      .bias = call.bias,
                                      .out = out,
                                      .epilogue = epilogue,
                                      .rounding = plan.rounding});
  };
  const Coordinates strides{patches.axes[0].stride, patches.axes[1].stride, patches.axes[2].stride};
  if (strides == Coordinates{1, 1, 1})
    return run_phase(phase_of(patches, {}, results.columns), call.out, call.epilogue);

  const Coordinates counts = phase_counts(patches);
  if (counts != strides && call.bias != nullptr) assign(results, call.out, per_column(call.bias));
  else if (counts != strides) fill<T>(call.out, results.rows * results.columns, 0);
  for (Int i = 0; i < volume(counts); ++i) {
    const Phase phase =
        phase_of(patches, {i / counts[2] / counts[1], i / counts[2] % counts[1], i % counts[2]}, results.columns);
    Memory<T> own(phase.patches.positions * results.columns);
    run_phase(phase, own.write(), {});
    copy_boxes(Backend<T>{}, phase.scatter, own.read(), call.out);
  }
  if (call.epilogue) run_on_grid(results, call.epilogue);
}

/// Writes the weights' gradient. `pixels` and `positions` are in the plan's precision.
template <class T>
void to_filters(const ConvolutionPlan<T>& plan, const Factor<T>& pixels, const Factor<T>& positions, T* out) {
  using Method = typename ConvolutionPlan<T>::Method;
  const Int taps = plan.patches.taps();
  const Int inputs = round_up(plan.pixel_channels, plan.rounding != nullptr ? 2 : 1);
  const Int outputs = plan.position_channels;
  const Int size = plan.groups * taps * inputs * outputs;
  const Int group_weights = taps * plan.pixel_channels * outputs;
  if (size == 0 || plan.patches.positions == 0) return fill<T>(out, plan.groups * group_weights, 0);
  Memory<T> sums(size);
  const FilterGradientPass<T> pass{.patches = plan.patches,
                                   .groups = plan.groups,
                                   .inputs = inputs,
                                   .outputs = outputs,
                                   .pixels = view_of(pixels),
                                   .dy = view_of(positions),
                                   .sums = sums.write(),
                                   .rounding = plan.rounding};
  if (plan.method == Method::winograd) {
    if constexpr (std::is_same_v<T, float>) winograd::sum_filter_gradients(pass);
  } else {
    Memory<T> part_sums = pass.parts() > 1 ? Memory<T>(pass.parts() * size) : sums;
    if (plan.method == Method::depthwise) sum_depthwise_gradients(pass, part_sums.write());
    else sum_patch_gradients(product_kernels<T>(), pass, part_sums.write());
    if (pass.parts() > 1) sum_columns<T>(pass.parts(), size, cells(part_sums.read()), pass.sums);
  }

  const bool has_groups_last = plan.method == Method::depthwise;
  Box box;
  box.add(Box::Side{
      .extent = plan.groups, .from_stride = has_groups_last ? 1 : size / plan.groups, .to_stride = group_weights});
  box.add(Box::Side{.extent = plan.pixel_channels, .from_stride = outputs, .to_stride = taps});
  box.add(Box::Side{.extent = outputs, .from_stride = 1, .to_stride = plan.pixel_channels * taps});
  box.add(Box::Side{.extent = taps, .from_stride = has_groups_last ? plan.groups : inputs * outputs, .to_stride = 1});
  copy_boxes(Backend<T>{}, {box}, sums.read(), out);
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
