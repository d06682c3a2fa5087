#include <ragtag/small.hpp>

#include "support.hpp"

namespace {

struct Width : rt::Dim<72> {};
struct Tokens : rt::Dim<45> {};

struct SmallModel {
  rt::Embedding<Tokens, Width> table;
  rt::Conv1d<Width, Width> conv{{.kernel = 5, .padding = rt::same}};
  rt::CrossAttention<Width, rt::Dim<2>> attention;
  RAGTAG_MODULE(table, conv, attention);

  Values results() const {
    const auto x =
        conv(table(Tensor<rt::Index<Tokens>, Batch, Time>{{44, 0, 7}, rt::Lengths<Time>{3}}), rt::over<Time>);
    return values_of(table.logits(attention(x, rt::rename<Time, Words>(x), rt::over<Time, Words>)));
  }
};

int bits_of(const auto& weights) {
  const rt::detail::CompactForm* const form = rt::detail::array_of(weights).storage.compact_form();
  return form != nullptr ? form->bits() : 0;
}

}  // namespace

TEST_CASE("make_small gives what loading and then shrinking gives") {
  const ScratchFolder folder;
  rt::save(rt::make(SmallModel{}, seed), folder / "model", {.precision = rt::Precision::bfloat});
  for (const auto& [form, bits] : {std::pair{rt::Weights::plain, 0},
                                   {rt::Weights::compact, 16},
                                   {rt::Weights::int8, 8},
                                   {rt::Weights::int8_blocks, 8},
                                   {rt::Weights::int4, 4}}) {
    SmallModel in_steps = rt::make_from(SmallModel{}, folder / "model");
    if (form >= rt::Weights::int8) rt::quantize(in_steps, form);
    const SmallModel at_once = rt::make_small(SmallModel{}, folder / "model", form);
    CHECK(at_once.results() == in_steps.results());
    CHECK(bits_of(at_once.attention.in_proj_weight) == bits);
    CHECK(bits_of(at_once.table.weight) == (bits == 4 ? 8 : bits));
  }
}

TEST_CASE("a quantised model is saved as it is, and mapped back without a copy") {
  const ScratchFolder folder;
  auto& pool = rt::detail::HostMemory::pool();
  for (const rt::Weights form : {rt::Weights::int8, rt::Weights::int8_blocks, rt::Weights::int4}) {
    SmallModel model = rt::make(SmallModel{}, seed);
    rt::quantize(model, form);
    rt::save_quantized(model, folder / "model");
    const std::size_t without_filters = pool.lent_bytes();
    auto conv = rt::make(SmallModel{}.conv, seed);
    rt::quantize(conv, form);
    const std::size_t before = pool.lent_bytes();
    const std::size_t filters = before - without_filters;  // padded to this processor's panels
    const SmallModel mapped = rt::make_small(SmallModel{}, folder / "model", form);
    CHECK(pool.lent_bytes() - before < filters + 72 * 72 / 2);  // and biases, but not even a matrix of 4 bits
    CHECK(bits_of(rt::make_small(SmallModel{}, folder / "model", rt::Weights::compact).attention.in_proj_weight) ==
          bits_of(model.attention.in_proj_weight));
    const SmallModel plain = rt::make_small(SmallModel{}, folder / "model", rt::Weights::plain);
    CHECK_FAILS(rt::FileError, "which rt::make_small reads", rt::load(model, folder / "model"));

#ifdef _WIN32
    CHECK_FAILS(rt::FileError, "Permission denied", rt::save(plain, folder / "model"));
#else
    rt::save(plain, folder / "model");  // the old file stays mapped
#endif
    check_close(mapped.results(), model.results(), tolerance<float>);
    CHECK(values_of(plain.attention.in_proj_weight) == values_of(model.attention.in_proj_weight));
  }
}

TEST_CASE("quantised weights from other vectors are rearranged exactly") {
  using namespace rt::detail;
  const auto layer = rt::make(rt::Linear<Width, Tokens>{}, seed);
  const auto rows = WeightRows<float>::of(array_of(layer.weight).read(), 45, 72);
  const auto restored = [](const CompactForm& form) {
    std::vector<float> values(45 * 72);
    for (Int row = 0; row < 45; ++row) form.restore_row(row, values.data() + row * 72);
    return values;
  };
  const BlockWeights<float> nibbles(block_kernels_for<ScalarSet, ScalarSet, 4>, rows);
  CHECK(restored(BlockWeights<float>(block_kernels<float>(4), 45, 72, nibbles.bytes(), 1)) == restored(nibbles));
  const Int8Weights<float> bytes(byte_kernels_for<ScalarSet, ScalarSet, float>, rows);
  CHECK(restored(Int8Weights<float>(byte_kernels<float>(), 45, 72, bytes.bytes(), bytes.layout().panel,
                                    bytes.scales().data())) == restored(bytes));
}

TEST_CASE("a damaged quantised file is refused") {
  const ScratchFolder folder;
  auto layer = rt::make(rt::Linear<Width, Tokens>{{.bias = false}}, seed);
  const auto open = [&](const std::string& bytes) {
    rt::make_small(rt::Linear<Width, Tokens>{{.bias = false}}, folder.write("damaged", bytes), rt::Weights::compact);
  };
  rt::quantize(layer);
  rt::save_quantized(layer, folder / "model");
  std::string bytes = folder.read("model");
  CHECK_FAILS(rt::FileError, "holds -128", open(std::string(bytes).replace(bytes.size() - 200, 1, "\x80")));
  CHECK_FAILS(rt::FileError, "lacks its scales", open(bytes.replace(bytes.find("scales"), 1, "w")));
  rt::quantize(layer, rt::Weights::int4);
  rt::save_quantized(layer, folder / "model");
  bytes = folder.read("model");
  CHECK_FAILS(rt::FileError, "scale that is not finite",
              open(std::string(bytes).replace(bytes.size() - 2, 2, "\xff\xff")));
  CHECK_FAILS(rt::FileError, "wrong shape", open(bytes.replace(bytes.find(",3,9,"), 5, ",9,3,")));
}
