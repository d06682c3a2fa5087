// What a net dict is compiled to, apart from its parameters' values. It does not depend on the element type.
#pragma once

#include <mutex>

#include "ragtag/io/match_tensors.hpp"
#include "ragtag/layers/resnet.hpp"
#include "ragtag/netdict/dict.hpp"
#include "ragtag/netdict/graph/schedule.hpp"

namespace RAGTAG_NAMESPACE {

/// One layer of a built network, as `Net::layers` lists it.
struct LayerInfo {
  std::string name, layer_class;
  std::string output;               ///< such as "[B, T, 40]"
  std::vector<std::string> inputs;  ///< layers by their full names, and data as "data:KEY"
  /// The sources that a linear layer joins, with their sizes.
  std::vector<std::pair<std::string, std::int64_t>> joined;
  std::vector<std::string> parameters;
  std::string loss;
};

namespace detail::net {

inline constexpr int max_parameter_rank = 5;

struct ParameterSpec {
  List<Int> sizes;
  Initializer initializer;
  bool is_buffer = false;
  bool trainable = true;
  bool optional = false;
  bool takes_overlap = false;
  Int gates = 1;
  std::string borrower{};  // a layer that shares it, for as long as its owner has not declared it
  std::string file{};      // if the first values are in one
  std::string name_in_file{};
};

struct ResNetSpec {
  Int inputs;
  Int outputs;
  ResNetOptions options;
  bool trainable;
  std::string layer;
};

/// One loss, error or penalty: a value for each sequence, or one in all.
struct Term {
  std::string name;
  Var values;
  Var normalizer;
  double scale;
  bool summed = true;
  bool only_on_eval = false;
};

/// A graph, and the values in it that a call may want.
class Program {
 public:
  struct Root {
    std::string name;
    bool is_output;  // or else it is there for its loss
    bool only_on_eval;
    Var effects;  // computing this has all of the layer's effects, such as on running statistics
  };

  Graph graph;
  Var rows;                            // the input's batch
  std::map<std::string, Var> values;   // by the layers' full names, with the batch and the time first
  std::map<std::string, Var> carried;  // that `calc_step` layers read
  List<Root> roots;
  List<Term> terms;

  /// Threads share a network, and so its schedules.
  const Schedule& schedule(const List<int>& wanted) const {
    const std::scoped_lock lock(mutex_);
    return schedules_.try_emplace(wanted, graph, wanted).first->second;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::vector<int>, Schedule> schedules_;
};

class Plan {
 public:
  NetDict dict;
  std::vector<LayerInfo> layers;  // each after its inputs
  std::map<std::string, ParameterSpec> parameters;
  std::map<std::string, ResNetSpec> resnets;
  std::set<std::string> inputs;  // the data keys that some layer reads
  Program on_targets;
  Program searching;
  bool searches = false;       // or else a search needs no graph of its own
  std::string search_problem;  // a network that cannot search may still be trained

  explicit Plan(NetDict given) : dict(std::move(given)) {}

  void count_parameters(double count) {
    parameter_count_ += count;
    if (parameter_count_ > max_parameters) fail("a network may have ", max_parameters, " parameters");
  }

  void declare(const std::string& path, ParameterSpec spec) {
    if (spec.sizes.size() > max_parameter_rank) fail("a parameter may have ", max_parameter_rank, " axes");
    const auto known = parameters.find(path);
    if (known == parameters.end()) {
      double count = 1;
      for (const Int size : spec.sizes) count *= static_cast<double>(size);
      count_parameters(count);
      parameters.emplace(path, std::move(spec));
    } else if (known->second.sizes != spec.sizes) {
      fail<ShapeError>("its parameter '", path, "' must be ", json_list(spec.sizes), ", but another layer has it as ",
                       json_list(known->second.sizes));
    } else if (!known->second.borrower.empty() && spec.borrower.empty()) {
      known->second = std::move(spec);
    }
  }

  /// A layer is listed once, though both graphs have it.
  void list(LayerInfo layer) {
    const auto [place, is_new] = places_.try_emplace(layer.name, layers.size());
    if (is_new) layers.push_back(layer);
    LayerInfo& listed = layers[place->second];
    for (std::string& path : std::exchange(early_parameters_[layer.name], {}))
      layer.parameters.push_back(std::move(path));
    add_missing(listed.parameters, layer.parameters);
    add_missing(listed.inputs, layer.inputs);
  }

  /// For a layer that may not be listed yet.
  void add_parameters(const std::string& layer, const std::vector<std::string>& paths) {
    add_missing(places_.contains(layer) ? layers[places_.at(layer)].parameters : early_parameters_[layer], paths);
  }

 private:
  static void add_missing(std::vector<std::string>& names, const std::vector<std::string>& more) {
    for (const std::string& name : more) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }

  double parameter_count_ = 0;
  std::map<std::string, std::size_t> places_;
  std::map<std::string, std::vector<std::string>> early_parameters_;
};

}  // namespace detail::net
}  // namespace RAGTAG_NAMESPACE
