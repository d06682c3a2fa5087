// The strings of `eval`, `activation` and `max_seq_len`: arithmetic with Python's precedence over numbers, `source(i)`,
// named constants and known functions. Nothing is ever executed as code.
#pragma once

#include "ragtag/netdict/build/output.hpp"
#include "ragtag/netdict/build/tokens.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline const std::map<std::string, std::function<Var(const Var&)>>& functions() {
  const auto plain = [](Function function) { return [function](const Var& x) { return applied(function, x); }; };
  static const std::map<std::string, std::function<Var(const Var&)>> table{
      {"abs", plain(Function::abs)},
      {"ceil", plain(Function::ceil)},
      {"cos", plain(Function::cos)},
      {"elu", plain(Function::elu)},
      {"exp", plain(Function::exp)},
      {"floor", plain(Function::floor)},
      {"gelu", plain(Function::gelu)},
      {"gelu2", [](const Var& x) { return x * applied(Function::sigmoid, x * 1.702); }},
      {"gelu3", plain(Function::gelu)},
      {"gelu_tanh", plain(Function::gelu_tanh)},
      {"identity", [](const Var& x) { return x; }},
      {"leaky_relu", plain(Function::leaky_relu)},
      {"log", plain(Function::log)},
      {"log1p", plain(Function::log1p)},
      {"log_sigmoid", plain(Function::log_sigmoid)},
      {"log_softmax", log_softmax_of},
      {"logical_not", [](const Var& x) { return combined(Operator::equal, x, 0); }},
      {"negative", [](const Var& x) { return x * -1; }},
      {"ones_like", [](const Var& x) { return full(x.graph(), 1, x->dense(), {x}); }},
      {"relu", plain(Function::relu)},
      {"rsqrt", [](const Var& x) { return constant(x.graph(), 1) / applied(Function::sqrt, x); }},
      {"safe_log", safe_log_of},
      {"selu", plain(Function::selu)},
      {"sigmoid", plain(Function::sigmoid)},
      {"sign", sign_of},
      {"silu", plain(Function::silu)},
      {"sin", plain(Function::sin)},
      {"softmax", softmax_of},
      {"softplus", plain(Function::softplus)},
      {"softsign", plain(Function::softsign)},
      {"sqrt", plain(Function::sqrt)},
      {"square", plain(Function::square)},
      {"stop_gradient", plain(Function::stop_gradient)},
      {"swish", plain(Function::silu)},
      {"tanh", plain(Function::tanh)},
      {"zeros_like", [](const Var& x) { return full(x.graph(), 0, x->dense(), {x}); }}};
  return table;
}

inline const std::map<std::string, Operator>& operators() {
  using enum Operator;
  static const std::map<std::string, Operator> table{{"add", add},
                                                     {"sub", subtract},
                                                     {"subtract", subtract},
                                                     {"mul", multiply},
                                                     {"multiply", multiply},
                                                     {"truediv", divide},
                                                     {"divide", divide},
                                                     {"floordiv", floor_divide},
                                                     {"mod", remainder},
                                                     {"pow", power},
                                                     {"maximum", maximum},
                                                     {"minimum", minimum},
                                                     {"logical_and", logical_and},
                                                     {"logical_or", logical_or},
                                                     {"equal", equal},
                                                     {"not_equal", not_equal},
                                                     {"less", less},
                                                     {"less_equal", less_equal},
                                                     {"greater", greater},
                                                     {"greater_equal", greater_equal}};
  return table;
}

inline Var combined(const std::string& kind, const Var& a, const Var& b) {
  return kind == "squared_difference" ? applied(Function::square, a - b)
                                      : combined(look_up(operators(), kind, "kind"), a, b);
}

class FormulaReader {
 public:
  List<Var> sources;
  Json locals = Json::object();
  bool applies_bare_names = false;  // "relu + 1" is an activation
  std::function<Var(const std::string&)> longest_of;
  std::function<Var()> step_number;

  explicit FormulaReader(Graph& graph) : graph_(graph) {}

  Var read(std::string_view formula) {
    tokens_ = Tokens(formula);
    Var result = comparison();
    tokens_.expect_end();
    return result;
  }

 private:
  using Symbols = std::initializer_list<std::pair<const char*, Operator>>;

  Var chain(Symbols symbols, Var (FormulaReader::*operand)(), bool repeats = true) {
    Var left = (this->*operand)();
    for (bool is_first = true;; is_first = false) {
      const auto* const found =
          std::ranges::find_if(symbols, [&](const auto& entry) { return tokens_.accept(entry.first); });
      if (found == symbols.end()) return left;
      if (!is_first && !repeats) fail("comparisons cannot be chained; write logical_and(a < b, b < c)");
      const Var right = (this->*operand)();
      left = combined(found->second, left, right);
    }
  }

  Var comparison() {
    using enum Operator;
    return chain(
        {{"==", equal}, {"!=", not_equal}, {"<=", less_equal}, {">=", greater_equal}, {"<", less}, {">", greater}},
        &FormulaReader::terms, false);
  }
  Var terms() { return chain({{"+", Operator::add}, {"-", Operator::subtract}}, &FormulaReader::factors); }
  Var factors() {
    using enum Operator;
    return chain({{"*", multiply}, {"//", floor_divide}, {"/", divide}, {"%", remainder}},
                 &FormulaReader::signed_power);
  }

  Var signed_power() {
    if (++depth_ > max_json_depth) tokens_.reject("less nesting");
    Var result;
    if (tokens_.accept("-")) {
      result = signed_power() * -1;
    } else if (tokens_.accept("+")) {
      result = signed_power();
    } else {
      result = atom();
      if (tokens_.accept("**")) result = combined(Operator::power, result, signed_power());
    }
    --depth_;
    return result;
  }

  Var atom() {
    if (const auto number = tokens_.number()) return constant(graph_, *number);
    if (tokens_.accept("(")) return closed(comparison());
    const std::string name = tokens_.name();
    if (tokens_.accept("(")) return closed(call(name));
    if (locals.contains(name)) return constant(graph_, as_number(locals[name], name));
    if (applies_bare_names) return look_up(functions(), name, "function")(sources[0]);
    fail("there is no constant '", name, "' in eval_locals", suggestion(name, keys_of(locals)));
  }

  Var closed(Var inside) {
    tokens_.expect(")");
    return inside;
  }
  Var next_argument() {
    tokens_.expect(",");
    return comparison();
  }
  /// Passes over ", name=", if it follows.
  bool has_keyword(std::string_view name) {
    if (!tokens_.accept(",")) return false;
    tokens_.expect(name);
    tokens_.expect("=");
    return true;
  }

  Var call(const std::string& name) {
    if (name == "source") return source();
    if (name == "self.network.get_rec_step_index" && step_number) return step_number();
    if (name == "max_len_from" && longest_of) {
      const auto layer = tokens_.quoted();
      if (!layer) tokens_.reject("a layer's name in quotes");
      return longest_of(*layer);
    }
    const bool has_three = name == "clip_by_value" || name == "where" || name == "where_bc";
    const bool has_two = operators().contains(name) || name == "squared_difference";
    if (!has_three && !has_two && name != "cast") look_up(functions(), name, "function");
    const Var first = comparison();
    if (name == "safe_log" && has_keyword("eps")) return floored_log(first, plain_number());
    if (name == "cast") return converted(first, dtype());
    if (!has_three && !has_two) return functions().at(name)(first);
    const Var second = next_argument();
    if (has_two) return combined(name, first, second);
    const Var third = next_argument();
    if (name != "clip_by_value") return selected(first, second, third);
    return combined(Operator::minimum, combined(Operator::maximum, first, second), third);
  }

  /// As in RETURNN, the logarithm of a sigmoid or a softmax is taken exactly, and has no floor.
  Var floored_log(const Var& x, double least) {
    const auto* const function = graph_.op_of<op::Apply>(x);
    const auto* const softmax = graph_.op_of<op::Softmax>(x);
    const List<Var> inputs = graph_.maker(x.slot()).inputs;
    if (function != nullptr && function->function == Function::sigmoid)
      return applied(Function::log_sigmoid, inputs[0]).as(*x);
    if (function != nullptr && function->function == Function::exp) return inputs[0].as(*x);
    if (softmax != nullptr && !softmax->log) return graph_.add(op::Softmax{true}, inputs, *x, liftable);
    return applied(Function::log, at_least(x, least, true));
  }

  double plain_number() {
    const auto number = tokens_.number();
    if (!number) tokens_.reject("a number");
    return *number;
  }

  std::string dtype() {
    tokens_.expect(",");
    if (tokens_.accept("dtype")) tokens_.expect("=");
    const auto quoted = tokens_.quoted();
    return quoted ? *quoted : tokens_.name();
  }

  Var source() {
    const double number = tokens_.number().value_or(-1);
    if (!(number >= 0 && number < static_cast<double>(sources.size())) || number != std::floor(number))
      tokens_.reject(text("the number of one of the ", sources.size(), " sources"));
    if (has_keyword("auto_convert") && !tokens_.accept("False")) tokens_.expect("True");  // axes are always matched
    return sources[static_cast<Int>(number)];
  }

  Graph& graph_;
  Tokens tokens_{""};
  int depth_ = 0;
};

inline Output activated(const Output& x, const std::string& activation) {
  if (activation.empty() || activation == "none" || activation == "identity") return x;
  FormulaReader reader(x.value.graph());
  reader.sources = {x.value};
  reader.applies_bare_names = true;
  Output y = reader.read(activation);
  if (y.value->rank() != x.value->rank()) return y;
  y.before_activation = x.value;
  const bool is_name = activation.find_first_of("()+-*/%<>= ") == std::string::npos;
  y.activation = is_name ? activation.substr(activation.rfind('.') + 1) : activation;
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail::net
