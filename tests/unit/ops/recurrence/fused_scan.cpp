#include "properties.hpp"

TEST_CASE_TEMPLATE("a scan of a formula equals the loop over its steps, with all gradients", E, TEST_BACKENDS) {
  rt::Rng rng{seed};
  const rt::Lengths<Time> lengths{35, 0, 1, 16};
  const auto x = rt::randn<E, Batch, Time, Wide>(rng, lengths);
  const auto gate = rt::rand<E, Batch, Time>(rng, lengths);
  const auto decay = rt::rand<E, Wide>(rng);
  const auto initial = rt::randn<E, Batch, Wide>(rng, batch);
  const auto formula = [](auto h, auto value, auto g, auto a) { return a * rt::tanh(h) + g * value; };
  const auto run = [&](bool is_fused) {
    rt::Tape tape;
    const std::tuple inputs{tape.watch(initial), tape.watch(x), tape.watch(gate), tape.watch(decay)};
    const auto& [first, values, gates, rates] = inputs;
    const auto step = [&, &a = rates](const auto& entry, auto& h) {
      return h = rt::fuse(formula, h, std::get<0>(entry), std::get<1>(entry), a);
    };
    const auto [outputs, last] = is_fused ? rt::scan<Time>(formula, first, values, gates, rates)
                                          : rt::scan<Time>(std::tie(values, gates), first, step);
    const auto found = tape.gradients(rt::sum(rt::sin(outputs)) + rt::sum(rt::square(last)));
    return std::vector{values_of(outputs),       values_of(last),         values_of(found[first]),
                       values_of(found[values]), values_of(found[gates]), values_of(found[rates])};
  };
  const auto fused = run(true);
  const auto stepped = run(false);
  for (std::size_t i = 0; i < fused.size(); ++i) check_close(fused[i], stepped[i], tolerance<E>);
}

TEST_CASE_TEMPLATE("a scan of a formula starts from zeros, and keeps sequences apart", E, TEST_BACKENDS) {
  static constexpr auto halving = [](auto h, auto x) { return h / 2 + x; };
  const Tensor<E, Batch, Time> values{{4, 2, 1, 8}, rt::Lengths<Time>{3, 1}};
  check_close(rt::scan<Time>(halving, {}, values).outputs, {4, 4, 3, 8});
  HOLDS(for_sequences, rt::scan<Time>(halving, {}, x).outputs);
  CHECK_FAILS(rt::ShapeError, "the state", rt::scan<Time>(halving, rt::zeros<E, Batch>(batch), values));
}
