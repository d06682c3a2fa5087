#include "support.hpp"

namespace {

struct Outputs : rt::Dim<> {};

}  // namespace

TEST_CASE("make_from reads files of any precision, and initialises what they lack") {
  const ScratchFolder folder;
  auto layer = rt::make(rt::Linear<C, C>{}, seed);
  layer.weight = Tensor<float, C, rt::Twin<C>>{{1.0 / 3, -2, 1e-9, 7e4}};
  const auto through = [&](rt::Precision precision, const rt::LoadOptions& options = {}) {
    rt::save(layer, folder / "model", {.precision = precision});
    return rt::make_from(rt::Linear<C, C>{}, folder / "model", options);
  };
  CHECK(values_of(through(rt::Precision::own).weight) == values_of(layer.weight));
  CHECK(values_of(*through(rt::Precision::own, {.ignore = {"bias"}}).bias) ==
        values_of(*rt::make(rt::Linear<C, C>{}, rt::Seed{0}).bias));
  CHECK(values_of(through(rt::Precision::bfloat).weight)[0] == 171.0 / 512);
  CHECK_FAILS(rt::Error, "'weight' holds 70000", through(rt::Precision::half));
  layer.weight = layer.weight / 2;
  CHECK(values_of(through(rt::Precision::half).weight) == Values{1365.0 / 8192, -1, 0, 35008});
  CHECK_FAILS(rt::FileError, "misshapen: weight",
              rt::make_from(rt::Linear<C, Outputs>{}, folder / "model", {}, rt::Size<Outputs>{3}));
}

TEST_CASE("make_from reads the files that an index names") {
  const ScratchFolder folder;
  const auto layer = rt::make(rt::Linear<C, C>{}, seed);
  for (const std::string part : {"weight", "bias"})
    rt::save(layer, folder / part, {.only = [&](const std::string& name) { return name == part; }});
  const auto from_index = [&](const std::string& files) {
    const std::string index = R"({"metadata": {"total_size": 24}, "weight_map": {)" + files + "}}";
    return rt::make_from(rt::Linear<C, C>{}, folder.write("model.index.json", index));
  };
  const auto loaded = from_index(R"("weight": "weight", "bias": "bias")");
  CHECK(values_of(loaded.weight) == values_of(layer.weight));
  CHECK(values_of(*loaded.bias) == values_of(*layer.bias));
  CHECK_FAILS(rt::FileError, "missing: bias", from_index(R"("weight": "weight")"));
  CHECK_FAILS(rt::FileError, "absent: No such file", from_index(R"("weight": "absent")"));
  CHECK_FAILS(rt::FileError, "'../bias' lies in another folder", from_index(R"("bias": "../bias")"));
  CHECK_FAILS(rt::FileError, "it names no file", from_index(""));
}
