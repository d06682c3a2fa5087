// A corpus is named streams of arrays, as files hold them. `rt::dataset_of<B>` binds them to a batch's typed members.
#pragma once

#include <map>

#include "ragtag/data/dataset.hpp"
#include "ragtag/data/narrow.hpp"

namespace RAGTAG_NAMESPACE {

/// One kind of data in a corpus, such as features or labels: an array for each sequence, read only when it is wanted.
struct DataStream {
  std::int64_t sequences = 0;  ///< how many there are
  /// Gives the sizes of a sequence's array, such as {frames, features}.
  std::function<std::vector<std::int64_t>(std::int64_t sequence)> shape;
  /// Fills `values` with a sequence's array, in row-major order.
  std::function<void(std::int64_t sequence, std::span<double> values)> read;
  bool integers = false;              ///< whether the values are whole numbers, as labels must be
  std::int64_t classes = 0;           ///< the number of classes of labels, or 0 if the source does not say
  std::vector<std::string> labels{};  ///< the names of the classes or the features, if the source has them
};

/// Sequences as files hold them: named streams without dims. `dataset_of` turns one into typed batches.
struct Corpus {
  std::vector<std::string> names;               ///< one for each sequence
  std::map<std::string, DataStream> streams{};  ///< by their keys; each has an array for every sequence
};

namespace detail {

inline std::vector<Int> sizes_of_sequence(const Shape& shape, Int sequence) {
  std::vector<Int> sizes;
  for (int axis = 1; axis < shape.rank(); ++axis) sizes.push_back(shape[axis].extent(sequence));
  return sizes;
}

inline void check_sequences(const Corpus& corpus, const std::string& key) {
  if (const Int count = corpus.streams.at(key).sequences; count != std::ssize(corpus.names))
    fail<ShapeError>("the stream '", key, "' has ", count, " sequences, but the corpus has ", corpus.names.size(),
                     " names");
}

}  // namespace detail

/// A stream for a `Corpus` from a host tensor `[Batch, Ds...]`. Each sequence is an array with the axes `Ds...`.
template <class E, class... Ds>
DataStream stream_of(const Tensor<E, Batch, Ds...>& x) {
  const auto shape = [all = detail::array_of(x).shape](std::int64_t sequence) {
    return detail::sizes_of_sequence(all, sequence);
  };
  const auto read = [x](std::int64_t sequence, std::span<double> values) {
    std::ranges::copy(x.values(sequence), values.begin());
  };
  return {.sequences = size<Batch>(x),
          .shape = shape,
          .read = read,
          .integers = std::is_integral_v<detail::Core<E>>,
          .classes = detail::array_of(x).classes};
}

namespace detail {

/// A stream that has been checked against the dims of a tensor.
class BoundStream {
 public:
  /// `axes` come after Batch. A size of `dynamic`, also of the classes, is taken from the stream.
  BoundStream(std::shared_ptr<const Corpus> corpus, std::string key, List<Axis> axes, std::optional<Axis> classes)
      : corpus_(std::move(corpus)), key_(std::move(key)), axes_(std::move(axes)), classes_(std::move(classes)) {
    if (!corpus_->streams.contains(key_)) {
      std::string known;
      for (const auto& entry : corpus_->streams) known += text(known.empty() ? "" : ", ", entry.first);
      fail("the data has no stream '", key_, "'; it has: ", known);
    }
    check_sequences(*corpus_, key_);
    if (classes_) settle_classes();
    for (Int row = 0; row < std::ssize(corpus_->names); ++row) {
      const std::vector<Int> sizes = sizes_of(row);
      for (Int i = 0; i < axes_.size(); ++i) {
        Axis& axis = axes_[i];
        if (axis.size == dynamic) axis.size = sizes.data()[i];
        if (!axis.ragged() && axis.size != sizes.data()[i])
          reject(row, "has ", sizes.data()[i], " along ", axis.name, ", which has size ", axis.size);
      }
    }
    for (Axis& axis : axes_) axis.size = larger(axis.size, 0);
  }

  bool ragged() const { return std::ranges::any_of(axes_, &Axis::ragged); }

  Shape shape(const std::vector<Int>& rows) const {
    List<List<Int>> lengths(axes_.size());
    for (const Int row : rows) {
      const std::vector<Int> sizes = sizes_of(row);
      for (Int i = 0; i < axes_.size(); ++i) lengths[i].push_back(sizes.data()[i]);
    }
    List<Axis> axes{{type_name<Batch>, std::ssize(rows)}};
    for (Int i = 0; i < axes_.size(); ++i) {
      const Axis& axis = axes_[i];
      axes.push_back({axis.name, axis.size, axis.ragged() ? share(lengths[i]) : LengthList()});
    }
    return Shape(std::move(axes));
  }

  template <class E>
  Array<E> read(const std::vector<Int>& rows) const {
    const Shape layout = shape(rows);
    List<double> values(layout.size());
    for (Int i = 0; const Int row : rows) {
      const std::span own(values.data() + layout.start(i), values.data() + layout.start(i + 1));
      stream().read(row, own);
      if constexpr (std::is_same_v<Scalar<E>, float>) {
        const auto large = std::ranges::find_if_not(own, [](double value) { return fits_in<float>(value); });
        if (large != own.end()) reject(row, "has the value ", *large, ", which its tensor of float cannot hold");
      }
      if (classes_) check_labels(row, own);
      if constexpr (std::is_integral_v<E>) check_whole<E>(row, own);
      ++i;
    }
    Array<E> array = from_values<E>(layout, values);
    array.classes = classes_ ? classes_->size : 0;
    return array;
  }

 private:
  const DataStream& stream() const { return corpus_->streams.at(key_); }

  [[noreturn]] void reject(Int row, auto... cause) const {
    fail<ShapeError>("the stream '", key_, "' of ", corpus_->names[static_cast<std::size_t>(row)], " ", cause...);
  }

  void check_labels(Int row, std::span<const double> labels) const {
    for (const double label : labels) {
      if (!(label >= 0 && label < static_cast<double>(classes_->size)))
        reject(row, "has the label ", label, ", but ", classes_->name, " has ", classes_->size, " classes");
    }
  }

  template <class T>
  void check_whole(Int row, std::span<const double> values) const {
    const double limit = std::ldexp(1.0, std::numeric_limits<T>::digits);
    for (const double value : values) {
      if (value != std::trunc(value) || value < (std::is_signed_v<T> ? -limit : 0) || value >= limit)
        reject(row, "has the value ", value, ", which its tensor of ", type_name<T>, " cannot hold");
    }
  }

  void settle_classes() {
    if (!stream().integers)
      fail<ShapeError>("the stream '", key_, "' holds real numbers, not labels of ", classes_->name);
    if (classes_->size == dynamic && stream().classes == 0)
      fail<ShapeError>("the stream '", key_, "' does not say how many classes it has; pass rt::Size<", classes_->name,
                       ">");
    if (classes_->size == dynamic) classes_->size = stream().classes;
    if (stream().classes > classes_->size)
      fail<ShapeError>("the stream '", key_, "' has ", stream().classes, " classes, but ", classes_->name, " has ",
                       classes_->size);
  }

  /// Files often give a value of the whole sequence as one frame.
  std::vector<Int> sizes_of(Int row) const {
    std::vector<Int> sizes = stream().shape(row);
    if (std::ssize(sizes) == axes_.size() + 1 && sizes[0] == 1) sizes.erase(sizes.begin());
    if (std::ssize(sizes) != axes_.size())
      reject(row, "has ", sizes.size(), " axes, but its tensor has ", axes_.size(), " beside Batch");
    return sizes;
  }

  std::shared_ptr<const Corpus> corpus_;
  std::string key_;
  List<Axis> axes_;
  std::optional<Axis> classes_;
};

template <class D, class Sizes>
Axis expected_axis(const Sizes& sizes) {
  if constexpr (RaggedDim<D>) return {type_name<D>, 0, share({})};
  else if constexpr (!Broken<typename Sizes::template Knows<D>>) return sizes.template axis<D>();
  else return {type_name<D>, dynamic};
}

template <class E, class... Ds, class Sizes>
BoundStream bind_stream(std::shared_ptr<const Corpus> corpus, std::string key, const Tensor<E, Batch, Ds...>&,
                        const Sizes& sizes) {
  std::optional<Axis> classes;
  if constexpr (LabelElement<E>) classes = expected_axis<typename E::Classes>(sizes);
  return {std::move(corpus), std::move(key), {expected_axis<Ds>(sizes)...}, classes};
}

inline std::vector<SequenceInfo> sequences_of(const Corpus& corpus, const std::vector<BoundStream>& streams) {
  const auto first = std::ranges::find_if(streams, &BoundStream::ragged);
  std::vector<SequenceInfo> sequences;
  for (const std::string& name : corpus.names) {
    const Int row = std::ssize(sequences);
    const Int frames = first == streams.end() ? 1 : frames_in(first->shape({row}), 0);
    sequences.push_back({.name = name, .frames = frames});
  }
  return sequences;
}

}  // namespace detail

/// A data set that reads its batches from a corpus. `B` is a state of tensors with Batch first. Each member reads the
/// stream of its own name, or the one that `keys` gives for that name. Run-time sizes come from the streams, or from
/// `sizes`. Every sequence's shape is checked now, and its labels as it is read; a mismatch throws `ShapeError`.
template <detail::State B, class... Ds>
Dataset<B> dataset_of(Corpus corpus, const std::map<std::string, std::string>& keys = {}, const Size<Ds>&... sizes) {
  const auto shared = std::make_shared<const Corpus>(std::move(corpus));
  std::vector<detail::BoundStream> streams;
  B empty{};
  const std::string_view names = empty.ragtag_members().names;
  std::map<std::string, std::string> unused = keys;
  const auto bind = [&](const auto& member) {
    const std::string name(detail::name_at(names, streams.size()));
    const std::string key = keys.contains(name) ? keys.at(name) : name;
    unused.erase(name);
    streams.push_back(detail::bind_stream(shared, key, member, detail::Extents<Size<Ds>...>(sizes...)));
  };
  detail::for_each_part(bind, empty);
  if (!unused.empty())
    detail::fail("dataset_of: ", detail::type_name<B>, " has no member '", unused.begin()->first, "'");
  auto loader = [streams](const std::vector<std::int64_t>& rows, Rng&) {
    B loaded{};
    auto stream = streams.begin();
    const auto read = [&]<class X>(X& member) {
      member = X(stream->template read<detail::Core<ElementOf<X>>>(rows));
      ++stream;
    };
    detail::for_each_part(read, loaded);
    return loaded;
  };
  return {detail::sequences_of(*shared, streams), std::move(loader)};
}

}  // namespace RAGTAG_NAMESPACE
