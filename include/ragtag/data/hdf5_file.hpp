// libhdf5's objects with lifetimes and checked calls.
#pragma once

#include <hdf5.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>

#include "ragtag/core/list.hpp"
#include "ragtag/data/narrow.hpp"
#include "ragtag/io/file.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// libhdf5 is often built without locks of its own. This also keeps it from printing its errors.
class Hdf5Lock {
 public:
  Hdf5Lock() {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Lock(const Hdf5Lock&) = delete;
  Hdf5Lock& operator=(const Hdf5Lock&) = delete;
  ~Hdf5Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  RAGTAG_SHARED static std::recursive_mutex& mutex() {
    static std::recursive_mutex shared;
    return shared;
  }
  std::scoped_lock<std::recursive_mutex> lock_{mutex()};
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Any open object. `name` says which, in messages.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id, std::string name) : name_(std::move(name)), id_(new hid_t(checked(id)), close) {}
  operator hid_t() const { return *id_; }
  const std::string& name() const { return name_; }

  /// A call's result, unless it failed.
  template <class T>
  T checked(T result) const {
    if (result >= 0) return result;
    std::string cause = "libhdf5 failed";
    const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* out) {
      if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = std::string(error->desc);
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
    fail<FileError>(name_, ": ", cause);
  }

 private:
  static void close(const hid_t* id) {
    const Hdf5Lock lock;
    H5Idec_ref(*id);
    delete id;
  }

  std::string name_;
  std::shared_ptr<const hid_t> id_;
};

/// A data set or an attribute.
class Hdf5Values : public Hdf5Id {
 public:
  /// What is read whole may have so many entries: a small file can claim any number.
  static constexpr Int max_entries = Int{1} << 29;

  using Hdf5Id::Hdf5Id;

  List<Int> shape() const {
    const Hdf5Lock lock;
    hsize_t sizes[H5S_MAX_RANK];
    const int rank = checked(H5Sget_simple_extent_dims(space(), sizes, nullptr));
    List<Int> result;
    for (const hsize_t size : std::span(sizes, sizes + rank)) {
      if (size > hsize_t{1} << 48U) fail<FileError>(name(), " is too large");
      result.push_back(static_cast<Int>(size));
    }
    return result;
  }

  bool holds(H5T_class_t kind) const {
    const Hdf5Lock lock;
    return H5Tget_class(type()) == kind;
  }

  List<double> numbers() const {
    List<double> values(entries());
    read(H5T_NATIVE_DOUBLE, values.data());
    return values;
  }

  /// Whole and not negative.
  List<Int> counts() const {
    List<Int> values;
    for (const double value : numbers()) {
      if (!(value >= 0 && value < 0x1p48) || value != static_cast<double>(static_cast<Int>(value)))
        fail<FileError>(name(), " holds ", value, ", which is no count");
      values.push_back(static_cast<Int>(value));
    }
    return values;
  }

  std::vector<std::string> strings() const {
    const Hdf5Lock lock;
    if (entries() == 0) return {};
    if (!holds(H5T_STRING)) fail<FileError>(name(), " does not hold text");
    std::vector<std::string> result;
    if (checked(H5Tis_variable_str(type())) > 0) {
      List<char*> pointers(entries());
      read(type(), pointers.data());
      for (char* pointer : pointers) {
        result.emplace_back(pointer != nullptr ? pointer : "");
        H5free_memory(pointer);
      }
      return result;
    }
    const auto width = static_cast<Int>(H5Tget_size(type()));
    if (width > max_entries / entries()) fail<FileError>(name(), " is too large");
    List<char> bytes(entries() * width);
    read(type(), bytes.data());
    for (auto first = bytes.begin(); first != bytes.end(); first += width)
      result.emplace_back(first, std::find(first, first + width, '\0'));
    return result;
  }

  /// Rows of a data set's first axis.
  void read_rows(Int first, Int count, std::span<double> values) const {
    const Hdf5Lock lock;
    if (!values.empty())
      checked(H5Dread(*this, H5T_NATIVE_DOUBLE, space_of({std::ssize(values)}), rows(first, count), H5P_DEFAULT,
                      values.data()));
  }
  void write_rows(Int first, Int count, std::span<const double> values) const {
    const Hdf5Lock lock;
    check_fit(values);
    if (!values.empty())
      checked(H5Dwrite(*this, H5T_NATIVE_DOUBLE, space_of({std::ssize(values)}), rows(first, count), H5P_DEFAULT,
                       values.data()));
  }

  /// Adds rows to a data set from `Hdf5Group::add_growing_values`.
  void append_rows(Int count, std::span<const double> values) const {
    const Hdf5Lock lock;
    const List<Int> before = shape();
    std::vector<hsize_t> sizes(before.begin(), before.end());
    sizes.at(0) += static_cast<hsize_t>(count);
    checked(H5Dset_extent(*this, sizes.data()));
    write_rows(before[0], count, values);
  }

  static Hdf5Id space_of(const List<Int>& shape) {
    const std::vector<hsize_t> sizes(shape.begin(), shape.end());
    return {
        shape.empty() ? H5Screate(H5S_SCALAR) : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr),
        "a shape"};
  }

 private:
  bool is_attribute() const { return H5Iget_type(*this) == H5I_ATTR; }
  Hdf5Id space() const { return {is_attribute() ? H5Aget_space(*this) : H5Dget_space(*this), name()}; }
  Hdf5Id type() const { return {is_attribute() ? H5Aget_type(*this) : H5Dget_type(*this), name()}; }

  /// libhdf5 would clip what does not fit the 32-bit types that we write.
  void check_fit(std::span<const double> values) const {
    if (H5Tget_size(type()) != 4) return;
    const bool integers = holds(H5T_INTEGER);
    const std::string owner = name();
    for (const double value : values) {
      if (integers) check_fits<std::int32_t>(value, owner);
      else check_fits<float>(value, owner);
    }
  }

  Int entries() const {
    const Hdf5Lock lock;
    const Int count = checked(H5Sget_simple_extent_npoints(space()));
    if (count > max_entries) fail<FileError>(name(), " has ", count, " entries, more than the limit of ", max_entries);
    return count;
  }

  void read(hid_t as, void* out) const {
    const Hdf5Lock lock;
    if (entries() > 0)
      checked(is_attribute() ? H5Aread(*this, as, out) : H5Dread(*this, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
  }

  Hdf5Id rows(Int first, Int count) const {
    const List<Int> whole = shape();
    std::vector<hsize_t> starts(static_cast<std::size_t>(whole.size()));
    std::vector<hsize_t> sizes(whole.begin(), whole.end());
    starts.at(0) = static_cast<hsize_t>(first);
    sizes.at(0) = static_cast<hsize_t>(count);
    Hdf5Id selection = space();
    checked(H5Sselect_hyperslab(selection, H5S_SELECT_SET, starts.data(), nullptr, sizes.data(), nullptr));
    return selection;
  }
};

/// A group, or a file as its root group. Hold an `Hdf5Lock` while using one.
class Hdf5Group : public Hdf5Id {
 public:
  using Hdf5Id::Hdf5Id;

  static Hdf5Group open(const std::string& path) {
    const MappedFile readable(path);  // for the system's own words if it is not
    return {H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), text(path, " is not a whole HDF5 file")};
  }

  bool has(const std::string& child) const { return H5Lexists(*this, child.c_str(), H5P_DEFAULT) > 0; }
  bool has_attribute(const std::string& key) const { return H5Aexists(*this, key.c_str()) > 0; }

  Hdf5Group group(const std::string& child) const { return {H5Gopen2(*this, own(child), H5P_DEFAULT), path_of(child)}; }
  Hdf5Values values(const std::string& child) const {
    return {H5Dopen2(*this, own(child), H5P_DEFAULT), path_of(child)};
  }
  Hdf5Values attribute(const std::string& key) const {
    return {H5Aopen(*this, key.c_str(), H5P_DEFAULT), path_of(key)};
  }

  /// Sorted, as `attributes` are.
  std::vector<std::string> children() const {
    std::vector<std::string> names;
    checked(H5Literate(*this, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect<H5L_info_t>, &names));
    return names;
  }
  std::vector<std::string> attributes() const {
    std::vector<std::string> names;
    checked(H5Aiterate2(*this, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect<H5A_info_t>, &names));
    return names;
  }

  Hdf5Group add_group(const std::string& child) const {
    return {H5Gcreate2(*this, plain(child), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), path_of(child)};
  }
  Hdf5Values add_values(const std::string& child, hid_t type, const List<Int>& shape) const {
    return {H5Dcreate2(*this, plain(child), type, Hdf5Values::space_of(shape), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
            path_of(child)};
  }
  /// Without rows so far. `row` is the shape of one.
  Hdf5Values add_growing_values(const std::string& child, hid_t type, const List<Int>& row) const {
    constexpr hsize_t entries_in_chunk = 4096;
    std::vector<hsize_t> sizes{0};
    std::vector<hsize_t> chunk{entries_in_chunk};
    for (const Int size : row) {
      sizes.push_back(static_cast<hsize_t>(size));
      chunk.push_back(std::max<hsize_t>(sizes.back(), 1));
      chunk[0] = std::max<hsize_t>(chunk[0] / chunk.back(), 1);
    }
    const auto rank = static_cast<int>(sizes.size());
    const std::vector<hsize_t> limits(sizes.size(), H5S_UNLIMITED);
    const Hdf5Id space(H5Screate_simple(rank, sizes.data(), limits.data()), path_of(child));
    const Hdf5Id layout(H5Pcreate(H5P_DATASET_CREATE), path_of(child));
    layout.checked(H5Pset_chunk(layout, rank, chunk.data()));
    return {H5Dcreate2(*this, plain(child), type, space, H5P_DEFAULT, layout, H5P_DEFAULT), path_of(child)};
  }
  void add_strings(const std::string& child, const std::vector<std::string>& strings) const {
    std::vector<const char*> pointers;
    for (const std::string& each : strings) {
      if (each.find('\0') != std::string::npos)
        fail(path_of(child), ": the text after '", each.c_str(), "' is a zero byte, which HDF5 cannot hold");
      pointers.push_back(each.c_str());
    }
    const Hdf5Values values = add_values(child, text_type(), {std::ssize(strings)});
    if (!strings.empty()) values.checked(H5Dwrite(values, text_type(), H5S_ALL, H5S_ALL, H5P_DEFAULT, pointers.data()));
  }

  void set(const std::string& key, Int number) const { set(key, H5T_NATIVE_INT64, {}, &number); }
  void set(const std::string& key, const List<Int>& numbers) const {
    set(key, H5T_NATIVE_INT64, {numbers.size()}, numbers.data());
  }
  void set(const std::string& key, const std::string& words) const {
    const char* pointer = words.c_str();
    set(key, text_type(), {}, &pointer);
  }

 private:
  template <class Info>
  static herr_t collect(hid_t, const char* child, const Info*, void* names) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(child);
    return 0;
  }

  std::string path_of(const std::string& child) const {
    if (H5Iget_type(*this) != H5I_FILE) return text(name(), "/", child);
    unsigned intent = 0;
    checked(H5Fget_intent(*this, &intent));
    if (intent != H5F_ACC_RDONLY) return text(name(), ": ", child);  // libhdf5 knows it by its temporary name
    std::string file(static_cast<std::size_t>(checked(H5Fget_name(*this, nullptr, 0))), '\0');
    H5Fget_name(*this, file.data(), file.size() + 1);
    return text(file, ": ", child);
  }

  const char* own(const std::string& child) const {
    if (!has(child)) fail<FileError>(path_of(child), " is missing");
    return child.c_str();
  }
  const char* plain(const std::string& child) const {
    if (child.empty() || child == "." || child.find('/') != std::string::npos)
      fail<FileError>(name(), ": '", child, "' cannot be a name in an HDF5 file");
    return child.c_str();
  }

  static Hdf5Id text_type() {
    Hdf5Id type(H5Tcopy(H5T_C_S1), "text");
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
  }

  void set(const std::string& key, hid_t type, const List<Int>& shape, const void* data) const {
    const Hdf5Id made(H5Acreate2(*this, key.c_str(), type, Hdf5Values::space_of(shape), H5P_DEFAULT, H5P_DEFAULT),
                      path_of(key));
    made.checked(H5Awrite(made, type, data));
  }
};

/// A file that takes the place of the old one at `commit`, in one step. All else that is open in it must close before.
class NewHdf5File {
 public:
  explicit NewHdf5File(const std::string& path) : target_(path) {
    const Hdf5Lock lock;
    root_.emplace(H5Fcreate(target_.temporary().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT), path);
  }

  const Hdf5Group& root() const {
    if (!root_) fail("the HDF5 file has been finished");
    return *root_;
  }

  void commit() {
    const Hdf5Lock lock;
    root().checked(H5Fflush(root(), H5F_SCOPE_GLOBAL));
    root_.reset();
    target_.commit();
  }

 private:
  AtomicFile target_;
  std::optional<Hdf5Group> root_;
};

}  // namespace RAGTAG_NAMESPACE::detail
