// A Jinja template as a tree, by recursive descent. From the loosest binding to the tightest, expressions have
//
//   a if b else c;  or;  and;  not;  comparisons and in;  + -;  ~;  * // %;  filters and tests;  -a;  a.b a[b] a(b)
#pragma once

#include "ragtag/text/jinja/lexer.hpp"

namespace RAGTAG_NAMESPACE::detail::jinja {

struct Node {
  enum class Kind : std::uint8_t {
    // Statements.
    block,       // its parts in turn
    print,       // an expression
    branch,      // a condition, a block, and what runs otherwise
    loop,        // a list of variables, the items, a condition on them, and a block
    assignment,  // a variable or its attribute, and the value

    // Expressions. The name is the literal, or that of the variable, operator, function or keyword.
    string,
    number,
    variable,
    list,
    dict,         // keys and values in turn
    conditional,  // a condition, and two values
    operation,    // one operand or two
    item,         // a value and its index or attribute
    slice,        // a value, start, end and step
    call,         // the arguments, of which a method's first is its object
    filter,       // the same
    test,         // the same
    keyword,      // an argument with a name
    nothing,      // a part that was left out
  };

  Kind kind = Kind::nothing;
  std::string name;
  std::vector<Node> parts;

  // As an aggregate, it crashes nvcc.
  Node() = default;
  explicit Node(Kind own_kind) : kind(own_kind) {}
  template <std::same_as<Node>... Parts>
  Node(Kind own_kind, std::string own_name, Parts... own_parts) : kind(own_kind), name(std::move(own_name)) {
    (parts.push_back(std::move(own_parts)), ...);
  }
};

class Parser {
 public:
  static Node parse(std::string_view source) {
    Parser parser(Lexer::tokens_of(source));
    Node whole = parser.block();
    if (parser.next().kind != Token::Kind::end) parser.reject();
    return whole;
  }

 private:
  using Kind = Node::Kind;

  /// Limits the height of the tree, since it is parsed and evaluated by recursion.
  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth), before_(depth) { deepen(); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { depth_ = before_; }

    void deepen() {
      if (++depth_ > 400) fail("it is nested too deeply");
    }

   private:
    int& depth_;
    int before_;
  };

  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& next(std::size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }
  bool sees(std::string_view word, std::size_t ahead = 0) const {
    const Token& token = next(ahead);
    return token.text == word && (token.kind == Token::Kind::name || token.kind == Token::Kind::sign);
  }
  bool accept(std::string_view word) {
    const bool is_next = sees(word);
    position_ += is_next ? 1 : 0;
    return is_next;
  }
  void expect(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      if (!accept(word)) reject();
    }
  }
  std::string take(Token::Kind kind) {
    if (next().kind != kind) reject();
    return tokens_[position_++].text;
  }
  [[noreturn]] void reject() const { fail("'", next().text, "' is misplaced, or is not implemented"); }

  /// Up to the end, or into the tag that ends the block.
  Node block() {
    const Nesting nesting(depth_);
    Node all{Kind::block};
    while (next().kind != Token::Kind::end) {
      if (next().kind == Token::Kind::text) {
        all.parts.emplace_back(Kind::print, "", Node{Kind::string, take(Token::Kind::text)});
      } else if (accept("{{")) {
        all.parts.emplace_back(Kind::print, "", expression());
        expect({"}}"});
      } else {
        expect({"{%"});
        if (accept("if")) all.parts.push_back(branch());
        else if (accept("for")) all.parts.push_back(loop());
        else if (accept("set")) all.parts.push_back(assignment());
        else if (accept("generation")) all.parts.push_back(block_until("endgeneration"));  // it only marks replies
        else break;
      }
    }
    return all;
  }

  Node block_until(std::string_view end) {
    expect({"%}"});
    Node body = block();
    expect({end, "%}"});
    return body;
  }

  Node branch() {
    const Nesting nesting(depth_);
    Node node{Kind::branch, "", expression()};
    expect({"%}"});
    node.parts.push_back(block());
    if (accept("elif")) node.parts.push_back(branch());
    else if (accept("else")) node.parts.push_back(block_until("endif"));
    else expect({"endif", "%}"});
    node.parts.resize(3);
    return node;
  }

  Node loop() {
    Node variables{Kind::list};
    do {
      variables.parts.emplace_back(Kind::variable, take(Token::Kind::name));
    } while (accept(","));
    expect({"in"});
    return {Kind::loop, "", variables, operation(0), accept("if") ? expression() : Node{}, block_until("endfor")};
  }

  Node assignment() {
    Node target{Kind::variable, take(Token::Kind::name)};
    if (accept(".")) target = {Kind::item, "", target, Node{Kind::string, take(Token::Kind::name)}};
    expect({"="});
    Node node{Kind::assignment, "", target, expression()};
    expect({"%}"});
    return node;
  }

  Node expression() {
    const Nesting nesting(depth_);
    Node value = operation(0);
    if (!accept("if")) return value;
    return {Kind::conditional, "", operation(0), value, accept("else") ? expression() : Node{}};
  }

  /// How tightly the next token binds as an operator between two operands, or -1.
  int precedence() const {
    if (sees("or")) return 0;
    if (sees("and")) return 1;
    for (const char* comparison : {"==", "!=", "<", "<=", ">", ">=", "in"}) {
      if (sees(comparison) || (sees("not") && sees("in", 1))) return comparing;
    }
    if (sees("+") || sees("-")) return 3;
    if (sees("~")) return 4;
    return sees("*") || sees("//") || sees("%") ? 5 : -1;
  }

  Node operation(int loosest) {
    Nesting nesting(depth_);
    Node left = loosest <= comparing && accept("not") ? negated(operation(comparing)) : filtered();
    for (int own = precedence(); own >= loosest; own = precedence()) {
      nesting.deepen();
      const bool is_negated = accept("not");
      const std::string name = take(next().kind);
      left = {Kind::operation, name, left, operation(own + 1)};
      if (is_negated) left = negated(left);
      if (own == comparing && precedence() == comparing) fail("a chain of comparisons is not implemented");
    }
    return left;
  }

  static Node negated(const Node& operand) { return {Kind::operation, "not", operand}; }

  Node filtered() {
    Nesting nesting(depth_);
    Node value = accept("-") ? Node{Kind::operation, "-", Node{Kind::number, "0"}, postfix()} : postfix();
    for (; sees("|") || sees("is"); nesting.deepen()) {
      const bool is_test = take(next().kind) == "is";
      const bool is_negated = is_test && accept("not");
      value = {is_test ? Kind::test : Kind::filter, take(Token::Kind::name), value};
      if (accept("(")) add_items(value, ")");
      if (is_negated) value = negated(value);
    }
    return value;
  }

  Node postfix() {
    Nesting nesting(depth_);
    Node value = primary();
    for (; sees(".") || sees("["); nesting.deepen()) {
      if (accept("[")) {
        value = subscript(value);
        continue;
      }
      expect({"."});
      const std::string name = take(Token::Kind::name);
      value = sees("(") ? Node{Kind::call, "." + name, value} : Node{Kind::item, "", value, Node{Kind::string, name}};
      if (accept("(")) add_items(value, ")");
    }
    return value;
  }

  Node subscript(const Node& value) {
    Node node{Kind::item, "", value};
    do {
      node.parts.push_back(sees(":") || sees("]") ? Node{} : expression());
    } while (node.parts.size() < 4 && accept(":"));
    expect({"]"});
    if (node.parts.size() == 2) return node;
    node.kind = Kind::slice;
    node.parts.resize(4);
    return node;
  }

  Node primary() {
    if (next().kind == Token::Kind::number) return {Kind::number, take(Token::Kind::number)};
    Node node{Kind::list};
    if (next().kind == Token::Kind::string) {
      node.kind = Kind::string;
      while (next().kind == Token::Kind::string) node.name += take(Token::Kind::string);
    } else if (accept("[")) {
      add_items(node, "]");
    } else if (accept("{")) {
      node.kind = Kind::dict;
      add_items(node, "}");
    } else if (accept("(")) {
      const bool ends_in_comma = add_items(node, ")");
      if (node.parts.size() == 1 && !ends_in_comma) return node.parts[0];
    } else {
      node.name = take(Token::Kind::name);
      node.kind = accept("(") ? Kind::call : Kind::variable;
      if (node.kind == Kind::call) add_items(node, ")");
    }
    return node;
  }

  /// Returns whether a comma follows the last.
  bool add_items(Node& node, std::string_view closing) {
    bool may_go_on = true;
    while (!accept(closing)) {
      if (!may_go_on) reject();
      const std::string keyword = sees("=", 1) ? take(Token::Kind::name) : "";
      node.parts.push_back(accept("=") ? Node{Kind::keyword, keyword, expression()} : expression());
      if (node.kind == Kind::dict) {
        expect({":"});
        node.parts.push_back(expression());
      }
      may_go_on = accept(",");
    }
    return may_go_on;
  }

  static constexpr int comparing = 2;  // the precedence of comparisons

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail::jinja
