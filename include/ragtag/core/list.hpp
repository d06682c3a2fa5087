// A vector with signed sizes, so that index arithmetic needs no casts.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "ragtag/core/config.hpp"

namespace ragtag::detail {

template <class T>
class List : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  List() = default;
  List(std::initializer_list<T> items) : Base(items) {}
  explicit List(Int count, const T& value = T{}) : Base(static_cast<std::size_t>(count), value) {}

  Int size() const { return static_cast<Int>(Base::size()); }
  void reserve(Int count) { Base::reserve(static_cast<std::size_t>(count)); }
  T& operator[](Int i) { return this->data()[i]; }
  const T& operator[](Int i) const { return this->data()[i]; }
};

}  // namespace ragtag::detail
