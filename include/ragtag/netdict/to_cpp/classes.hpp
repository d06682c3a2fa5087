// The layer classes that a typed model can express, each as its members, their weights, and an expression.
#pragma once

#include "ragtag/netdict/to_cpp/listing.hpp"
#include "ragtag/optim/schedule.hpp"

namespace RAGTAG_NAMESPACE::detail::net::typed_source {

inline std::string literal(double number) { return format_numbers({number}); }

inline Expression with_activation(Layer& layer, Expression x, const char* otherwise = "") {
  std::string name = layer.word("activation", otherwise);
  if (name.empty() || name == "none" || name == "identity") return x;
  if (name == "swish") name = "silu";
  const std::vector<std::string> same_names =
      words_of("abs cos elu exp gelu log log_sigmoid relu selu sigmoid silu sin softplus softsign sqrt square tanh");
  if (name == "softmax" || name == "log_softmax") name += text("<", layer.listing.features(x.features), ">");
  else if (std::ranges::count(same_names, name) == 0) fail("the activation '", name, "' has no typed twin");
  x.code = text("rt::", name, "(", x.code, ")");
  return x;
}

/// The sources joined, after dropout.
inline Expression input_of(Layer& layer) {
  Listing& listing = layer.listing;
  Expression x = layer.sources.at(0);
  if (layer.sources.size() > 1) {
    std::vector<std::string> dims, operands;
    x.features = 0;
    for (const Expression& source : layer.sources) {
      if (source.classes > 0 || source.bands != x.bands) fail("it joins sources with different axes");
      x.features += source.features;
      dims.push_back(listing.features(source.features));
      operands.push_back(source.code);
    }
    x.code = text("rt::concat<", listing.features(x.features), ", ", Listing::between_commas(dims), ">(",
                  Listing::between_commas(operands), ")");
  }
  const double rate = layer.number("dropout", 0);
  const bool is_everywhere = layer.has("dropout_noise_shape");
  layer.check_is("dropout_noise_shape", Json{{"*", nullptr}});
  if (rate == 0) return x;
  if (x.classes > 0) fail("it has dropout on labels");
  const std::string type = is_everywhere ? "rt::Dropout" : text("rt::DropoutOver<", listing.features(x.features), ">");
  x.code = text(layer.add_member(type, "dropout", {".rate = " + literal(rate)}), "(", x.code, ")");
  return x;
}

inline Expression frames_of(Layer& layer) {
  Expression x = input_of(layer);
  if (x.classes > 0 || x.bands > 0) fail("its input is not over the batch, time and features");
  return x;
}

inline Expression linear(Layer& layer) {
  const Expression x = input_of(layer);
  const Int inputs = larger(x.classes, x.features);
  const Int outputs = layer.output.features;
  const bool has_bias = layer.flag("with_bias", true);
  const bool is_transposed = layer.flag("use_transposed_weights");
  const auto weight = [&, &stored = layer.stored("/W")](Int in, Int out) {
    return stored[is_transposed ? out * inputs + in : in * outputs + out];
  };
  std::string member;
  if (x.classes > 0) {  // the table takes in the bias
    const List<float> bias = has_bias ? layer.stored("/b") : List<float>(outputs);
    member = layer.add_member(
        text("rt::Embedding<", layer.listing.dim("Classes", inputs), ", ", layer.listing.features(outputs), ">"),
        "embedding");
    layer.add_weights(member + ".weight", {inputs, outputs},
                      [&](Int i) { return weight(i / outputs, i % outputs) + bias[i % outputs]; });
  } else {
    const std::string type =
        text("rt::Linear<", layer.listing.features(inputs), ", ", layer.listing.features(outputs), ">");
    member = has_bias ? layer.add_member(type, "linear") : layer.add_member(type, "linear", {".bias = false"});
    layer.add_weights(member + ".weight", {outputs, inputs}, [&](Int i) { return weight(i % inputs, i / inputs); });
    if (has_bias) layer.copy_weights(member + ".bias", "/b");
  }
  return with_activation(layer, layer.gives(text(member, "(", x.code, ")")),
                         layer.info.layer_class == "softmax" ? "softmax" : "");
}

inline Expression lstm(Layer& layer) {
  if (layer.value("unit", "lstm").is_object()) fail("it is a loop over layers");
  const std::string unit = lower_case(layer.word("unit", "lstm"));
  if (unit == "gru") fail("TensorFlow's GRU resets the state before its product, and rt::Gru after");
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(layer.info.parameters, [&](const std::string& name) { return name.ends_with(ending); });
  };
  const bool is_native = has("/W_re");
  if (!is_native && (!has("lstm_cell/kernel") || unit == "zoneoutlstm"))
    fail("the unit '", unit, "' has no typed twin");
  Options options = layer.nested("unit_opts");
  const double forget_bias = is_native ? 0 : options.number("forget_bias", 1);
  options.check_all_used();

  const Expression x = frames_of(layer);
  const Int units = layer.output.features;
  const std::string type =
      text("rt::Lstm<", layer.listing.features(x.features), ", ", layer.listing.features(units), ">");
  const std::string member = layer.integer("direction", 1) < 0 ? layer.add_member(type, "lstm", {".reverse = true"})
                                                               : layer.add_member(type, "lstm");
  const auto column = [&](Int row) {
    return (is_native ? native_gates : tensorflow_gates).data()[row / units] * units + row % units;
  };
  const auto add_matrix = [&](const char* name, const List<float>& stored, Int first, Int width) {
    layer.add_weights(member + name, {4 * units, width},
                      [&](Int i) { return stored[(first + i % width) * 4 * units + column(i / width)]; });
  };
  add_matrix(".weight_ih_l0", layer.stored(is_native ? "/W" : "/kernel"), 0, x.features);
  add_matrix(".weight_hh_l0", layer.stored(is_native ? "/W_re" : "/kernel"), is_native ? 0 : x.features, units);
  const List<float>& bias = layer.stored(is_native ? "/b" : "/bias");
  layer.add_weights(member + ".bias_ih_l0", {4 * units}, [&](Int i) { return bias[column(i)]; });
  layer.add_weights(member + ".bias_hh_l0", {4 * units}, [&](Int i) { return i / units == 1 ? forget_bias : 0; });
  return layer.gives(text(member, "(", x.code, ", rt::over<Time>)"));
}

inline std::string over_window(Layer& layer, const Expression& x, Int dims) {
  if (x.classes > 0 || dims != (x.bands > 0 ? 2 : 1)) fail("its window is not over time, or time and one other axis");
  if (dims == 1) return "rt::over<Time>";
  const std::string bands = layer.listing.dim("Bands", x.bands);
  if (x.bands == layer.output.bands) return text("rt::over<Time, ", bands, ">");
  return text("rt::over<Time, rt::To<", bands, ", ", layer.listing.dim("Bands", layer.output.bands), ">>");
}

/// The options that `rt::ConvOptions` and `rt::PoolOptions` share.
inline std::vector<std::string> window_options(Layer& layer, const List<Int>& kernel, const Json& usual_stride) {
  const auto option = [](const char* name, const List<Int>& sizes) {
    return sizes.size() == 1 ? text(".", name, " = ", sizes[0])
                             : text(".", name, " = rt::PerDim{", sizes[0], ", ", sizes[1], "}");
  };
  std::vector<std::string> options{option("kernel", kernel)};
  if (layer.has("strides"))
    options.push_back(option("stride", layer.integers("strides", kernel.size(), usual_stride, 1)));
  if (layer.has("dilation_rate"))
    options.push_back(option("dilation", layer.integers("dilation_rate", kernel.size(), 1, 1)));
  if (!layer.value("padding", "valid").is_string()) fail("its padding is a number");
  const std::string padding = layer.one_of("padding", "same valid causal", "valid");
  if (padding != "valid")
    options.emplace_back(padding == "same" ? ".padding = rt::same_tensorflow" : ".padding = rt::causal");
  return options;
}

/// Splits the features into bands and channels.
inline Expression as_bands(Listing& listing, const Expression& x, Int channels) {
  if (x.classes > 0 || x.bands > 0) fail("it would have more than four axes");
  const Int bands = x.features / channels;
  return {text("rt::split<", listing.features(x.features), ", ", listing.dim("Bands", bands), ", ",
               listing.features(channels), ">(", x.code, ")"),
          bands, channels};
}

inline Expression conv(Layer& layer) {
  Expression x = input_of(layer);
  if (layer.has("input_split_feature_dim")) x = as_bands(layer.listing, x, layer.size("input_split_feature_dim"));
  if (layer.flag("input_add_feature_dim")) x = as_bands(layer.listing, x, 1);
  const List<Int> kernel = window_sizes(layer, "filter_size");
  const std::string over = over_window(layer, x, kernel.size());
  std::vector<std::string> options = window_options(layer, kernel, 1);
  const Int groups = layer.integer("groups", 1);
  const bool has_bias = layer.flag("with_bias", layer.behavior_version >= 10);
  if (groups > 1) options.push_back(text(".groups = ", groups));
  if (!has_bias) options.emplace_back(".bias = false");
  const Int inputs = x.features / groups;
  const Int outputs = layer.output.features;
  const std::string member = layer.add_member(text("rt::Conv", kernel.size(), "d<", layer.listing.features(x.features),
                                                   ", ", layer.listing.features(outputs), ">"),
                                              "conv", options);

  const List<float>& stored = layer.stored("/W");  // [taps, inputs, outputs]
  const Int taps = stored.size() / inputs / outputs;
  List<Int> sizes{outputs, inputs};
  sizes.append(kernel.begin(), kernel.end());
  layer.add_weights(member + ".weight", sizes, [&](Int i) {
    return stored[(i % taps * inputs + i / taps % inputs) * outputs + i / taps / inputs];
  });
  if (has_bias) layer.copy_weights(member + ".bias", "/bias");
  return with_activation(layer, layer.gives(text(member, "(", x.code, ", ", over, ")")));
}

inline Expression pool(Layer& layer) {
  const Expression x = input_of(layer);
  const List<Int> kernel = window_sizes(layer, "pool_size");
  const std::string over = over_window(layer, x, kernel.size());
  return layer.gives(text(layer.one_of("mode", "max avg mean") == "max" ? "rt::max_pool(" : "rt::mean_pool(", x.code,
                          ", ", over, ", {",
                          Listing::between_commas(window_options(layer, kernel, layer.required("pool_size"))), "})"));
}

inline Expression split_dims(Layer& layer) {
  const Expression x = input_of(layer);
  layer.find("dims");
  if (layer.one_of("axis", "f feature t time")[0] == 't' || layer.output.bands * layer.output.features != x.features)
    fail("it does not split the features in two");
  return as_bands(layer.listing, x, layer.output.features);
}

inline Expression merge_dims(Layer& layer) {
  Expression x = input_of(layer);
  layer.one_of("axes", "static except_time");
  layer.find("keep_order");
  if (x.bands == 0) return x;
  Listing& listing = layer.listing;
  return layer.gives(text("rt::merge<", listing.features(layer.output.features), ", ", listing.dim("Bands", x.bands),
                          ", ", listing.features(x.features), ">(", x.code, ")"));
}

inline Expression combine(Layer& layer) {
  const std::string kind = layer.one_of("kind", "add average mul sub");
  std::string code;
  for (const Expression& x : layer.sources) {
    if (x.classes > 0 || x.bands != layer.output.bands || x.features != layer.output.features)
      fail("its sources have different axes");
    code += text(code.empty() ? "" : kind == "mul" ? " * " : kind == "sub" ? " - " : " + ", x.code);
  }
  return with_activation(layer, layer.gives(kind == "average" ? text("(", code, ") / ", layer.sources.size()) : code));
}

/// Only a source times a number, which is how Transformers scale their embeddings.
inline Expression eval(Layer& layer) {
  std::string formula = layer.required_word("eval");
  std::erase(formula, ' ');
  const Json factor =
      formula.starts_with("source(0)*") ? Json::parse(formula.substr(10), nullptr, /*allow_exceptions=*/false) : Json();
  if (!factor.is_number() || layer.sources.at(0).classes > 0) fail("its formula is more than source(0) times a number");
  return layer.gives(text(layer.sources[0].code, " * ", literal(factor.get<double>())));
}

inline Expression layer_norm(Layer& layer) {
  const Expression x = input_of(layer);
  const std::string member = layer.add_member(text("rt::LayerNorm<", layer.listing.features(x.features), ">"), "norm",
                                              {".epsilon = " + literal(layer.number("epsilon", 1e-6))});
  layer.copy_weights(member + ".weight", "/scale");
  layer.copy_weights(member + ".bias", "/bias");
  return layer.gives(text(member, "(", x.code, ")"));
}

inline Expression batch_norm(Layer& layer) {
  const Expression x = input_of(layer);
  const bool has_new_defaults = layer.behavior_version >= 12;
  const op::NormalizeBatch rules =
      batch_norm_rules(layer, has_new_defaults, layer.integer("param_version", has_new_defaults ? 2 : 0));
  const BatchNormOptions& options = rules.options;
  if (rules.moves_in_evaluation) fail("its statistics move in evaluation too, and those of rt::BatchNorm do not");
  if (!options.scale || !options.bias || options.running_share != 0 || options.always_use_batch)
    fail("only a plain batch norm is written");
  const std::string member =
      layer.add_member(text("rt::BatchNorm<", layer.listing.features(x.features), ">"), "norm",
                       {".epsilon = " + literal(options.epsilon), ".momentum = " + literal(options.momentum),
                        options.unbiased ? ".unbiased = true" : ".unbiased = false"});
  for (const auto& [ours, theirs] :
       {std::pair{".weight", "gamma"}, {".bias", "beta"}, {".running_mean", "mean"}, {".running_var", "variance"}})
    layer.copy_weights(member + ours, theirs);
  return layer.gives(text(member, "(", x.code, ")"));
}

/// Unlike `rt::SelfAttention`, it has no biases and no output layer.
inline Expression self_attention(Layer& layer) {
  const Expression x = layer.listing.add_variable(layer.info.name, "input", frames_of(layer));
  const Int width = layer.output.features;
  const Int heads = layer.size("num_heads");
  if (layer.size("total_key_dim") != width) fail("its keys and its values have different sizes");
  const List<Int> columns = HeadSizes{.heads = heads, .key = width / heads, .value = width / heads}.columns();
  const List<float>& stored = layer.stored("/QKV");
  std::string code = text("rt::attend<", layer.listing.features(width), ">(");
  for (Int first = 0; const char* part : {"query", "key", "value"}) {
    const std::string member = layer.add_member(
        text("rt::Linear<", layer.listing.features(x.features), ", ", layer.listing.features(width), ">"), part,
        {".bias = false"});
    layer.add_weights(member + ".weight", {width, x.features},
                      [&](Int i) { return stored[i % x.features * 3 * width + columns[first + i / x.features]]; });
    code += text(member, "(", x.code, "), ");
    first += width;
  }
  const double rate = layer.number("attention_dropout", 0);
  return layer.gives(text(code, "rt::over<Time>, {.heads = ", heads,
                          layer.flag("attention_left_only") ? ", .causal = true" : "",
                          rate > 0 ? ", .dropout = " + literal(rate) : "", "})"));
}

/// All sines come before all cosines, so it is not `rt::add_sinusoidal_positions`.
inline Expression positional_encoding(Layer& layer) {
  Listing& listing = layer.listing;
  const Expression x = listing.add_variable(layer.info.name, "input", frames_of(layer));
  const Int half = x.features / 2;
  if (!layer.flag("add_to_input") || x.features % 2 != 0)
    fail("only an encoding that is added to an even number of features is written");
  const std::string part = listing.dim("Frequencies", half);
  const std::string rate = literal(std::log(1e-4) / static_cast<double>(larger(half - 1, 1)));
  const Expression angles =
      listing.add_variable(layer.info.name, "angles",
                           {text("rt::expand<", part, ">(rt::arange<float, Time>(rt::lengths<Time>(", x.code,
                                 "))) * rt::exp(rt::arange<float, ", part, ">() * ", rate, ")")});
  return layer.gives(text(x.code, " + rt::concat<", listing.features(x.features), ", ", part, ", ", part, ">(rt::sin(",
                          angles.code, "), rt::cos(", angles.code, "))"));
}

inline Expression activation(Layer& layer) { return with_activation(layer, input_of(layer)); }

inline const std::map<std::string, Expression (*)(Layer&)>& typed_classes() {
  static const std::map<std::string, Expression (*)(Layer&)> table{{"activation", activation},
                                                                   {"batch_norm", batch_norm},
                                                                   {"combine", combine},
                                                                   {"conv", conv},
                                                                   {"copy", input_of},
                                                                   {"dropout", input_of},
                                                                   {"eval", eval},
                                                                   {"forward", linear},
                                                                   {"hidden", linear},
                                                                   {"layer_norm", layer_norm},
                                                                   {"linear", linear},
                                                                   {"merge_dims", merge_dims},
                                                                   {"pool", pool},
                                                                   {"positional_encoding", positional_encoding},
                                                                   {"rec", lstm},
                                                                   {"self_attention", self_attention},
                                                                   {"softmax", linear},
                                                                   {"split_dims", split_dims}};
  return table;
}

}  // namespace RAGTAG_NAMESPACE::detail::net::typed_source
