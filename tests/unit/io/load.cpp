#include "toy_modules.hpp"

using namespace toy_modules;

TEST_CASE("one error lists all that does not fit, and the model stays as it was") {
  const ScratchFolder folder;
  rt::save(small(1, 5), folder / "m");
  auto model = small(2);
  const std::string message = message_of<rt::FileError>(
      [&] { rt::load(model, folder / "m", {.rename = {{"rnn.bias_hh_l0", "rnn.bias_hh_l1"}}}); });
  check_message(message, "missing: rnn.bias_hh_l0 [8]");
  check_message(message, "unused: rnn.bias_hh_l0 [8]");
  check_message(message, "misshapen: output.weight is [5,2] in the file and [2,2] in the model");
  CHECK(values_of(model.rnn.weight_ih_l0) == values_of(small(2).rnn.weight_ih_l0));
}

TEST_CASE("rename and ignore match whole parts of names") {
  const ScratchFolder folder;
  rt::save(small(1, 5), folder / "m");
  auto model = small(2);
  CHECK_FAILS(rt::FileError, "misshapen", rt::load(model, folder / "m", {.ignore = {"out"}}));
  rt::load(model, folder / "m", {.ignore = {"output"}});
  CHECK(values_of(model.mean) == values_of(small(1).mean));
  CHECK(values_of(model.output.weight) == values_of(small(2).output.weight));

  auto rnn = rt::make(rt::Lstm<A, C>{}, seed);
  rt::load(rnn, folder / "m", {.rename = {{"rnn", ""}}, .ignore = {"output", "mean"}});
  CHECK(values_of(rnn.bias_ih_l0) == values_of(model.rnn.bias_ih_l0));
  CHECK_FAILS(rt::FileError, "both renamed to", rt::load(model, folder / "m", {.rename = {{"mean", "output.bias"}}}));
}

TEST_CASE("a weight that is NaN, or too large for the model, is named") {
  const ScratchFolder folder;
  auto wide = small<double>(1);
  wide.output.bias->edit()[0] = 1e300;
  rt::save(wide, folder / "m");
  auto model = small(2);
  CHECK_FAILS(rt::FileError, "'output.bias' holds 1e+300, which is too large", rt::load(model, folder / "m"));

  rt::save(rt::make(Single{}, seed), folder / "m");
  std::string bytes = folder.read("m");
  folder.write("m", bytes.replace(bytes.size() - 2, 2, "\xc0\x7f"));
  auto single = rt::make(Single{}, seed);
  CHECK_FAILS(rt::FileError, "m is damaged: 'w' holds NaN", rt::load(single, folder / "m"));
  CHECK_FAILS(rt::FileError, "m is damaged: 'w' holds NaN", rt::make_from(Single{}, folder / "m"));
}

TEST_CASE("a file of other sizes is skipped, or copied gate by gate") {
  const ScratchFolder folder;
  auto small = rt::make(rt::Gru<A, One>{} | rt::identity, seed);
  small.stage<0>().bias_ih_l0 = Tensor<float, rt::Gru<A, One>::Gates>{1, 2, 3};
  rt::save(small, folder / "m");
  auto grown = rt::make(rt::Gru<A, C>{}, seed);
  grown.bias_ih_l0 = rt::full_like(grown.bias_ih_l0, 9);
  const auto without_stage = [](const std::string& name) { return name.substr(2); };
  CHECK(
      rt::load(grown, folder / "m", {.rename_with = without_stage, .misshapen = rt::Misshapen::skip}).skipped.size() ==
      4);
  CHECK(values_of(grown.bias_ih_l0) == Values(6, 9));
  CHECK(rt::load(grown, folder / "m", {.rename_with = without_stage, .misshapen = rt::Misshapen::overlap})
            .partial.size() == 4);
  CHECK(values_of(grown.bias_ih_l0) == Values{1, 9, 2, 9, 3, 9});
}

TEST_CASE("weights of another size overlap as queries, keys and values") {
  const ScratchFolder folder;
  auto small = rt::make(rt::SelfAttention<One, One>{}, seed);
  small.in_proj_bias = Tensor<float, rt::Times<One, 3>>{1, 2, 3};
  rt::save(small, folder / "small");
  auto grown = rt::make(rt::SelfAttention<C, One>{}, seed);
  rt::load(grown, folder / "small", {.misshapen = rt::Misshapen::overlap});
  CHECK(values_of(grown.in_proj_bias) == Values{1, 0, 2, 0, 3, 0});
}
