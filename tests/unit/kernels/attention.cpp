// Each backend's attention kernel against the definition, at sizes that cross its tiles.
#include <numeric>

#include "support.hpp"

namespace {

namespace core = rt::detail;
using core::Int;
using Numbers = core::List<double>;

/// All inputs lie in one array, and their gradients in another like it.
struct Problem {
  core::AttentionPlan plan;
  bool has_terms;
  Int width = plan.heads * plan.head_size;
  Int key_width = width / plan.group;
  Int first_key = plan.query_starts.back() * width;
  Int first_value = first_key + (plan.keys.back().start + plan.keys.back().length) * key_width;
  Int first_relative = 2 * first_value - first_key;
  Int first_bias = first_relative + plan.query_starts.back() * plan.heads * plan.window.width();
  bool has_relative = plan.window.max_distance > 0;
  Numbers x, dy, mask;

  Problem(core::AttentionPlan given, bool with_mask_and_bias) : plan(std::move(given)), has_terms(with_mask_and_bias) {
    Int scores = 0;
    for (Int i = 0; has_terms && i < plan.keys.size(); ++i) {
      const Int each_head = (plan.query_starts[i + 1] - plan.query_starts[i]) * plan.keys[i].length;
      plan.mask_strides.push_back({.start = scores, .head = 0, .query = plan.keys[i].length, .key = 1});
      plan.bias_strides.push_back({.start = scores, .head = each_head, .query = plan.keys[i].length, .key = 1});
      scores += plan.heads * each_head;
    }
    rt::Rng rng{seed};
    for (Int i = 0; i < scores; ++i) mask.push_back(rng.below(3) > 0 ? 1 : 0);
    for (Int i = 0; i < first_bias + scores; ++i) x.push_back(static_cast<float>(rng.normal()));
    for (Int i = 0; i < first_key; ++i) dy.push_back(static_cast<float>(rng.normal()));
  }
};

/// The result, followed by the gradient.
class ByDefinition {
 public:
  Numbers results;

  explicit ByDefinition(const Problem& given) : results(given.first_key + given.x.size()), problem_(given) {
    const core::AttentionPlan& plan = given.plan;
    for (Int sequence = 0; sequence < plan.keys.size(); ++sequence) {
      for (Int frame = plan.query_starts[sequence]; frame < plan.query_starts[sequence + 1]; ++frame) {
        for (Int head = 0; head < plan.heads; ++head) add_row(sequence, frame, head);
      }
    }
  }

 private:
  /// A key that a query sees, and where their values lie.
  struct Pair {
    Int key, value, relative, bias;
    double kept, weight = 0, weight_gradient = 0;
  };

  core::List<Pair> pairs_of(Int sequence, Int frame, Int head) const {
    const core::AttentionPlan& plan = problem_.plan;
    const Int query = frame - plan.query_starts[sequence];
    const Int position = plan.keys[sequence].length - (plan.query_starts[sequence + 1] - frame);
    const Int reach = plan.window.max_distance;
    core::List<Pair> pairs;
    for (Int key = 0; key < plan.keys[sequence].length; ++key) {
      if (key < position - plan.visible.before || key > position + plan.visible.after) continue;
      if (problem_.has_terms && problem_.mask[plan.mask_strides[sequence].at(head, query, key)] == 0) continue;
      const Int offset = (plan.keys[sequence].start + key) * problem_.key_width + head / plan.group * plan.head_size;
      const auto noise = static_cast<std::uint32_t>(plan.dropout.index(frame, head, key));
      pairs.push_back(
          {.key = problem_.first_key + offset,
           .value = problem_.first_value + offset,
           .relative = problem_.first_relative + (frame * plan.heads + head) * (2 * reach + 1) + reach +
                       std::clamp(key - position, -reach, reach),
           .bias = problem_.has_terms ? problem_.first_bias + plan.bias_strides[sequence].at(head, query, key) : 0,
           .kept = plan.dropout.factor(static_cast<double>(core::element_bits(plan.dropout.key, noise)))});
    }
    return pairs;
  }

  void add_row(Int sequence, Int frame, Int head) {
    const Int size = problem_.plan.head_size;
    const double scale = problem_.plan.scale;
    const Int query = frame * problem_.width + head * size;
    const double* const x = problem_.x.data();
    const double* const dy = problem_.dy.data() + query;
    double* const y = results.data() + query;
    double* const dx = results.data() + problem_.first_key;
    core::List<Pair> pairs = pairs_of(sequence, frame, head);
    double total = 0;
    for (Pair& pair : pairs) {
      const double product = std::inner_product(x + query, x + query + size, x + pair.key, 0.0);
      pair.weight = std::exp(scale * (product + (problem_.has_relative ? x[pair.relative] : 0)) +
                             (problem_.has_terms ? x[pair.bias] : 0));
      total += pair.weight;
    }
    double mean_gradient = 0;
    for (Pair& pair : pairs) {
      pair.weight /= total;
      pair.weight_gradient = pair.kept * std::inner_product(dy, dy + size, x + pair.value, 0.0);
      mean_gradient += pair.weight * pair.weight_gradient;
    }
    for (const Pair& pair : pairs) {
      const double ds = pair.weight * (pair.weight_gradient - mean_gradient);
      if (problem_.has_terms) dx[pair.bias] += ds;
      if (problem_.has_relative) dx[pair.relative] += scale * ds;
      for (Int i = 0; i < size; ++i) {
        y[i] += pair.kept * pair.weight * x[pair.value + i];
        dx[pair.value + i] += pair.kept * pair.weight * dy[i];
        dx[query + i] += scale * ds * x[pair.key + i];
        dx[pair.key + i] += scale * ds * x[query + i];
      }
    }
  }

  const Problem& problem_;
};

template <class E>
core::Memory<E> on_backend(const Numbers& numbers) {
  core::List<core::Scalar<E>> values;
  for (const double number : numbers) values.push_back(static_cast<core::Scalar<E>>(number));
  return core::upload<E>(values);
}

template <class E>
Values by_kernel(const Problem& problem) {
  const auto x = on_backend<E>(problem.x);
  const auto mask = on_backend<E>(problem.mask);
  auto y = core::Memory<E>(problem.first_key);
  auto dx = core::filled<E>(problem.x.size(), 0);
  const core::In<E> in = x.read();
  const core::Out<E> out = dx.write();
  const core::AttentionCall<E> call{.plan = problem.plan,
                                    .queries = {in, problem.width},
                                    .keys = {in + problem.first_key, problem.key_width},
                                    .values = {in + problem.first_value, problem.key_width},
                                    .relative = problem.has_relative ? in + problem.first_relative : core::In<E>{},
                                    .mask = problem.has_terms ? mask.read() : core::In<E>{},
                                    .bias = problem.has_terms ? in + problem.first_bias : core::In<E>{},
                                    .rounding = core::current_rounding<E>()};
  const core::AttentionKernel<E> kernel(call, y, y.write(), true);
  kernel.backward(
      call, on_backend<E>(problem.dy),
      core::AttentionGradients<E>{.queries = {out, problem.width},
                                  .keys = {out + problem.first_key, problem.key_width},
                                  .values = {out + problem.first_value, problem.key_width},
                                  .relative = problem.has_relative ? out + problem.first_relative : core::Out<E>{},
                                  .bias = problem.has_terms ? out + problem.first_bias : core::Out<E>{}});
  Values results;
  for (const double value : core::download<E>(y.storage, problem.first_key)) results.push_back(value);
  for (const double value : core::download<E>(dx.storage, problem.x.size())) results.push_back(value);
  return results;
}

}  // namespace

TEST_CASE_TEMPLATE("attention's kernel agrees with the definition", E, TEST_BACKENDS) {
  constexpr Int all = core::VisibleKeys::all;
  const core::VisibleKeys visible[] = {{all, all}, {all, 0}, {100, 0}, {5, 5}};
  // A device's threads are slow to emulate, so it takes every fifth combination.
  for (int options = 0; options < 64; options += core::HostElement<E> ? 1 : 5) {
    CAPTURE(options);
    const Int head_size = std::array{3, 32, 73}[static_cast<std::size_t>(options % 3)];
    const auto is_on = [&](int bit) { return (options >> bit) % 2 == 1; };
    const Problem problem(
        core::AttentionPlan{.heads = 4,
                            .head_size = head_size,
                            .group = is_on(2) ? 2 : 1,
                            .scale = 1 / std::sqrt(static_cast<double>(head_size)),
                            .visible = visible[options % 4],
                            .window = {.max_distance = is_on(3) ? 4 : 0},
                            .query_starts = {0, 1, 140, 140, 143, 150, 151},
                            .keys = {{0, 211}, {211, 200}, {411, 2}, {413, 0}, {413, 3}, {416, 0}},
                            .dropout = {.rate = is_on(4) ? 0.3 : 0, .key = 7, .heads = 4, .frames = 151}},
        is_on(5));
    check_close(by_kernel<E>(problem), ByDefinition(problem).results, tolerance<E>);
  }
}

#if defined(TEST_ON_DEVICE) && !defined(__CUDACC__)
TEST_CASE("so does its path for tensor cores, on an emulation of them") {
  using E = rt::Omp<float>;
  const Problem problem({.heads = 1, .head_size = 40, .scale = 0.2, .query_starts = {0, 35}, .keys = {{0, 41}}}, false);
  const Values expected = ByDefinition(problem).results;
  core::OmpBlock::has_tensor_cores() = true;
  const Values split = by_kernel<E>(problem);
  const rt::MixedPrecision scope;
  const Values mixed = by_kernel<E>(problem);
  core::OmpBlock::has_tensor_cores() = false;
  check_close(split, expected, tolerance<E>);
  check_close(mixed, expected, 0x1p-8);
  CHECK((mixed != split));
}
#endif
