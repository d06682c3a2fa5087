// Reading NumPy's .npy files. xt::load_npy takes only one dtype, and misses a file that is cut short.
//
// A file is "\x93NUMPY", two bytes of version, the header's length (2 bytes in version 1, else 4), the header, and the
// values. The header is a line of Python: {'descr': '<f4', 'fortran_order': False, 'shape': (4, 3), }
#pragma once

#if __has_include(<xtensor/containers/xarray.hpp>)
#include <xtensor/containers/xarray.hpp>
#else
#include <xtensor/xarray.hpp>
#endif

#include <charconv>
#include <optional>

#include "ragtag/data/corpus.hpp"
#include "ragtag/data/narrow.hpp"
#include "ragtag/io/dtype.hpp"
#include "ragtag/io/file.hpp"

// From version 19 on, clang finds two of the older xtensor's specialisations equally good. This one is better.
#if defined(__clang__) && XTENSOR_VERSION_MAJOR == 0 && XTENSOR_VERSION_MINOR < 26
template <class X, class T, std::size_t N>
struct xt::rebind_container<X, xt::svector<T, N, std::allocator<T>, true>> {
  using type = xt::svector<X, N, std::allocator<X>, true>;
};
#endif

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The text from `opening` up to the next of the characters in `closing`.
inline std::optional<std::string_view> text_between(std::string_view header, std::string_view opening,
                                                    std::string_view closing) {
  const std::size_t start = header.find(opening);
  if (start == std::string_view::npos) return {};
  header.remove_prefix(start + opening.size());
  const std::size_t end = header.find_first_of(closing);
  if (end == std::string_view::npos) return {};
  return header.substr(0, end);
}

/// The numbers of "4,3" or "4,". Python 2 wrote an L after each.
inline std::optional<std::vector<std::size_t>> parse_npy_shape(std::string_view sizes) {
  std::vector<std::size_t> shape;
  while (!sizes.empty()) {
    const auto [end, error] = std::from_chars(sizes.data(), sizes.data() + sizes.size(), shape.emplace_back());
    if (error != std::errc{}) return {};
    sizes.remove_prefix(static_cast<std::size_t>(end - sizes.data()));
    if (sizes.starts_with('L')) sizes.remove_prefix(1);
    if (sizes.starts_with(',')) sizes.remove_prefix(1);
    else if (!sizes.empty()) return {};
  }
  return shape;
}

/// safetensors' name for a NumPy type: "F32" for "<f4". Empty for a type that is not read here.
inline std::string dtype_of_descr(std::string_view descr) {
  if (descr.size() != 3 || (descr[0] != '<' && descr[0] != '|')) return {};
  const int bits = 8 * (descr[2] - '0');
  switch (descr[1]) {
    case 'b': return "BOOL";
    case 'f': return text("F", bits);
    case 'i': return text("I", bits);
    case 'u': return text("U", bits);
    default: return {};
  }
}

/// A mapped file whose header has been read, and checked against its length.
class NpyFile {
 public:
  std::string dtype;
  bool column_major = false;
  std::vector<std::size_t> shape;
  std::span<const std::byte> data;

  NpyFile(const std::string& path, bool wants_integers) : path_(path), file_(path) {
    const std::string descr = parse_header(split_off_header());
    dtype = dtype_of_descr(descr);
    if (dtype_size(dtype) == 0 || (wants_integers && is_floating(dtype))) {
      fail<FileError>(path, " holds values of the type '", descr, "'; save little-endian ",
                      wants_integers ? "integers" : "real numbers");
    }
    auto needed = static_cast<std::size_t>(dtype_size(dtype));
    for (const std::size_t size : shape) {
      if (size != 0 && needed > SIZE_MAX / size) reject("its shape is too large");
      needed *= size;
    }
    if (needed > data.size()) reject(text("its shape needs ", needed, " bytes, but ", data.size(), " follow"));
  }

 private:
  [[noreturn]] void reject(std::string_view cause) const {
    fail<FileError>(path_, " is not a whole .npy file: ", cause);
  }

  /// Sets `data` to what follows the header.
  std::string split_off_header() {
    const std::string_view bytes(reinterpret_cast<const char*>(file_.bytes().data()), file_.bytes().size());
    if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY")) reject("it does not start as one");
    const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
    const std::size_t start = 8 + length_bytes;
    std::size_t length = 0;
    std::memcpy(&length, &bytes[8], length_bytes);
    if (length == 0 || length > bytes.size() - start) reject("it ends within its header");
    data = file_.bytes().subspan(start + length);
    return std::string(bytes.substr(start, length));
  }

  /// Sets `column_major` and `shape`, and returns NumPy's name for the type.
  std::string parse_header(std::string header) {
    std::erase(header, ' ');
    if (!header.starts_with('{') || !header.ends_with("}\n")) reject("its header is not a dictionary on one line");

    const auto order = text_between(header, "'fortran_order':", ",}");
    if (order != "True" && order != "False") reject("its header has no usable 'fortran_order'");
    column_major = order == "True";

    const auto sizes = text_between(header, "'shape':(", ")");
    const auto parsed_shape = sizes ? parse_npy_shape(*sizes) : std::nullopt;
    if (!parsed_shape) reject("its header has no usable 'shape'");
    shape = *parsed_shape;

    const auto descr = text_between(header, "'descr':'", "'");
    if (!descr) reject("its header has no usable 'descr'");
    return std::string(*descr);
  }

  std::string path_;
  MappedFile file_;
};

/// Goes through `Wide`, which holds every value of the file's type, to see that each fits a `T`.
template <class Wide, class T>
void decode_checked(const NpyFile& file, std::span<T> values, const std::string& path) {
  constexpr std::size_t block = 1024;
  const auto value_bytes = static_cast<std::size_t>(dtype_size(file.dtype));
  Wide wide[block];
  for (std::size_t first = 0; first < values.size(); first += block) {
    const std::size_t count = std::min(block, values.size() - first);
    decode(file.dtype, file.data.data() + first * value_bytes, static_cast<Int>(count), wide);
    for (std::size_t i = 0; i < count; ++i) values[first + i] = narrowed<T, FileError>(wide[i], path);
  }
}

template <class T>
xt::xarray<T, xt::layout_type::dynamic> read_npy(const std::string& path) {
  const NpyFile file(path, std::is_integral_v<T>);
  xt::xarray<T, xt::layout_type::dynamic> array;
  array.resize(file.shape, file.column_major ? xt::layout_type::column_major : xt::layout_type::row_major);
  const std::span<T> values(array.data(), array.size());
  const bool may_overflow = std::is_integral_v<T> || (file.dtype == "F64" && sizeof(T) < 8);
  if (!may_overflow) decode(file.dtype, file.data.data(), std::ssize(values), values.data());
  else if (file.dtype == "F64") decode_checked<double>(file, values, path);
  else if (file.dtype == "U64") decode_checked<std::uint64_t>(file, values, path);
  else decode_checked<std::int64_t>(file, values, path);
  return array;
}

}  // namespace detail

/// A stream for a `Corpus`, with one .npy file for each sequence. `paths` is a range of strings or paths.
/// The files' headers are checked now, and their values are read when a batch needs them.
template <class Paths>
DataStream npy_stream(const Paths& paths) {
  struct Entry {
    std::string path;
    std::vector<std::int64_t> shape;
  };
  const auto entries = std::make_shared<detail::List<Entry>>();
  bool integers = true;
  for (const auto& path : paths) {
    const std::string name = detail::Path(path).name;
    const detail::NpyFile file(name, /*wants_integers=*/false);
    entries->push_back({.path = name, .shape = std::vector<std::int64_t>(file.shape.begin(), file.shape.end())});
    if (detail::is_floating(file.dtype)) integers = false;
  }
  const auto shape = [entries](std::int64_t sequence) { return (*entries)[sequence].shape; };
  const auto read = [entries](std::int64_t sequence, std::span<double> values) {
    const std::string& path = (*entries)[sequence].path;
    const auto array = detail::read_npy<double>(path);
    if (array.size() != values.size()) detail::fail<FileError>(path, " has changed");
    if (!values.empty())
      std::copy_n(array.template cbegin<xt::layout_type::row_major>(), values.size(), values.begin());
  };
  return {.sequences = entries->size(), .shape = shape, .read = read, .integers = integers};
}

}  // namespace RAGTAG_NAMESPACE
