// From a vector for each token to one for the text, as sentence-transformers configures it (Reimers and Gurevych,
// 2019).
#pragma once

#include "ragtag/json.hpp"
#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::models {

/// The features of a text's vector.
struct Features : Dim<> {};

/// One way to pool a text's tokens.
enum class Pool : std::uint8_t {
  first,          ///< that of [CLS]
  max,            ///< each feature's greatest
  mean,           ///< their mean
  sum_over_root,  ///< their sum over the root of their number
  weighted_mean,  ///< with the weights 1, 2, 3 and so on
  last,           ///< that of the last token
};

/// Pools in each of its ways, joins the results, and perhaps scales them to length 1.
struct Pooling {
  std::vector<Pool> ways{Pool::mean};      ///< in the order of their features
  bool normalizes = false;                 ///< to length 1
  std::optional<std::int64_t> features{};  ///< keeps only so many, last of all

  /// `Batch, Words, Width` to `Batch, Features`.
  template <class E>
  Tensor<E, Batch, Features> operator()(const Tensor<E, Batch, Words, Width>& x) const {
    auto all = pooled(x, ways.at(0));
    for (const Pool way : std::span(ways).subspan(1)) all = concat<Width, Width, Width>(all, pooled(x, way));
    if (normalizes) all /= maximum(sqrt(sum<Width>(square(all))), 1e-12);
    return rename<Width, Features>(features ? slice<Width>(all, {.end = *features}) : all);
  }

 private:
  template <class E>
  static Tensor<E, Batch, Width> pooled(const Tensor<E, Batch, Words, Width>& x, Pool way) {
    if (way == Pool::first) return sum<Words>(slice<Words>(x, {.end = 1}));
    if (way == Pool::last) return sum<Words>(slice<Words>(x, {.start = -1}));
    if (way == Pool::max) return max<Words>(x);
    if (way == Pool::mean) return mean<Words>(x);
    if (way == Pool::sum_over_root) return mean<Words>(x) * sqrt(to<E>(lengths<Words>(x)));
    const auto weights = arange<E, Words>(lengths<Words>(x)) + 1;
    return sum<Words>(x * (weights / sum<Words>(weights)));
  }
};

/// The ways that a pooling module's config.json names. Older files have a flag for each.
inline std::vector<Pool> pools_of(const ModelConfig& config) {
  struct Names {
    Pool way;
    std::string mode, flag;
  };
  const std::vector<Names> all{{Pool::first, "cls", "cls_token"},
                               {Pool::max, "max", "max_tokens"},
                               {Pool::mean, "mean", "mean_tokens"},
                               {Pool::sum_over_root, "mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
                               {Pool::weighted_mean, "weightedmean", "weightedmean_tokens"},
                               {Pool::last, "lasttoken", "lasttoken"}};
  std::vector<Pool> ways;
  for (const std::string& mode : config.one_or_more<std::string>("pooling_mode")) {
    const auto found = std::find_if(all.begin(), all.end(), [&](const Names& names) { return names.mode == mode; });
    if (found == all.end()) config.reject("has the unsupported pooling_mode '" + mode + "'");
    ways.push_back(found->way);
  }
  for (const Names& names : all) {
    if (!config.has("pooling_mode") && config.get("pooling_mode_" + names.flag, false)) ways.push_back(names.way);
  }
  return ways.empty() ? std::vector{Pool::mean} : ways;
}

/// What a folder's modules.json puts after the transformer. Without that file, it is the mean.
inline Pooling load_pooling(const ModelFolder& folder) {
  Pooling pooling;
  const ModelConfig settings = folder.optional_config("config_sentence_transformers.json");
  settings.expect("model_type", "SentenceTransformer");
  if (settings.has("truncate_dim")) pooling.features = settings.size("truncate_dim");
  if (!folder.has("modules.json")) return pooling;

  const ModelConfig list(folder.file("modules.json").string(), {{"modules", folder.json("modules.json")}});
  const std::vector<ModelConfig> modules = list.sections("modules");
  const std::array<std::string, 3> order{".Transformer", ".Pooling", ".Normalize"};
  for (std::size_t i = 0; i < modules.size(); ++i) {
    const auto type = modules[i].get<std::string>("type");
    if (i >= order.size() || !type.ends_with(order[i]))
      list.reject("has the unsupported module '" + type + "'; only Transformer, Pooling and Normalize work, in turn");
  }
  if (modules.size() < 2) list.reject("has no Pooling module");
  modules[0].expect("path", "");
  const ModelConfig config = folder.config(modules[1].get<std::string>("path") + "/config.json");
  config.expect("include_prompt", true);
  pooling.ways = pools_of(config);
  pooling.normalizes = modules.size() == order.size();
  return pooling;
}

}  // namespace RAGTAG_NAMESPACE::models
