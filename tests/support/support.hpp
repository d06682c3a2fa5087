// What every test file includes.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <ostream>
#include <vector>

#include "dims.hpp"
#include "double_families.hpp"
#include "platform.hpp"

// `TEST_CASE_TEMPLATE("...", E, TEST_ELEMENTS)` is one body for every element type; each test program says which.
// A file with such a case is built for the device too, so its plain cases go last, under `#ifndef TEST_ON_DEVICE`.
#ifdef TEST_ELEMENTS
#include <ragtag/device.hpp>
#define TEST_BACKENDS TEST_ELEMENTS
#else
#define TEST_ELEMENTS float, double
#define TEST_BACKENDS double  // for tests that float would add only build time to
#endif

using Values = std::vector<double>;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan_value = std::numeric_limits<double>::quiet_NaN();

template <class E, class... Ds>
Values values_of(const Tensor<E, Ds...>& x) {
  const auto& array = rt::detail::array_of(x);
  const auto values = rt::detail::download<rt::detail::Core<E>>(array.storage, array.size());
  return {values.begin(), values.end()};
}

/// Rounding errors of a few dozen operations, relative to a value or to 1.
template <class E>
inline constexpr double tolerance = 100 * double{std::numeric_limits<rt::detail::Scalar<E>>::epsilon()};

/// Infinities and NaNs must match too.
void check_close(const Values& actual, const Values& expected, double allowed);

template <class E, class... Ds>
void check_close(const Tensor<E, Ds...>& actual, const Values& expected, double allowed = tolerance<E>) {
  check_close(values_of(actual), expected, allowed);
}

/// The message of the `Kind` that `action` throws.
template <class Kind = rt::Error, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

void check_message(const std::string& message, const std::string& part);

#define CHECK_FAILS(Kind, part, ...) check_message(message_of<Kind>([&] { (void)(__VA_ARGS__); }), part)

/// The gradient of sum(f(x)).
template <class F, class X>
X gradient_of(const F& f, const X& x) {
  rt::Tape tape;
  const X watched = tape.watch(x);
  return tape.gradients(rt::sum(f(watched)))[watched];
}

using Transcripts = std::vector<std::vector<int>>;

template <class D>
Tensor<rt::Index<D>, Batch, Words> transcripts(const Transcripts& sequences) {
  std::vector<int> labels;
  std::vector<std::size_t> lengths;
  for (const auto& sequence : sequences) {
    labels.insert(labels.end(), sequence.begin(), sequence.end());
    lengths.push_back(sequence.size());
  }
  return Tensor<rt::Index<D>, Batch, Words>{labels, rt::Lengths<Words>{lengths}};
}

template <class D, class Positions>
Transcripts lists_of(const Tensor<rt::Index<D>, Batch, Positions>& labels) {
  Transcripts lists;
  for (int i = 0; i < rt::size<Batch>(labels); ++i)
    lists.emplace_back(labels.values(i).begin(), labels.values(i).end());
  return lists;
}

/// Every sequence of `length` of the first `classes` numbers.
Transcripts all_sequences(int classes, int length);

/// A CTC path's labels.
std::vector<int> collapsed(const std::vector<int>& path, int blank);

std::filesystem::path fixture_file(const std::string& name);
Values fixture_values(const std::string& name, const std::string& key);

/// A folder that is removed with all in it. Its name is not ASCII.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

/// Sets the thread count for its lifetime.
class WithThreads {
 public:
  explicit WithThreads(int count) { rt::set_threads(rt::detail::os::has_threads ? count : 1); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { rt::set_threads(before_); }

 private:
  int before_ = rt::threads();
};
