// Runs a template's tree.
#pragma once

#include "ragtag/text/jinja/builtins.hpp"
#include "ragtag/text/jinja/parser.hpp"

namespace RAGTAG_NAMESPACE::detail::jinja {

class Renderer {
 public:
  static std::string render(const Node& root, const Value& variables) {
    Renderer renderer;
    Value& globals = renderer.scopes_.emplace_back(variables);
    globals["true"] = globals["True"] = true;
    globals["false"] = globals["False"] = false;
    globals["none"] = globals["None"] = nullptr;
    globals["strftime_now"] = true;  // templates ask whether this function is defined
    // A template may go through the whole conversation a few times for each message.
    const Int messages = variables.contains("messages") ? std::ssize(variables["messages"]) : 0;
    renderer.budget_ = (Int{1} << 26) + (64 + 16 * messages) * cost_of(variables);
    renderer.run(root);
    return std::move(renderer.output_);
  }

 private:
  using Kind = Node::Kind;

  static constexpr Int cost_of_step = 64;

  /// About its bytes. Values are copied and compared by recursion, so their depth has a limit.
  static Int cost_of(const Value& value, int depth = 0) {
    if (depth > 64) fail("it makes a value that is nested more than 64 deep");
    Int cost = cost_of_step + (value.is_string() ? std::ssize(string_of(value)) : 0);
    for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item)
      cost += cost_of(*item, depth + 1) + (value.is_object() ? std::ssize(item.key()) : 0);
    return cost;
  }

  void spend(Int cost) {
    budget_ -= cost;
    if (budget_ < 0) fail("it takes far more work than a conversation of this length needs");
  }

  void run(const Node& node) {
    spend(cost_of_step);
    const std::vector<Node>& parts = node.parts;
    if (node.kind == Kind::print) output_ += printed(evaluate(parts[0]));
    if (node.kind == Kind::branch) run(parts[is_true(evaluate(parts[0])) ? 1 : 2]);
    if (node.kind == Kind::loop) run_loop(parts[0], evaluate(parts[1]), parts[2], parts[3]);
    if (node.kind == Kind::assignment) assign(parts[0], evaluate(parts[1]));
    if (node.kind != Kind::block) return;
    for (const Node& part : parts) run(part);
  }

  /// What a turn assigns is gone after it, but for the attributes of a namespace.
  void run_loop(const Node& variables, const Value& source, const Node& condition, const Node& body) {
    std::vector<Value> turns;
    for (const Value& item : items_of(source)) {
      spend(16 * cost_of_step);  // for the variable `loop`
      scopes_.push_back(Value::object());
      for (Int i = 0; const Node& variable : variables.parts)
        assign(variable, variables.parts.size() == 1 ? item : item_at(item, i++));
      if (condition.kind == Kind::nothing || is_true(evaluate(condition))) turns.push_back(scopes_.back());
      scopes_.pop_back();
    }
    for (Int i = 0; i < std::ssize(turns); ++i) {
      Value& loop = scopes_.emplace_back(turns.data()[i])["loop"];
      const Int left = std::ssize(turns) - i;
      loop = Value::object();
      loop["index0"] = i;
      loop["index"] = i + 1;
      loop["revindex0"] = left - 1;
      loop["revindex"] = left;
      loop["first"] = i == 0;
      loop["last"] = left == 1;
      loop["length"] = std::ssize(turns);
      if (const std::string& name = variables.parts[0].name; variables.parts.size() == 1) {
        if (i > 0) loop["previtem"] = turns.data()[i - 1][name];
        if (left > 1) loop["nextitem"] = turns.data()[i + 1][name];
      }
      run(body);
      scopes_.pop_back();
    }
  }

  Value* find(const std::string& name) {
    const auto scope =
        std::find_if(scopes_.rbegin(), scopes_.rend(), [&](const Value& own) { return own.contains(name); });
    return scope != scopes_.rend() ? &(*scope)[name] : nullptr;
  }

  void assign(const Node& target, const Value& value) {
    if (target.kind == Kind::variable) {
      scopes_.back()[target.name] = value;
      return;
    }
    Value* const owner = find(target.parts[0].name);
    if (owner == nullptr || !owner->is_object()) fail("'", target.parts[0].name, "' is not a namespace");
    (*owner)[target.parts[1].name] = value;
  }

  Value evaluate(const Node& node) {
    Value value = value_of(node);
    spend(cost_of(value));
    return value;
  }

  Value value_of(const Node& node) {
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Kind::string: return node.name;
      case Kind::number: return std::strtoll(node.name.c_str(), nullptr, 10);
      case Kind::variable: return find(node.name) != nullptr ? *find(node.name) : undefined();
      case Kind::list: return call_of(node).arguments;
      case Kind::dict: return dict_of(call_of(node).arguments);
      case Kind::conditional: return evaluate(parts[is_true(evaluate(parts[0])) ? 1 : 2]);
      case Kind::operation: return operate(node);
      case Kind::item: return item_at(evaluate(parts[0]), evaluate(parts[1]));
      case Kind::slice: return sliced(evaluate(parts[0]), evaluate(parts[1]), evaluate(parts[2]), evaluate(parts[3]));
      case Kind::call: return call_function(call_of(node));
      case Kind::filter: return apply_filter(call_of(node));
      case Kind::test: return passes_test(call_of(node));
      default: return undefined();
    }
  }

  Value operate(const Node& node) {
    Value first = evaluate(node.parts[0]);
    if (node.name == "not") return !is_true(first);
    if (node.name != "and" && node.name != "or") return operated(node.name, std::move(first), evaluate(node.parts[1]));
    return is_true(first) == (node.name == "or") ? first : evaluate(node.parts[1]);
  }

  Call call_of(const Node& node) {
    Call call{.name = node.name};
    for (const Node& part : node.parts) {
      if (part.kind == Kind::keyword) call.keywords[part.name] = evaluate(part.parts[0]);
      else call.arguments.push_back(evaluate(part));
    }
    return call;
  }

  static Value dict_of(const std::vector<Value>& keys_and_values) {
    Value dict = Value::object();
    for (std::size_t i = 0; i + 1 < keys_and_values.size(); i += 2)
      dict[string_of(keys_and_values[i])] = keys_and_values[i + 1];
    return dict;
  }

  std::vector<Value> scopes_;  // the innermost comes last
  std::string output_;
  Int budget_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail::jinja
