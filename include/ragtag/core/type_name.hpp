// A type's name, for messages. It differs between compilers, so it is never stored.
#pragma once

#include <string_view>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Drops the scopes in front of a name, but not those among its template arguments.
constexpr std::string_view unqualified(std::string_view name) {
  int depth = 0;
  for (auto end = name.size(); end > 0; --end) {
    const char c = name[end - 1];
    depth += int{c == '>'} - int{c == '<'};
    if (depth == 0 && c == ':') return name.substr(end);
  }
  return name;
}

template <class T>
constexpr auto name_from_signature() {
  const std::string_view signature = RAGTAG_SIGNATURE;
#ifdef __GNUC__
  const auto begin = signature.find("T = ") + 4;
  return unqualified(signature.substr(begin, signature.size() - 1 - begin));
#else  // as in "name_from_signature<struct Time>(void)"
  const auto begin = signature.find("signature<") + 10;
  const std::string_view name = signature.substr(begin, signature.rfind('>') - begin);
  return unqualified(name.starts_with("struct ") ? name.substr(7) : name);
#endif
}

template <class T>
inline constexpr std::string_view type_name = name_from_signature<T>();

}  // namespace RAGTAG_NAMESPACE::detail
