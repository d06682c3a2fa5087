// The commands, on the CPU.
#include <fstream>
#include <ragtag/netdict_to_cpp.hpp>

#include "forward.hpp"
#include "train.hpp"

namespace netdict {

void summary_command(const Arguments& a) { std::fputs(rt::summary(open_network(a)).c_str(), stdout); }

void dot_command(const Arguments& a) { std::fputs(rt::to_dot(open_network(a)).c_str(), stdout); }

void parameters_command(const Arguments& a) {
  const Net net = open_network(a);
  std::puts(nlohmann::json{{"parameters", net.parameter_shapes()}, {"metadata", net.metadata()}}.dump().c_str());
}

void cpp_command(const Arguments& a) {
  if (!a.out.empty() && !is_trained(a))
    throw rt::Error("--out is for a model's weights, but " + a.network + " is not a trained model");
  std::error_code ignored;
  if (!a.out.empty() && std::filesystem::exists(a.out, ignored))
    throw rt::Error("--out would replace " + a.out + "; choose another name, or remove it first");
  const rt::TypedModel typed = rt::to_cpp(open_network(a));
  if (!a.out.empty()) typed.save_weights(a.out);
  std::fputs(typed.source().c_str(), stdout);
}

Notes stored_options(const Arguments& a) {
  Notes options = stored_notes(a);
  const std::filesystem::path path = std::filesystem::path(a.network) / "training.json";
  std::ifstream file(path);
  if (!options.empty() || !file) return options;
  const auto flags = nlohmann::json::parse(file, nullptr, /*allow_exceptions=*/false);
  if (!flags.is_object()) throw rt::Error(path.string() + " is no JSON object");
  for (const auto& [flag, value] : flags.items()) {
    if (!flag.starts_with("--"))
      throw rt::Error(path.string() + ": the config's " + flag + " = " + value.dump() +
                      " is not implemented; remove that entry to train without it");
    options["option" + flag] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return options;
}

Commands commands_on_cpu() { return {train_on<float>, forward_on<float>, search_on<float>}; }

}  // namespace netdict
