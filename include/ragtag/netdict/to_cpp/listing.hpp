// The source of a typed model as it is being written, and its weights.
#pragma once

#include "ragtag/io/save.hpp"
#include "ragtag/netdict/net.hpp"

namespace RAGTAG_NAMESPACE::detail::net::typed_source {

/// An expression for a tensor over Batch, Time, perhaps bands, and then features. Labels have no features.
struct Expression {
  std::string code;
  Int bands = 0;
  Int features = 0;
  Int classes = 0;
};

using Weights = std::vector<std::pair<std::string, Array<float>>>;

class Listing {
 public:
  Weights weights;  // in the order of the members

  /// Dims of one kind and size share a tag, so that any two layers that fit can be added.
  std::string dim(const char* kind, Int size) {
    dims_.emplace(kind, size);
    return text(kind, size);
  }
  std::string features(Int size) { return dim("Features", size); }

  /// An identifier that is still free. With its ending, it cannot be a keyword.
  std::string name_for(std::string_view layer, std::string_view ending) {
    std::string name;
    for (const char c : lower_case(text(layer, "_", ending))) {
      const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
      if (is_plain || (!name.empty() && name.back() != '_')) name += is_plain ? c : '_';
    }
    if (name == ending || name[0] <= '9') name = "layer_" + name;
    std::string free = name;
    for (Int i = 2; !names_.insert(free).second; ++i) free = text(name, i);
    return free;
  }

  /// Returns its name.
  std::string add_member(const std::string& type, std::string_view layer, std::string_view ending,
                         const std::vector<std::string>& options = {}) {
    const std::string name = members_.emplace_back(name_for(layer, ending));
    declarations_ +=
        text("  ", type, " ", name, options.empty() ? "" : text("{{", between_commas(options), "}}"), ";\n");
    return name;
  }

  Expression add_variable(std::string_view layer, std::string_view ending, Expression value) {
    if (names_.contains(value.code)) return value;
    const std::string name = name_for(layer, ending);
    statements_ += text("    const auto ", name, " = ", value.code, ";\n");
    value.code = name;
    return value;
  }

  Expression add_argument(std::string_view key, Expression value) {
    value.code = name_for(key, "in");
    const std::string element = value.classes > 0 ? text("rt::Index<", dim("Classes", value.classes), ">") : "float";
    arguments_.push_back(text("const rt::Tensor<", element, ", rt::Batch, Time",
                              value.bands > 0 ? ", " + dim("Bands", value.bands) : "",
                              value.classes > 0 ? "" : ", " + features(value.features), ">& ", value.code));
    return value;
  }

  std::string source(const Expression& result) const {
    std::string dims;
    for (const auto& [kind, size] : dims_) dims += text("struct ", kind, size, " : rt::Dim<", size, "> {};\n");
    return text(
        "#pragma once\n\n#include <ragtag/ragtag.hpp>\n\nnamespace rt = ragtag;\n\nstruct Time : rt::Ragged {};\n",
        dims, "\nstruct Model {\n", declarations_,
        members_.empty() ? "" : text("  RAGTAG_MODULE(", between_commas(members_), ");\n\n"), "  auto operator()(",
        between_commas(arguments_), ") const {\n", statements_, "    return ", result.code, ";\n  }\n};\n");
  }

  static std::string between_commas(const std::vector<std::string>& parts) {
    std::string all;
    for (const std::string& part : parts) all += text(all.empty() ? "" : ", ", part);
    return all;
  }

 private:
  std::set<std::pair<std::string, Int>> dims_;
  std::set<std::string> names_;
  std::vector<std::string> members_;
  std::vector<std::string> arguments_;
  std::string declarations_;
  std::string statements_;
};

/// One layer of the dict, for the function that writes its class.
class Layer : public Options {
 public:
  Listing& listing;
  const LayerInfo& info;
  std::vector<Expression> sources;
  Expression output;  // the sizes that it must have
  Int behavior_version = 0;

  Layer(Listing& its_listing, const LayerInfo& its_info, const Json& spec,
        const std::map<std::string, List<float>>& values)
      : Options(&spec, "a layer"), listing(its_listing), info(its_info), values_(values) {}

  Expression gives(std::string code) const { return {std::move(code), output.bands, output.features, output.classes}; }

  std::string add_member(const std::string& type, std::string_view ending,
                         const std::vector<std::string>& options = {}) {
    return listing.add_member(type, info.name, ending, options);
  }

  /// The values of the parameter whose name ends so.
  const List<float>& stored(std::string_view ending) const {
    for (const std::string& name : info.parameters) {
      if (name.ends_with(ending)) return values_.at(name);
    }
    fail("it has no parameter '", ending, "'");
  }

  /// `value_at` gets each entry's place, in row-major order.
  void add_weights(const std::string& name, const List<Int>& sizes, const std::function<double(Int)>& value_at) const {
    List<Axis> axes;
    for (const Int size : sizes) axes.push_back({"an axis", size});
    const Shape shape(std::move(axes));
    List<double> values;
    for (Int i = 0; i < shape.size(); ++i) values.push_back(value_at(i));
    listing.weights.emplace_back(name, from_values<float>(shape, values));
  }
  void copy_weights(const std::string& name, std::string_view ending) const {
    const List<float>& values = stored(ending);
    add_weights(name, {values.size()}, [&](Int i) { return values[i]; });
  }

 private:
  const std::map<std::string, List<float>>& values_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net::typed_source
