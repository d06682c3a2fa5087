// The tiny models in tests/fixtures, what their packages make of them, and copies with changed files.
#pragma once

#include <fstream>
#include <numeric>
#include <ragtag/models/loading.hpp>

#include "run_program.hpp"

namespace fs = std::filesystem;
namespace models = rt::models;
using Json = nlohmann::json;

inline std::string quoted(const fs::path& path) { return " '" + path.string() + "'"; }

inline Json json_fixture(const std::string& name) { return Json::parse(std::ifstream(fixture_file(name))); }

inline const Json& expected_of(const std::string& key) {
  static const Json all = json_fixture("models/expected.json");
  return all.at(key);
}

inline fs::path model_fixture(const std::string& name) { return fixture_file("models/" + name); }

/// The samples of a plain 16-bit WAV file, for the platforms that have no decoder.
inline std::vector<float> wav_fixture(const std::string& name) {
  const rt::detail::MappedFile file(fixture_file(name));
  const auto data = file.bytes().subspan(44);
  std::vector<float> samples(data.size() / 2);
  rt::detail::decode("I16", data.data(), std::ssize(samples), samples.data());
  for (float& sample : samples) sample /= 32768;
  return samples;
}

inline models::Text fixture_prompts(rt::Size<models::Tokens> vocabulary) {
  return models::text_of(expected_of("prompts").get<Transcripts>(), vocabulary);
}

/// A copy of a fixture's folder, with a JSON merge patch applied to one of its files.
struct PatchedFolder : ScratchFolder {
  explicit PatchedFolder(const std::string& fixture) { add(fixture); }
  PatchedFolder(const std::string& fixture, const std::string& file, const Json& changes) : PatchedFolder(fixture) {
    patch(file, changes);
  }

  void add(const std::string& fixture) const { fs::copy(fixture_file(fixture), path(), fs::copy_options::recursive); }

  void patch(const std::string& file, const Json& changes) const {
    Json merged = fs::exists(*this / file) ? Json::parse(read(file)) : Json::object();
    merged.merge_patch(changes);
    write(file, merged.dump());
  }
};

/// Compares a result, and the norm of each parameter's gradient under the loss mean(sin(result)), with PyTorch's in
/// double precision. The parameters must have PyTorch's names.
template <class M, class Run>
void check_against(const Json& expected, const M& model, const Run& run) {
  rt::Tape tape;
  const auto output = run();
  check_close(output, expected["output"].get<Values>(), 2e-5);
  const auto gradients = tape.gradients(rt::mean(rt::sin(output)));
  Json left = expected["gradient_norms"];
  rt::detail::for_each_stored(model, "test", [&](std::string name, const rt::detail::StoredRef<float>& leaf) {
    if (name.ends_with("weight_g")) name.replace(name.size() - 8, 8, "parametrizations.weight.original0");
    if (name.ends_with("weight_v")) name.replace(name.size() - 8, 8, "parametrizations.weight.original1");
    const auto found = leaves_of(gradients).find(leaf.array.trace.leaf());
    if (found == leaves_of(gradients).end()) return;
    CAPTURE(name);
    const rt::detail::Array<float> gradient(found->second.values);
    const double squares = std::inner_product(gradient.read(), gradient.read() + gradient.size(), gradient.read(), 0.0);
    REQUIRE(left.contains(name));
    CHECK(std::abs(std::sqrt(squares) - left[name].get<double>()) <= 1e-4 * left[name].get<double>() + 1e-7);
    left.erase(name);
  });
  for (const auto& untrained : left.items()) {  // such as a bias on the keys
    CAPTURE(untrained.key());
    CHECK(untrained.value().get<double>() < 1e-7);
  }
}
