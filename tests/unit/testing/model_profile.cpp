#include <map>
#include <ragtag/profile.hpp>

#include "support.hpp"

namespace {

using Rows = Tensor<float, Batch, B>;

Rows five_rows() { return rt::ones<float, Batch, B>(rt::Size<Batch>{5}); }

Rows named_op(const std::string& name, const Rows& x) {
  return rt::custom_op(name, [](const Rows& a) { return a + a; }, [](const Rows& dy) { return dy + dy; }, x);
}

/// Calls its members directly, and marks nothing.
struct Plain {
  rt::Linear<B, Six> fc1;
  rt::Linear<Six, B> fc2;
  RAGTAG_MODULE(fc1, fc2);

  Rows operator()(const Rows& x) const { return fc2(rt::relu(fc1(x))); }
};

/// Its last op follows all its parameters. Its only member has its address.
struct Marked {
  rt::Linear<B, B> fc;
  RAGTAG_MODULE(fc);

  Rows operator()(const Rows& x) const {
    const rt::ProfiledCall call(*this);
    return named_op(std::string("tw") + "ice", fc(x));
  }
};

struct Stack {
  std::vector<Plain> blocks = std::vector<Plain>(2);
  Marked head;
  RAGTAG_MODULE(blocks, head);

  Rows operator()(Rows x) const {
    for (const Plain& block : blocks) x = block(x);
    return head(x);
  }
};

/// A layer without parameters or a mark.
struct Doubling {
  RAGTAG_MODULE();
  Rows operator()(const Rows& x) const { return named_op("doubling", x); }
};

using OpsByPath = std::map<std::string, std::string>;

/// Such as {"fc", "Linear 2"} for two calls.
OpsByPath own_ops(const rt::ModelProfile& profile) {
  OpsByPath ops;
  for (const rt::ProfiledMember& member : profile.members()) {
    for (const rt::ProfiledOp& op : member.own_ops) {
      std::string& list = ops[member.path];
      list += (list.empty() ? "" : ", ") + op.name + " " + std::to_string(op.calls);
    }
  }
  return ops;
}

rt::ProfiledMember member_at(const rt::ModelProfile& profile, const std::string& path) {
  const std::vector<rt::ProfiledMember> members = profile.members();
  const auto found = std::ranges::find(members, path, &rt::ProfiledMember::path);
  REQUIRE(found != members.end());
  return *found;
}

}  // namespace

TEST_CASE("a model's profile finds the members that a struct calls directly, in both passes") {
  auto model = rt::make(Stack{}, seed);
  rt::Sgd optimizer{{.learning_rate = 0.1}};
  const rt::ModelProfile profile(model);
  for (int i = 0; i < 2; ++i) {
    rt::Tape tape;
    optimizer.update(model, tape.gradients(rt::sum(model(five_rows()))));
  }
  CHECK(own_ops(profile) == OpsByPath{{"blocks.0", "element-wise 2"},
                                      {"blocks.0.fc1", "Linear 2"},
                                      {"blocks.0.fc2", "Linear 2"},
                                      {"blocks.1", "element-wise 2"},
                                      {"blocks.1.fc1", "Linear 2"},
                                      {"blocks.1.fc2", "Linear 2"},
                                      {"head", "twice 2"},
                                      {"head.fc", "Linear 2"}});

  // A product is 2 * rows * in * out. Both passes have three, but the first layer's input needs no gradient.
  const int two_steps_of_a_product = 2 * (2 * 5 * 4 * 6);
  CHECK(member_at(profile, "blocks.0.fc1").flop == 2 * two_steps_of_a_product);
  CHECK(member_at(profile, "blocks.1").flop == 6 * two_steps_of_a_product);
  CHECK(member_at(profile, "blocks").flop == 11 * two_steps_of_a_product);

  const rt::ProfiledMember head = member_at(profile, "head");
  CHECK(head.own_ops[0].backward_seconds > 0);
  CHECK(head.backward_seconds ==
        doctest::Approx(head.own_ops[0].backward_seconds + member_at(profile, "head.fc").backward_seconds).scale(0));
  CHECK(contains(profile.member_table(), "\nblocks.1.fc2   Linear "));
  CHECK(contains(profile.member_table(), "\n(other)        reduce "));
  CHECK(contains(profile.table(), "\ntwice "));
}

TEST_CASE("ops between two calls of a model are not the model's, with or without a tape") {
  const auto model = rt::make(Plain{}, seed);
  const rt::ModelProfile profile(model);
  named_op("between", model(named_op("between", model(five_rows()))));
  CHECK(own_ops(profile) == OpsByPath{{"", "element-wise 2"}, {"fc1", "Linear 2"}, {"fc2", "Linear 2"}});
}

TEST_CASE("network expressions mark their stages, and a fused activation counts towards its layer") {
  const auto model =
      rt::make(rt::Linear<B, B>{} | rt::relu | Doubling{} | rt::repeat(2, rt::residual(Doubling{})), seed);
  const rt::ModelProfile profile(model);
  model(five_rows());
  CHECK(own_ops(profile) == OpsByPath{{"0", "Linear 1"},
                                      {"2", "doubling 1"},
                                      {"3.0", "doubling 1, element-wise 1"},
                                      {"3.1", "doubling 1, element-wise 1"}});
}

TEST_CASE("a built-in layer that is called directly is found, also where it records nothing") {
  const auto model = rt::make(rt::BatchNorm<B>{}, seed);
  const rt::ModelProfile profile(model);
  model(five_rows());
  CHECK(own_ops(profile) == OpsByPath{{"", "BatchNorm 1"}});
}

TEST_CASE("a backward pass whose forward pass another profile saw keeps its name, and has no member") {
  const auto model = rt::make(Marked{}, seed);
  rt::Tape tape;
  const auto loss = [&] {
    const rt::ModelProfile earlier(model);
    return rt::sum(model(five_rows()));
  }();
  const rt::ModelProfile profile(model);
  tape.gradients(loss);
  CHECK(own_ops(profile).empty());
  CHECK(contains(profile.member_table(), " twice "));
}

TEST_CASE("a trace nests ops in their members, and names stay text") {
  const auto model = rt::make(Marked{}, seed);
  const rt::ModelProfile profile(model);
  named_op("a\"}\\\n", model(five_rows()));
  const ScratchFolder folder;
  profile.save_trace(folder / "trace.json");

  std::string outline;
  const std::string json = folder.read("trace.json");
  for (std::size_t at = json.find(R"({"ph":")"); at != std::string::npos; at = json.find(R"({"ph":")", at + 1)) {
    const std::size_t name = json.find(R"("name":)", at) + 7;
    outline += json[at + 7] == 'E' ? "]" : "[" + json.substr(name, json.find(R"(,"cat":)", name) - name);
  }
  CHECK(outline == R"json(["(model)"["fc"["Linear"]]["twice"]]["a\"}\\\u000a"])json");

  CHECK_FAILS(rt::FileError, "cannot write", profile.save_trace(folder / "missing/trace.json"));
  named_op("\xff", five_rows());
  CHECK_FAILS(rt::Error, "is not UTF-8", profile.save_trace(folder / "trace.json"));
}

TEST_CASE("a profile refuses a model that is not made") {
  const Marked model;
  CHECK_FAILS(rt::Error, "'fc.weight' has no values", rt::ModelProfile(model));
}
