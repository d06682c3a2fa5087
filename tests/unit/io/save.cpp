#include <csignal>

#include "toy_modules.hpp"

using namespace toy_modules;

TEST_CASE("a saved model loads whole, also in the other precision") {
  const ScratchFolder folder;
  const auto saved = small(1);
  const rt::Metadata notes{{"quote\"\\", "line\nbreak\x01 \xc3\xa9"}};
  rt::save(saved, folder / "m.safetensors", {.metadata = notes});
  auto loaded = small<double>(2);
  rt::load(loaded, (folder / "m.safetensors").string());
  CHECK(values_of(loaded.rnn.weight_hh_l0) == values_of(saved.rnn.weight_hh_l0));
  CHECK(values_of(loaded.mean) == values_of(saved.mean));
  CHECK(rt::load_metadata(folder / "m.safetensors").at("quote\"\\") == notes.begin()->second);
  CHECK_FAILS(rt::Error, "not UTF-8", rt::save(saved, folder / "m.safetensors", {.metadata = {{"key", "\xe9"}}}));
}

#ifdef TEST_ON_POSIX
TEST_CASE("a save that fails halfway leaves the old file, and nothing else") {
  const ScratchFolder folder;
  rt::save(small(1), folder / "m");
  const std::string before = folder.read("m");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight{2000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = message_of<rt::FileError>([&] { rt::save(small(2, 1000), folder / "m"); });
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  check_message(message, "File too large");
  CHECK(folder.read("m") == before);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
  CHECK_FAILS(rt::FileError, "No such file", rt::save(small(1), folder / "absent/m"));
}
#endif

TEST_CASE("values that are not finite never replace a file, but a mask may hold minus infinity") {
  const ScratchFolder folder;
  auto model = small(1, 100);
  model.mean.edit()[1] = -std::numeric_limits<float>::infinity();
  rt::save(model, folder / "m");
  const std::string good = folder.read("m");
  auto loaded = small(2, 100);
  rt::load(loaded, folder / "m");
  CHECK(values_of(loaded.mean)[1] == -inf);

  for (const auto& [value, name] : {std::pair(nan_value, "NaN"), {inf, "infinity"}, {-inf, "minus infinity"}}) {
    for (const std::size_t position : {70U, 199U}) {
      auto broken = small(1, 100);
      broken.output.weight.edit()[position] = static_cast<float>(value);
      CHECK_FAILS(rt::Error, std::string("'output.weight' holds ") + name, rt::save(broken, folder / "m"));
    }
  }
  model.mean.edit()[2] = std::numeric_limits<float>::infinity();
  CHECK_FAILS(rt::Error, "'mean' holds infinity", rt::save(model, folder / "m"));
  CHECK((folder.read("m") == good));
}

TEST_CASE("each tensor starts at a multiple of its element's size") {
  struct Odd {
    rt::Linear<C, A> linear;
    rt::BatchNorm<A> norm;
    rt::Buffer<double, A> wide;
    RAGTAG_MODULE(linear, norm, wide);
  };
  const ScratchFolder folder;
  for (const auto precision : {rt::Precision::own, rt::Precision::half}) {
    rt::save(rt::make(Odd{}, seed), folder / "m", {.precision = precision});
    const rt::detail::MappedFile mapped(folder / "m");
    const rt::detail::Safetensors file(mapped.bytes(), "m");
    REQUIRE(file.tensors.size() == 8);
    for (const auto& tensor : file.tensors)
      CHECK((file.data.data() - mapped.bytes().data() + tensor.begin) % rt::detail::dtype_size(tensor.dtype) == 0);
    CHECK(fixture_values((folder / "m").string(), "norm.running_var") == Values{1, 1, 1});
  }
}

namespace {

struct SameNames {
  rt::Linear<A, B> first, second;
  RAGTAG_MODULE_AS("", first, second);
};

}  // namespace

TEST_CASE("a model with a name twice is not saved") {
  const ScratchFolder folder;
  CHECK_FAILS(rt::Error, "two tensors are called 'weight'", rt::save(rt::make(SameNames{}, seed), folder / "model"));
}

#ifdef TEST_ON_POSIX
TEST_CASE("a model is saved through a link whose target is not there yet") {
  const ScratchFolder folder;
  std::filesystem::create_symlink("target", folder / "link");
  rt::save(rt::make(rt::Linear<A, B>{}, seed), folder / "link");
  CHECK((std::filesystem::is_symlink(folder / "link") && std::filesystem::exists(folder / "target")));
}
#endif

TEST_CASE("a selection of parameters is saved, and loads over the rest") {
  const ScratchFolder folder;
  auto tuned = rt::make(rt::Linear<C, C>{}, seed);
  tuned.weight.set_trainable(false);
  const rt::SaveOptions by_name{.only = [](const std::string& name) { return name == "bias"; }};
  for (const rt::SaveOptions& selection : {by_name, rt::SaveOptions{.trainable_only = true}}) {
    rt::save(tuned, folder / "part", selection);
    auto layer = rt::make(rt::Linear<C, C>{}, rt::Seed{99});
    const Values weights = values_of(layer.weight);
    CHECK_FAILS(rt::FileError, "missing: weight", rt::load(layer, folder / "part"));
    CHECK(rt::load(layer, folder / "part", {.allow_missing = true}).skipped == std::vector<std::string>{"weight"});
    CHECK(values_of(layer.weight) == weights);
    CHECK(values_of(*layer.bias) == values_of(*tuned.bias));
  }
}
