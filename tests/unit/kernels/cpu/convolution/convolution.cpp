// The three maps of a convolution, by each method, against their definition.
#include "bfloat16.hpp"

using namespace cpu_kernels;

namespace {

using Plan = core::ConvolutionPlan<float>;

/// f(position, pixel, tap) wherever a tap lies on a pixel.
void for_each_tap(const core::Patches& patches, const std::function<void(Int, Int, Int)>& f) {
  for (const core::Image& image : patches.images) {
    for (Int i = 0; i < core::volume(image.positions) * patches.taps(); ++i) {
      Int position = i / patches.taps();
      Int tap = i % patches.taps();
      Int pixel = 0;
      Int step = 1;
      bool is_inside = true;
      for (std::size_t axis = core::image_axes; axis-- > 0;) {
        const core::KernelAxis& kernel = patches.axes[axis];
        const Int at =
            position % image.positions[axis] * kernel.stride - image.front[axis] + tap % kernel.taps * kernel.dilation;
        is_inside = is_inside && at >= 0 && at < image.pixels[axis];
        pixel += at * step;
        step *= image.pixels[axis];
        position /= image.positions[axis];
        tap /= kernel.taps;
      }
      if (is_inside) f(image.first_position + i / patches.taps(), image.first_pixel + pixel, i % patches.taps());
    }
  }
}

struct Results {
  Values positions, pixels, filters;
  bool operator==(const Results&) const = default;
};

struct Problem {
  const Plan& plan;
  Int pixel_width = plan.groups * plan.pixel_channels, position_width = plan.groups * plan.position_channels;
  Int pixel_values = plan.patches.pixels * pixel_width, position_values = plan.patches.positions * position_width;
  Int weight_values = position_width * plan.pixel_channels * plan.patches.taps();
  rt::Rng rng{seed};
  core::Memory<float> pixels = noise<float>(pixel_values, rng), positions = noise<float>(position_values, rng);
  core::Memory<float> weights = noise<float>(weight_values, rng),
                      bias = noise<float>(pixel_width + position_width, rng);

  /// With a ReLU on the first two.
  Results by_kernels() const {
    const core::FrameMatrix<float> x(pixels.storage, plan.patches.pixels, pixel_width, plan.rounding);
    const core::FrameMatrix<float> y(positions.storage, plan.patches.positions, position_width, plan.rounding);
    const auto activated = [&](auto map, const core::FrameMatrix<float>& input, Int count) {
      auto out = core::filled<float>(count, nan_value);
      const auto relu = core::formula(core::Relu{}, core::cells(out.read()));
      const core::Assign<float, decltype(relu)> epilogue{out.write(), relu};
      map(plan, {.input = input.factor(),
                 .weights = weights,
                 .bias = bias.read(),
                 .out = out.write(),
                 .epilogue = core::region_kernel<float>(epilogue)});
      return listed(out, count);
    };
    auto filters = core::filled<float>(weight_values, nan_value);
    core::to_filters(plan, x.factor(), y.factor(), filters.write());
    return {.positions = activated(&core::to_positions<float>, x, position_values),
            .pixels = activated(&core::to_pixels<float>, y, pixel_values),
            .filters = listed(filters, weight_values)};
  }

  Results by_definition() const {
    const auto operand = [&](const core::Memory<float>& memory, Int count) {
      Values values = listed(memory, count);
      for (double& value : values) value = plan.rounding != nullptr ? rounded(static_cast<float>(value)) : value;
      return values;
    };
    const Values x = operand(pixels, pixel_values), y = operand(positions, position_values),
                 w = operand(weights, weight_values);
    Results sums{.positions = Values(y.size()), .pixels = Values(x.size()), .filters = Values(w.size())};
    for_each_tap(plan.patches, [&, taps = plan.patches.taps()](Int position, Int pixel, Int tap) {
      for (Int k = 0; k < position_width; ++k) {
        const auto out = static_cast<std::size_t>(position * position_width + k);
        for (Int c = 0; c < plan.pixel_channels; ++c) {
          const auto in =
              static_cast<std::size_t>(pixel * pixel_width + k / plan.position_channels * plan.pixel_channels + c);
          const auto weight = static_cast<std::size_t>((k * plan.pixel_channels + c) * taps + tap);
          sums.positions[out] += x[in] * w[weight];
          sums.pixels[in] += y[out] * w[weight];
          sums.filters[weight] += x[in] * y[out];
        }
      }
    });
    const auto activate = [&](Values& values, Int width) {
      for (Int i = 0; i < std::ssize(values); ++i)
        values.data()[i] = std::max(values.data()[i] + bias.read()[i % width], 0.0);
    };
    activate(sums.positions, position_width);
    activate(sums.pixels, pixel_width);
    return sums;
  }
};

void check_plan(const Plan& plan) {
  const Problem problem{.plan = plan};
  const Results expected = problem.by_definition();
  const auto with_threads = [&](int count) {
    const WithThreads threads(count);
    return problem.by_kernels();
  };
  const Results actual = with_threads(1);
  check_near(actual.positions, expected.positions, tolerance<float>);
  check_near(actual.pixels, expected.pixels, tolerance<float>);
  check_near(actual.filters, expected.filters, tolerance<float>);
  CHECK((with_threads(3) == actual));
}

/// Images of up to `longest` pixels along each of the last `axes` axes, with any padding. Some are empty.
void add_images(core::Patches& patches, Int count, std::size_t axes, Int longest, rt::Rng& rng) {
  for (Int i = 0; i < count; ++i) {
    core::Image image;
    for (std::size_t axis = core::image_axes - axes; axis < core::image_axes; ++axis) {
      const core::KernelAxis& kernel = patches.axes[axis];
      const Int span = (kernel.taps - 1) * kernel.dilation;
      image.pixels[axis] = i == 0 ? longest : rng.below(longest + 1);
      image.front[axis] = rng.below(span + 2);
      image.positions[axis] = core::ceil_div(
          std::max<Int>(image.pixels[axis] + image.front[axis] + rng.below(span + 2) - span, 0), kernel.stride);
    }
    patches.add(image);
  }
}

Plan random_plan(std::size_t axes, Int groups, Int pixel_channels, Int position_channels,
                 core::Rounding<float> rounding, rt::Rng& rng) {
  Plan plan{.patches = {}, .groups = groups, .pixel_channels = pixel_channels, .position_channels = position_channels};
  for (std::size_t axis = core::image_axes - axes; axis < core::image_axes; ++axis)
    plan.patches.axes[axis] = {
        .taps = 1 + rng.below(4), .stride = 1 + rng.below(5) % 3, .dilation = 1 + rng.below(3) / 2};
  add_images(plan.patches, 4, axes, axes == 1 ? 40 : 12 / static_cast<Int>(axes), rng);
  plan.choose_method(axes == 2, rounding);
  return plan;
}

}  // namespace

TEST_CASE("convolutions of any geometry follow their definition") {
  rt::Rng rng{seed};
  for (std::size_t trial = 0; trial < 90; ++trial) {
    CAPTURE(trial);
    const Int groups = 1 + rng.below(5) / 2;
    const Int inputs = rng.below(trial % 7 == 0 ? 50 : 6);
    check_plan(random_plan(1 + trial % 3, groups, inputs, rng.below(trial % 4 == 0 ? 70 : 9), nullptr, rng));
    if (trial < 30) check_plan(random_plan(1 + trial % 3, 1 + rng.below(40), 1, 1, nullptr, rng));
  }
}

TEST_CASE("convolutions in mixed precision are those of the rounded operands") {
  rt::Rng rng{seed};
  for (const core::Rounding<float> rounding : roundings()) {
    for (std::size_t trial = 0; trial < 30; ++trial) {
      CAPTURE(trial);
      const Int groups = 1 + rng.below(2);
      const Int inputs = 2 + groups * rng.below(28 / groups);  // only a single group may have an odd number
      const Plan plan = random_plan(1 + trial % 3, groups, inputs, 2 + groups * rng.below(72 / groups), rounding, rng);
      CHECK(plan.rounding == rounding);
      check_plan(plan);
    }
  }
}

TEST_CASE("long sequences and deep patches are cut into parts without a seam") {
  rt::Rng rng{seed};
  const auto check_sequences = [&](Int groups, Int inputs, Int outputs, Int length, core::Rounding<float> rounding) {
    Plan plan{.patches = {}, .groups = groups, .pixel_channels = inputs, .position_channels = outputs};
    plan.patches.axes[2].taps = 5;
    add_images(plan.patches, 3, 1, length, rng);
    plan.choose_method(false, rounding);
    check_plan(plan);
  };
  check_sequences(37, 1, 1, 1700, nullptr);
  for (const core::Rounding<float> rounding : {core::Rounding<float>{}, roundings().back()}) {
    check_sequences(1, 22, 10, 1700, rounding);
    check_sequences(1, 3, 3, 400, rounding);
    check_sequences(1, 460, 18, 50, rounding);
  }
}

TEST_CASE("Winograd's method follows the definition, on images of any size") {
  rt::Rng rng{seed};
  for (const auto& [inputs, outputs, images, longest] :
       std::vector<std::array<Int, 4>>{{32, 32, 3, 46}, {37, 67, 9, 6}, {130, 33, 2, 1}}) {
    Plan plan{.patches = {}, .groups = 1, .pixel_channels = inputs, .position_channels = outputs};
    plan.patches.axes[1].taps = plan.patches.axes[2].taps = 3;
    add_images(plan.patches, images, 2, longest, rng);
    plan.choose_method(true, roundings().back());
    CHECK((plan.method == Plan::Method::winograd && plan.rounding == nullptr));
    check_plan(plan);
  }
}
