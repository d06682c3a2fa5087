// Net dicts and their formulas, as far as a built plan.
#include <ragtag/netdict.hpp>

#include "fuzz.hpp"

RAGTAG_NET(extern, float);

namespace {

rt::Net<float> net_of(std::string_view json) {
  const rt::DataKey frames = rt::DataKey::frames(4), labels = rt::DataKey::labels(5);
  return rt::Net<float>(
      rt::NetDict(json, {{"data", frames}, {"shares", frames}, {"classes", labels}, {"words", labels}}));
}

void netdict(std::string_view input) { rt::to_dot(net_of(input)); }

void formula(std::string_view input) {
  const nlohmann::json layer{
      {"class", "eval"}, {"eval", input}, {"from", {"data", "data:classes"}}, {"eval_locals", {{"x", 2}}}};
  const auto net = rt::make(
      net_of(R"({"output":)" + layer.dump(-1, ' ', false, nlohmann::json::error_handler_t::ignore) + "}"), seed);
  const rt::Lengths<Time> lengths{2};
  net(rt::NetData<float>()
          .set("data", rt::ones<float, Batch, Time, B>(lengths))
          .set("classes", Tensor<rt::Index<Any>, Batch, Time>{{0, 4}, lengths, rt::Size<Any>{5}}));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz({{"netdict", netdict}, {"formula", formula}}, data, size);
}
