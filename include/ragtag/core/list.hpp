// A growing array with signed sizes, so that index arithmetic needs no casts.
//
// It is no `std::vector`, because the library has some forty kinds of list, and to instantiate a vector for each takes
// a ninth of a user's build. What it offers behaves as a vector's does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
class List {
 public:
  using value_type = T;

  List() = default;
  List(std::initializer_list<T> items) : List() { append(items.begin(), items.end()); }
  explicit List(Int count, const T& value = T{}) : List() { resize(count, value); }
  List(const List& other) : List() { append(other.begin(), other.end()); }
  List(List&& other) noexcept { swap(other); }
  List& operator=(List other) noexcept {
    swap(other);
    return *this;
  }
  RAGTAG_NOINLINE ~List() {
    clear();
    ::operator delete(items_);
  }

  /// What the library hands to users is a vector.
  operator std::vector<T>() const { return {begin(), end()}; }

  Int size() const { return size_; }
  bool empty() const { return size_ == 0; }

  T* data() { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  T& operator[](Int i) { return items_[i]; }
  T& front() { return items_[0]; }
  T& back() { return items_[size_ - 1]; }

  const T* data() const { return items_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& operator[](Int i) const { return items_[i]; }
  const T& front() const { return items_[0]; }
  const T& back() const { return items_[size_ - 1]; }

  void reserve(Int count) {
    if (count > capacity_) move_to_room_for(larger(count, 2 * capacity_));
  }

  /// `item` may be one of this list's own, since it is copied first.
  void push_back(T item) {
    reserve(size_ + 1);
    new (end()) T(std::move(item));
    ++size_;
  }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    push_back(T(std::forward<Arguments>(arguments)...));
    return back();
  }

  /// Adds copies of another container's items.
  template <class Iterator>
    requires(!std::is_arithmetic_v<Iterator>)
  RAGTAG_NOINLINE void append(Iterator first, Iterator last) {
    reserve(size_ + (last - first));
    T* item = end();
    for (; first != last; ++first) new (item++) T(*first);
    size_ = item - items_;
  }

  /// Adds `count` copies.
  void append(Int count, const T& item) { resize(size_ + count, item); }

  void insert(const T* place, std::initializer_list<T> items) {
    const Int position = place - items_;
    const Int old_size = size_;
    append(items.begin(), items.end());
    std::rotate(items_ + position, items_ + old_size, end());
  }
  void insert(const T* place, const T& item) { insert(place, {item}); }

  void pop_back() { items_[--size_].~T(); }
  void clear() { shorten_to(0); }

  T* erase(T* first, T* last) {
    if (first != last) shorten_to(std::move(last, end(), first) - items_);
    return first;
  }

  template <class Predicate>
  void erase_if(const Predicate& is_unwanted) {
    erase(std::remove_if(begin(), end(), is_unwanted), end());
  }

  RAGTAG_NOINLINE void resize(Int count, T value = T{}) {
    if (count < 0) throw std::bad_array_new_length();
    shorten_to(count);
    reserve(count);
    for (T* item = end(); item != items_ + count; ++item) new (item) T(value);
    size_ = count;
  }

  void swap(List& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  bool contains(const T& item) const { return std::count(begin(), end(), item) > 0; }

  bool operator==(const List& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  void shorten_to(Int count) {
    while (size_ > count) pop_back();
  }

  RAGTAG_NOINLINE void move_to_room_for(Int count) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    if (count > PTRDIFF_MAX / Int{sizeof(T)}) throw std::bad_array_new_length();
    T* const room = static_cast<T*>(::operator new(static_cast<std::size_t>(count) * sizeof(T)));
    for (Int i = 0; i < size_; ++i) {
      new (room + i) T(std::move(items_[i]));
      items_[i].~T();
    }
    ::operator delete(items_);
    items_ = room;
    capacity_ = count;
  }

  T* items_ = nullptr;
  Int size_ = 0;
  Int capacity_ = 0;
};

/// The numbers below `count` in the order of `less(i, j)`, with ties ascending. This merge sort builds in a fraction
/// of the time of `std::stable_sort`.
template <class Less>
List<Int> sorted_order(Int count, const Less& less) {
  List<Int> order(count);
  List<Int> merged(count);
  for (Int i = 0; i < count; ++i) order[i] = i;
  for (Int run = 1; run < count; run *= 2) {
    const auto at = [&](Int i) { return order.begin() + smaller(i, count); };
    for (Int i = 0; i < count; i += 2 * run)
      std::merge(at(i), at(i + run), at(i + run), at(i + 2 * run), &merged[i], less);
    order.swap(merged);
  }
  return order;
}

/// Ties keep their order.
template <class T, class Less>
void sort_stably(T* items, Int count, const Less& less) {
  List<T> sorted;
  sorted.reserve(count);
  for (const Int i : sorted_order(count, [&](Int a, Int b) { return less(items[a], items[b]); }))
    sorted.push_back(std::move(items[i]));
  std::move(sorted.begin(), sorted.end(), items);
}

}  // namespace RAGTAG_NAMESPACE::detail
