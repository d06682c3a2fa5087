// The fused kernel against the plain one, at sizes that cross its blocks.
#include "cpu_kernels.hpp"

using namespace cpu_kernels;

namespace {

/// The result, and the gradients of the queries, keys, values, relative scores and bias.
template <class Kernel>
Values attention_by(core::AttentionPlan plan, bool has_terms) {
  rt::Rng rng{seed};
  const Int width = plan.heads * plan.head_size;
  const Int key_width = width / plan.group;
  const Int queries = plan.query_starts.back() * width;
  const Int keys = (plan.keys.back().start + plan.keys.back().length) * key_width;
  const Int distances = plan.query_starts.back() * plan.heads * plan.window.width();
  Int scores = 0;
  for (Int i = 0; has_terms && i < plan.keys.size(); ++i) {
    const Int each_head = (plan.query_starts[i + 1] - plan.query_starts[i]) * plan.keys[i].length;
    plan.mask_strides.push_back({.start = scores, .head = 0, .query = plan.keys[i].length, .key = 1});
    plan.bias_strides.push_back({.start = scores, .head = each_head, .query = plan.keys[i].length, .key = 1});
    scores += plan.heads * each_head;
  }
  Values mask;
  for (Int i = 0; i < scores; ++i) mask.push_back(rng.below(3) > 0 ? 1 : 0);

  const Int all = queries + 2 * keys + distances + scores;
  const auto x = noise<double>(all, rng);
  const auto dy = noise<double>(queries, rng);
  auto y = core::filled<double>(queries, 0);
  auto dx = core::filled<double>(all, 0);
  const double* const in = x.read();
  double* const out = dx.write();
  const bool has_relative = plan.window.max_distance > 0;
  const core::AttentionCall<double> call{.plan = plan,
                                         .queries = {in, width},
                                         .keys = {in + queries, key_width},
                                         .values = {in + queries + keys, key_width},
                                         .relative = has_relative ? in + queries + 2 * keys : nullptr,
                                         .mask = has_terms ? mask.data() : nullptr,
                                         .bias = has_terms ? in + all - scores : nullptr};
  Kernel(call, y, y.write(), true)
      .backward(call, dy,
                {.queries = {out, width},
                 .keys = {out + queries, key_width},
                 .values = {out + queries + keys, key_width},
                 .relative = has_relative ? out + queries + 2 * keys : nullptr,
                 .bias = has_terms ? out + all - scores : nullptr});
  Values results = listed(y, queries);
  results.insert(results.end(), out, out + all);
  return results;
}

}  // namespace

TEST_CASE("fused attention agrees with the composition that devices run") {
  constexpr Int all = core::VisibleKeys::all;
  const core::VisibleKeys visible[] = {{all, all}, {all, 0}, {100, 0}, {5, 5}};
  for (int options = 0; options < 64; ++options) {
    CAPTURE(options);
    const Int head_size = std::array{3, 32, 41}[static_cast<std::size_t>(options % 3)];
    const auto is_on = [&](int bit) { return (options >> bit) % 2 == 1; };
    const core::AttentionPlan plan{.heads = 4,
                                   .head_size = head_size,
                                   .group = is_on(2) ? 2 : 1,
                                   .scale = 1 / std::sqrt(static_cast<double>(head_size)),
                                   .visible = visible[options % 4],
                                   .window = {.max_distance = is_on(3) ? 4 : 0},
                                   .query_starts = {0, 1, 140, 140, 143, 150, 151},
                                   .keys = {{0, 211}, {211, 200}, {411, 2}, {413, 0}, {413, 3}, {416, 0}},
                                   .dropout = {.rate = is_on(4) ? 0.3 : 0, .key = 7, .heads = 4, .frames = 151}};
    check_close(attention_by<core::FusedAttention<double>>(plan, is_on(5)),
                attention_by<core::TiledAttention<double>>(plan, is_on(5)), tolerance<double>);
  }
}
