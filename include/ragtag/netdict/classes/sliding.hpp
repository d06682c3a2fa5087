// The layer classes that slide a window: convolution, pooling and their kin. "same" is TensorFlow's, for each sequence.
#pragma once

#include "ragtag/netdict/build/loop_body.hpp"
#include "ragtag/netdict/classes/reducing.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline constexpr Int max_window = Int{1} << 16;

inline PerDim per_dim(const List<Int>& n) {
  return n.size() == 1 ? PerDim(n[0]) : n.size() == 2 ? PerDim{n[0], n[1]} : PerDim{n[0], n[1], n[2]};
}

inline List<Int> window_sizes(Options& o, const char* key) {
  List<Int> sizes = o.integers(key, std::ssize(as_list(o.required(key))), {}, 1);
  if (sizes.empty() || sizes.size() > 3 || *std::ranges::max_element(sizes) > max_window ||
      shape_of(sizes).size() > max_window)
    fail(key, " must have 1 to 3 numbers, with a product of at most ", max_window);
  return sizes;
}

inline Padding padding_of(Options& o, Int dims, const char* otherwise) {
  if (const Json* given = o.find("padding"); given != nullptr && !given->is_string())
    return sides(per_dim(o.integers("padding", dims, {}, 0)), per_dim(o.integers("padding", dims, {}, 0)));
  const std::string rule = o.one_of("padding", "same valid causal", otherwise);
  return rule == "same" ? same_tensorflow : rule == "valid" ? valid : causal;
}

/// With `count` spatial axes and then the features at its end.
inline Var with_spatial_axes(Options& o, const Var& x, Int count) {
  const Axes spatial =
      o.has("in_spatial_dims") ? x->axes(*o.find("in_spatial_dims")) : x->spatial() - x->of_role(Role::feature);
  if (spatial.size() != count || !x->has(Role::batch) || spatial.has(0) || spatial.has(x->axis(Role::feature)))
    fail<ShapeError>("its window has ", count, " axes, but its input ", x->described(), " has ", spatial.size(),
                     " spatial ones");
  const Var y = moved_last(x, spatial + Axes{x->axis(Role::feature)});
  y->width();
  return y;
}

/// The layout after a window has slid over the axes from `first` on.
inline Layout after_sliding(const Var& x, int first, const List<SlidingWindow>& windows) {
  Layout layout = x->dense();
  for (int axis = first; const SlidingWindow& window : windows) {
    const bool keeps_lengths =
        window.stride == 1 && (window.rule != valid || window.left + window.right == window.span());
    if (!keeps_lengths) layout.dims[axis] = resized_axis(x, axis, [&](Int size) { return window.output_length(size); });
    ++axis;
  }
  return layout;
}

/// `weight` is TensorFlow's: [kernel..., in, out], or if transposed [kernel..., out, in].
inline Var convolved(const Convolution& convolution, const Var& x, const Var& weight, const Var& bias,
                     const Layout& layout) {
  const int dims = weight->rank() - 2;
  const Var by_output = permuted(weight, Axes{dims + 1, dims} + Axes::range(0, dims));
  return x.graph().add(op::Convolve{convolution}, {x, by_output, bias}, layout, liftable);
}

/// From the layer that the option "filter" names, or else a parameter.
inline Var filter_of(Call& call, const char* key, const List<Int>& sizes) {
  Var given = call.operand("filter");
  if (!given) return call.parameter(key, sizes, call.value("forward_weights_init", "glorot_uniform"));
  if (given->sizes(given->all()) != sizes)
    fail<ShapeError>("its filter is ", given->described(), ", but must be ", json_list(sizes));
  return given;
}

inline Var bias_of(Call& call, Int outputs, bool by_default) {
  const Json first_values = call.value("bias_init", 0);
  if (!call.flag("with_bias", by_default || call.has("bias"))) return {};
  return call.has("bias") ? shaped_as(call.operand("bias"), layout_of({outputs}), {})
                          : call.parameter("bias", {outputs}, first_values);
}

inline Output with_named_axes(Call& call, const Var& y, int dims) {
  return activated(call.named(y, Axes::range(y->rank() - 1 - dims, y->rank() - 1), "out_spatial_dims"),
                   call.word("activation"));
}

inline Output conv_layer(Call& call) {
  Var x = call.input();
  for (Int i = smaller(call.integer("input_expand_dims", 0, 0), max_rank); i > 0; --i)
    x = with_axis(x, x->axis(Role::feature), fixed(1));
  if (const auto inner = call.maybe_integer("input_split_feature_dim", 1))
    x = split_in_two(features_last(x), x->rank() - 1, *inner);
  if (call.flag("input_add_feature_dim")) x = with_axis(x, x->rank(), fixed(1, Role::feature));
  call.without_effect({"auto_use_channel_first", "use_time_mask", "pad_seq_len_to_power"});
  List<Int> sizes = window_sizes(call, "filter_size");
  const int dims = static_cast<int>(sizes.size());
  x = with_spatial_axes(call, x, dims);
  const Int groups = call.integer("groups", 1, 1);
  const Int outputs = call.n_out();
  check_divides("conv", "groups", groups, "its input", x->dim());
  check_divides("conv", "groups", groups, "n_out", outputs);
  const List<SlidingWindow> windows =
      sliding_windows("conv", dims, per_dim(sizes), per_dim(call.integers("strides", dims, 1, 1)),
                      per_dim(call.integers("dilation_rate", dims, 1, 1)), padding_of(call, dims, nullptr));
  sizes.insert(sizes.end(), {x->dim() / groups, outputs});
  const Var weight = filter_of(call, "W", sizes);
  const Var bias = bias_of(call, outputs, call.behavior_version() >= 10);
  const Layout layout =
      after_sliding(x, x->rank() - 1 - dims, windows).with(x->rank() - 1, fixed(outputs, Role::feature));
  return with_named_axes(call, convolved({"conv", windows, groups, false, 0}, x, weight, bias, layout), dims);
}

inline Output transposed_conv_layer(Call& call) {
  const List<Int> kernel = window_sizes(call, "filter_size");
  const int dims = static_cast<int>(kernel.size());
  const Var x = with_spatial_axes(call, call.input(), dims);
  const int first = x->rank() - 1 - dims;
  const List<Int> strides = call.integers("strides", dims, call.required("filter_size"), 1);
  const Padding padding = call.one_of("padding", "same valid", "same") == "same" ? same_tensorflow : valid;
  const List<SlidingWindow> windows =
      sliding_windows("transposed_conv", dims, per_dim(kernel), per_dim(strides), 1, padding);
  call.without_effect({"use_time_mask"});
  const Int outputs = call.n_out();

  Layout layout = x->dense().with(x->rank() - 1, fixed(outputs, Role::feature));
  const Json stated_extra = call.list("output_padding");
  List<Int> extra;
  for (int i = 0; i < dims; ++i) {
    const Json stated = stated_extra.empty() ? Json() : stated_extra[static_cast<std::size_t>(i) % stated_extra.size()];
    if (!stated.is_null() && padding.rule != valid) fail("output_padding needs the padding valid");
    extra.push_back(!stated.is_null()       ? as_integer(stated, "output_padding", 0)
                    : padding.rule == valid ? larger(strides[i] - kernel[i], 0)
                                            : 0);
    layout.dims[first + i] =
        resized_axis(x, first + i, [&](Int size) { return windows[i].transposed_length(size, extra[i]); });
  }

  List<Int> sizes = kernel;
  sizes.insert(sizes.end(), {outputs, x->dim()});
  const Layout plain = layout_of(sizes);
  if (dims == 1 && !call.has("filter"))
    sizes.insert(sizes.begin() + 1, Int{1});  // RETURNN keeps it as one over two axes
  const Var weight = reshaped(filter_of(call, "W_native_transposed_conv", sizes), plain);
  Var y =
      convolved({"transposed_conv", windows, 1, true, per_dim(extra)}, x, weight, bias_of(call, outputs, true), layout);
  for (int axis = first; const Int cut : call.integers("remove_padding", dims, 0, 0)) {
    if (cut > 0) y = sliced(y, axis, {cut, -cut});
    ++axis;
  }
  return with_named_axes(call, y, dims);
}

inline Output pool_layer(Call& call) {
  const List<Int> window = window_sizes(call, "pool_size");
  const int dims = static_cast<int>(window.size());
  const Var x = with_spatial_axes(call, call.input(), dims);
  call.without_effect({"use_channel_first", "use_time_mask"});
  const PoolOptions options{per_dim(window), per_dim(call.integers("strides", dims, call.required("pool_size"), 1)),
                            per_dim(call.integers("dilation_rate", dims, 1, 1)), padding_of(call, dims, "valid")};
  const op::Pool pool{.is_max = call.one_of("mode", "max avg mean") == "max", .dims = dims, .options = options};
  const auto windows =
      sliding_windows("pool", dims, options.kernel, *options.stride, options.dilation, options.padding);
  const int first = x->rank() - 1 - dims;
  const Var y = call.graph.add(pool, {x}, after_sliding(x, first, windows), liftable);
  return call.named(y, Axes::range(first, first + dims), "out_spatial_dims");
}

/// How far a window reaches to each side.
struct WindowReach {
  Int size;
  Int left;
  Int right;

  WindowReach(Options& o, Int window) : size(window) {
    const std::optional<Int> stated_left = o.maybe_integer("window_left", 0);
    right = o.integer("window_right", stated_left ? size - *stated_left - 1 : size / 2, 0);
    left = stated_left.value_or(size - right - 1);
    if (left < 0 || right < 0 || left + right + 1 != size || size > max_window)
      fail("window_size must be window_left + window_right + 1, and at most ", max_window);
  }
};

inline Var window_over_steps(Call& call, const Var& x, Int size) {
  const Var frame = with_axis(call.loop().in_step(x), 1, fixed(1));
  const Var before = call.loop().previous(zeros_before(call.loop(), frame->with(1, fixed(size, (*frame)[1].role))));
  return call.carry(before, joined({sliced(before, 1, {.start = 1}), frame}, 1));
}

inline Output window_layer(Call& call) {
  const Var x = call.input();
  const WindowReach reach(call, call.has("window_dim") ? call.size("window_dim") : call.size("window_size"));
  call.find("window_size");
  const Int stride = call.integer("stride", 1, 1);
  const bool pads = call.one_of("padding", "same valid", "same") == "same";
  if (call.runs_stepwise(x)) {
    const bool states_reach = call.has("window_left") || call.has("window_right");
    if ((states_reach && reach.right != 0) || !pads || stride != 1) fail("step by step, a window can only look back");
    return call.named(window_over_steps(call, x, reach.size), 1, "window_dim");
  }
  const int stated = x->inner_axis(call.value("axis", "T"));
  const Axes front = Axes::range(0, stated) + (x->ragged() - Axes::range(0, stated + 1));
  const Var ordered = permuted(x, front + (x->all() - front));
  const int axis = front.size();
  const SlidingWindow window{reach.size, stride, 1, pads ? reach.left : 0, pads ? reach.right : 0, valid};
  const Layout layout =
      after_sliding(ordered, axis, {window}).with_classes(x->classes).inserted(axis + 1, fixed(reach.size));
  const Var y = call.graph.add(op::Windows{axis, window}, {ordered}, layout, liftable);
  return call.named(call.named(y, axis, "out_spatial_dim"), axis + 1, "window_dim");
}

/// The reverse of `window`: adds each window's entries to the frames that they came from.
inline Output fold_layer(Call& call) {
  const Var given = call.source().value;
  const Axes pair{given->inner_axis(call.required("in_spatial_dim")), given->inner_axis(call.required("window_dim"))};
  const Axes front = given->of_role(Role::batch) + pair;
  const Var x = permuted(given, front + (given->all() - front));
  const int axis = front.size() - 2;
  const WindowReach reach(call, x->sizes({axis + 1})[0]);
  const Int stride = call.integer("stride", 1, 1);
  const bool pads = call.one_of("padding", "same valid", "same") == "same";
  const bool averages = call.one_of("mode", "sum mean") == "mean";
  const auto length_for = [=](Int windows) {
    return pads || windows == 0 ? windows * stride : (windows - 1) * stride + reach.size;
  };
  const Var entries = merged_axes(x, axis, axis + 2, (*x)[axis].role);
  const auto plan = [=](const HostCall& host) {
    const auto add = [=](const OutputEntry& entry) {
      const Int place = entry.position + (pads ? reach.left : 0);
      const Int first = ceil_div(larger(place - reach.size + 1, 0), stride);
      const Int last = smaller(place / stride, entry.length / reach.size - 1);
      for (Int window = first; window <= last; ++window)
        entry.take(window * reach.size + place - window * stride,
                   averages ? 1 / static_cast<double>(last - first + 1) : 1);
    };
    return AxisMap{host.shape(0)[host.axis(axis)].resized([&](Int count) { return length_for(count / reach.size); }),
                   add};
  };
  return call.named(mapped_along(entries, axis, resized_axis(x, axis, length_for), {}, plan), axis, "out_spatial_dim");
}

inline Output weighted_sum_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = x->all() & x->axes(call.required("axes"));
  if (axes.has(x->find(Role::batch)) || axes.empty()) fail("its axes must be some other than the batch");
  const bool slides = call.has("size");
  if (!slides && !(axes & x->ragged()).empty()) fail("over a ragged axis it needs size and padding");
  List<Int> sizes = slides ? window_sizes(call, "size") : x->sizes(axes);
  if (sizes.size() != axes.size()) fail("size needs ", axes.size(), " numbers");
  const Var weights = call.parameter("W", sizes, 1 / static_cast<double>(shape_of(sizes).size()));
  const Padding padding = padding_of(call, axes.size(), "valid");
  if (!slides && padding.rule != valid) fail("padding needs a size");
  if (!slides)
    return with_kept_dims(call, reduced(combined_at(Operator::multiply, x, weights, axes), axes, Reduction::sum), *x,
                          axes);

  const Axes order = (x->all() - axes) + axes;
  const Var moved = with_axis(permuted(x, order), x->rank(), fixed(1));
  const auto windows = sliding_windows("weighted_sum", axes.size(), per_dim(sizes), 1, 1, padding);
  sizes.insert(sizes.end(), {1, 1});
  const Var sums = convolved({"weighted_sum", windows, 1, false, 0}, moved, reshaped(weights, layout_of(sizes)), {},
                             after_sliding(moved, x->rank() - axes.size(), windows));
  const Var y = permuted(squeezed(sums, {x->rank()}), order.inverse());
  return call.flag("keep_dims", true) ? y : squeezed(y, axes);
}

inline ResNetOptions resnet_options(Options& o, bool keeps_time) {
  const auto stride = [&](Int step) { return PerDim{keeps_time ? 1 : step, step}; };
  const Int stages = std::ssize(as_list(o.value("block_sizes", {2, 2, 2, 2})));
  ResNetOptions options{o.integers("block_sizes", stages, {2, 2, 2, 2}, 1),
                        {},
                        o.flag("bottleneck"),
                        static_cast<int>(o.integer("resnet_version", 2, 1)),
                        o.integer("kernel_size", 7, 1),
                        stride(o.integer("conv_stride", 2, 1)),
                        stride(o.integer("first_pool_stride", 2, 1))};
  for (const Int step : o.integers("block_strides", stages, {1, 2, 2, 2}, 1)) options.strides.push_back(stride(step));
  const Int pool = o.integer("first_pool_size", 3, 0);
  if (pool == 0) options.first_pool_stride.reset();
  if ((pool != 0 && pool != 3) || stages < 1 || stages > 8)
    fail("first_pool_size must be 3 or 0, and there must be 1 to 8 block_sizes");
  return options;
}

inline Output resnet_layer(Call& call) {
  Var x = features_last(call.input());
  if (x->rank() == 3) x = with_axis(x, 3, fixed(1, Role::feature));
  x = with_spatial_axes(call, x, 2);
  if (call.has("reuse_params") || call.scope.borrows || call.takes_overlap() || !call.scope.initial_file.empty())
    fail("a ResNet cannot take reuse_params, custom_param_importer or load_on_init");
  const bool keeps_time = !call.flag("conv_time_dim", true);
  const ResNetOptions options = resnet_options(call, keeps_time);
  const Int filters = call.integer("num_filters", 64, 1);
  const Int channels = (options.bottleneck ? 4 : 1) * filters << (std::ssize(options.blocks) - 1);
  const std::string path = call.scope.parameter_prefix + call.name;
  Plan& plan = call.builder.plan;
  if (!call.scope.is_sketch && !plan.resnets.contains(path)) {
    double most = std::pow(options.first_kernel, 2) * static_cast<double>(x->dim() * filters);
    for (Int stage = 0; const Int blocks : options.blocks)
      most += static_cast<double>(blocks) * (20 * std::pow(filters << stage++, 2) + 1e5);
    plan.count_parameters(most);
    plan.resnets.emplace(path, ResNetSpec{x->dim(), channels, options, call.trains(), call.full_name});
  }
  call.builder.squares[call.full_name] = call.graph.add(op::ResidualNetPenalty{path}, {}, {});

  Layout layout = x->with(3, fixed(channels, Role::feature)).with(2, call.graph.new_axis((*x)[2].role));
  if (!keeps_time || (*x)[1].is_fixed()) layout = layout.with(1, call.graph.new_axis((*x)[1].role));
  const Var pooled =
      reduced(call.graph.add(op::ResidualNet{path}, {x}, layout), keeps_time ? Axes{2} : Axes{1, 2}, Reduction::mean);
  const Int classes = call.has("num_classes") ? call.size("num_classes") : call.n_out();
  const Var weight = call.parameter("W", {channels, classes}, "glorot_uniform");
  return projected(pooled, weight, call.parameter("b", {classes}, 0));
}

inline constexpr LayerClass sliding_classes[] = {
    {"conv",
     "filter_size padding strides dilation_rate groups activation with_bias forward_weights_init bias_init filter bias "
     "in_spatial_dims out_spatial_dims input_expand_dims input_add_feature_dim input_split_feature_dim "
     "auto_use_channel_first use_time_mask pad_seq_len_to_power",
     conv_layer},
    {"fold", "mode in_spatial_dim window_dim out_spatial_dim padding window_left window_right stride", fold_layer},
    {"official_resnet",
     "num_classes num_filters block_sizes block_strides bottleneck resnet_version kernel_size conv_stride "
     "conv_time_dim "
     "first_pool_size first_pool_stride",
     resnet_layer},
    {"pool",
     "mode pool_size padding strides dilation_rate in_spatial_dims out_spatial_dims use_channel_first use_time_mask",
     pool_layer},
    {"transposed_conv",
     "filter_size padding strides output_padding remove_padding activation with_bias forward_weights_init bias_init "
     "filter "
     "bias in_spatial_dims out_spatial_dims use_time_mask",
     transposed_conv_layer},
    {"weighted_sum", "axes size padding keep_dims", weighted_sum_layer},
    {"window", "window_size window_dim window_left window_right axis padding stride out_spatial_dim", window_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
