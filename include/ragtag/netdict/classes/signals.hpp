// The layer classes for audio features.
#pragma once

#include <numbers>

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// The features times a matrix whose entries are `entry(input, output)`.
inline Var transformed(const Var& x, Int outputs, const std::function<double(double, double)>& entry) {
  const Int inputs = x->width();
  const auto at = [=](Int i) {
    const auto [output, input] = std::div(i, inputs);
    return entry(static_cast<double>(input), static_cast<double>(output));
  };
  if (x->classes > 0) fail("it needs features, but got ", x->described());
  return projected_by_rows(x, table_of(x.graph(), {outputs, inputs}, at), {});
}

/// The discrete cosine transform of type II or III.
inline Output dct_layer(Call& call) {
  const Var x = call.input();
  const Int type = call.integer("type", 2);
  if (type != 2 && type != 3) fail("type must be 2 or 3");
  const bool is_orthonormal = call.one_of("norm", "ortho", "") == "ortho";
  const auto size = static_cast<double>(x->width());
  return transformed(x, x->width(), [=](double input, double output) {
    const double frequency = type == 2 ? output : input;
    const double place = type == 2 ? input : output;
    const double factor = is_orthonormal                ? std::sqrt((frequency == 0 ? 1 : 2) / size)
                          : type == 3 && frequency == 0 ? 1
                                                        : 2;
    return factor * std::cos(std::numbers::pi * frequency * (place + 0.5) / size);
  });
}

/// Triangles whose corners are equally far apart on the mel scale.
inline Output mel_filterbank_layer(Call& call) {
  const Var x = call.input();
  const auto rate = static_cast<double>(call.integer("sampling_rate", 16000, 1));
  const Int fft_size = call.integer("fft_size", 1024, 1);
  const Int filters = call.integer("nr_of_filters", 80, 1);
  if (x->width() != fft_size / 2 + 1)
    fail<ShapeError>("it needs ", fft_size / 2 + 1, " bins, but got ", x->described());
  const double lowest = std::log1p(call.number("f_min", 0) / 700);
  const double spacing = (std::log1p(call.number("f_max", rate / 2) / 700) - lowest) / static_cast<double>(filters + 1);
  const auto corner = [=](double number) {
    return 700 * std::expm1(lowest + number * spacing) * static_cast<double>(fft_size) / rate;
  };
  return transformed(x, filters, [=](double bin, double filter) {
    const double rising = (bin - corner(filter)) / (corner(filter + 1) - corner(filter));
    const double falling = (corner(filter + 2) - bin) / (corner(filter + 2) - corner(filter + 1));
    return std::max(0.0, std::min(rising, falling));
  });
}

/// The mean of the first frames, for each frame.
inline Output noise_estimator_layer(Call& call) {
  const Var x = call.input();
  const int time = x->axis(Role::time);
  return spread_back(reduced(sliced(x, time, {.end = call.size("nr_of_frames")}), {time}, Reduction::mean), {time}, x);
}

inline Output spec_augment_layer(Call& call) {
  const Var x = call.input();
  const SpecAugmentOptions usual;
  const SpecAugmentOptions options{.time_masks = call.integer("time_masks", usual.time_masks, 0),
                                   .max_frames = call.integer("max_frames", usual.max_frames, 0),
                                   .max_share = call.number("max_share", usual.max_share),
                                   .frequency_masks = call.integer("frequency_masks", usual.frequency_masks, 0),
                                   .max_bands = call.integer("max_bands", usual.max_bands, 0)};
  check_spec_augment(options);
  const Axes last{x->axis(Role::time), x->axis(Role::feature)};
  const Axes order = (x->all() - last) + last;
  const Var ordered = permuted(x, order);
  return permuted(call.graph.add(op::Augment{options}, {ordered}, *ordered), order.inverse());
}

inline constexpr LayerClass signal_classes[] = {
    {"dct", "type norm", dct_layer},
    {"first_t_frames_noise_estimator", "nr_of_frames", noise_estimator_layer},
    {"mel_filterbank", "sampling_rate fft_size nr_of_filters f_min f_max", mel_filterbank_layer},
    {"spec_augment", "time_masks max_frames max_share frequency_masks max_bands", spec_augment_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
