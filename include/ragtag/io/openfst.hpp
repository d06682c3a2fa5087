// Automata in OpenFst's text format: a line `from to input [output] [cost]` for each arc, and `state [cost]` for
// each final state. The first line's state is the start.
#pragma once

#include <map>

#include "ragtag/core/list.hpp"
#include "ragtag/core/parse_number.hpp"
#include "ragtag/io/file.hpp"
#include "ragtag/ops/lattices/automaton.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::parse_openfst` and `rt::load_openfst`.
struct OpenFstOptions {
  /// Arcs have no output label. It only matters if every arc has four fields, and the last is a whole number.
  bool acceptor = false;

  /// The class of each input label. Without them, label n is class n - 1, since 0 is OpenFst's epsilon.
  std::map<std::string, std::int64_t> classes{};
};

namespace detail {

using Fields = List<std::string_view>;

inline List<Fields> fields_of_lines(std::string_view rest) {
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  List<Fields> lines(1);
  while (!rest.empty()) {
    const std::size_t length = std::min(rest.find_first_of(" \t\r\n"), rest.size());
    if (length > 0) lines.back().push_back(rest.substr(0, length));
    else if (rest[0] == '\n' || (rest[0] == '\r' && !rest.starts_with("\r\n"))) lines.emplace_back();
    rest.remove_prefix(std::max(length, std::size_t{1}));
  }
  return lines;
}

template <class T>
bool parses_as(std::string_view field, T& value) {
  const auto [end, error] = parse_number(field.data(), field.data() + field.size(), value);
  return error == std::errc{} && end == field.data() + field.size();
}

/// Whether the arcs lack output labels. Three or five fields decide it, and so does a fourth that is a fraction.
inline bool has_no_outputs(const List<Fields>& lines, bool is_acceptor) {
  for (const Fields& fields : lines) {
    Int whole = 0;
    double real = 0;
    if (fields.size() == 3 || fields.size() == 5) return fields.size() == 3;
    is_acceptor = is_acceptor || (fields.size() == 4 && !parses_as(fields[3], whole) && parses_as(fields[3], real));
  }
  return is_acceptor;
}

inline Automaton parse_automaton(std::string_view bytes, std::string_view source, const OpenFstOptions& options) {
  if (bytes.find('\0') != std::string_view::npos)
    fail<FileError>(source, " is not UTF-8 text; `fstprint` turns a binary automaton into text");
  const List<Fields> lines = fields_of_lines(bytes);
  const Int arc_fields = has_no_outputs(lines, options.acceptor) ? 3 : 4;
  Automaton automaton;
  Int line = 0;
  for (const Fields& fields : lines) {
    ++line;
    const auto reject = [&](auto... cause) { fail<FileError>(source, ":", line, ": ", cause...); };
    const auto number = [&](Int i, const char* what) {
      Int value = 0;
      if (!parses_as(fields[i], value) || value < 0)
        reject("expected ", what, ", but found '", fields[i].substr(0, 40), "'");
      return value;
    };
    const auto cost = [&](Int i) {
      double value = 0;
      if (i < fields.size() && !(parses_as(fields[i], value) && value > -std::numeric_limits<double>::infinity()))
        reject("expected a cost, but found '", fields[i].substr(0, 40), "'");
      return value;
    };
    if (fields.empty()) continue;
    if (automaton.arcs.empty() && automaton.finals.empty()) automaton.start = number(0, "a state");
    if (fields.size() <= 2) {
      automaton.finals.push_back({.state = number(0, "a state"), .cost = cost(1)});
      continue;
    }
    if (fields.size() != arc_fields && fields.size() != arc_fields + 1)
      reject("expected ", arc_fields, " or ", arc_fields + 1, " fields, as the other arcs have, but found ",
             fields.size());
    const auto named = options.classes.find(std::string(fields[2]));
    if (!options.classes.empty() && named == options.classes.end())
      reject("the label '", fields[2].substr(0, 40), "' has no class");
    const Int emission = options.classes.empty() ? number(2, "a label's number") - 1 : named->second;
    if (emission < 0) reject("this arc takes no frame; remove the epsilons first, with `fstrmepsilon`");
    automaton.arcs.push_back(
        {.from = number(0, "a state"), .to = number(1, "a state"), .emission = emission, .cost = cost(arc_fields)});
  }
  if (automaton.finals.empty()) fail<FileError>(source, " has no final state");
  return automaton;
}

}  // namespace detail

/// Reads an automaton from text in OpenFst's format, as `fstprint` writes it. Input label n is class n - 1, unless
/// `options.classes` names them. Epsilon arcs are refused.
inline Automaton parse_openfst(std::string_view text, const OpenFstOptions& options = {}) {
  return detail::parse_automaton(text, "the automaton", options);
}

/// As `rt::parse_openfst`, from a file.
inline Automaton load_openfst(const detail::Path& path, const OpenFstOptions& options = {}) {
  const detail::MappedFile file(path.name);
  return detail::parse_automaton({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()}, path.name,
                                 options);
}

}  // namespace RAGTAG_NAMESPACE
