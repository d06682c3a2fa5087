// Models whose weights are small from the first byte: they are packed or rounded as they are read, or mapped as they
// were saved.
#pragma once

#include "ragtag/data/quantized_files.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// A matrix of a file, whose pages do not stay with this process once they have been read.
template <class T>
WeightRows<T> rows_in(const Shard& shard, const FileTensor& tensor) {
  const Int inputs = tensor.shape[1];
  const Int row_bytes = inputs * dtype_size(tensor.dtype);
  const Int rows_kept = larger((Int{1} << 20) / larger(row_bytes, 1), 1);
  return {tensor.shape[0], inputs, [=, &shard, &tensor](Int row, T* out) {
            const Int begin = tensor.begin + row * row_bytes;
            decode(tensor.dtype, shard.file.data.data() + begin, inputs, out);
            if (row > 0 && row % rows_kept == 0) shard.release(begin - rows_kept * row_bytes, begin);
          }};
}

struct ReadSmall {
  const QuantizedShards& files;
  std::map<const void*, Weights> forms{};  // by the address of a product's weights

  template <class E>
  Storage operator()(const StoredRef<E>& leaf, const Shard& shard, const FileTensor& tensor) const {
    const auto found = forms.find(&leaf.array);
    const Weights wanted = found != forms.end() ? found->second : Weights::plain;
    if (std::unique_ptr<CompactForm> form = files.form_of(shard.file, tensor)) {
      const bool is_kept = wanted != Weights::plain && is_small_enough(form->bits(), wanted);
      Storage mapped(HostMemory::pool(), std::move(form));
      if constexpr (std::is_same_v<E, float>) {
        if (is_kept) return mapped;
        if (wanted != Weights::plain)
          return storage_in(wanted, WeightRows<E>::of(*mapped.compact_form(), 0, tensor.shape[0]));
      }
      return convert_values<E>(Array<float>(leaf.array.shape, upload<float>(static_cast<const float*>(mapped.read()),
                                                                            leaf.array.shape.size())))
          .storage;
    }
    if constexpr (HostElement<E> && differentiable<E>) {
      // What is not finite takes the plain way, which knows what to allow and how to name the rest.
      const auto is_finite = [](const E* values, Int count) { return all_finite(values, count); };
      if (wanted != Weights::plain && all_rows_fit<E>(rows_in<E>(shard, tensor), is_finite)) {
        Storage small = storage_in(wanted, rows_in<E>(shard, tensor));
        shard.release(tensor.begin, tensor.end);
        return small;
      }
    }
    return ReadPlainly{}(leaf, shard, tensor);
  }
};

}  // namespace detail

/// `rt::make_from`, and then `rt::compact` or `rt::quantize`, but a few rows at a time, so that the plain weights never
/// exist. It also reads the files of `rt::save_quantized`, and keeps their bits unless `form` is plain or has fewer.
/// Such a file stays mapped, so replace it only by another file, as saving does, and do not write into it.
template <detail::Model M, class... Ds>
M make_small(M model, const detail::Path& path, Weights form, const LoadOptions& options = {},
             const Size<Ds>&... sizes) {
  const detail::QuantizedShards files(path.name);
  detail::MakeContext context(Seed{0}, /*only_shapes=*/true);
  detail::make_in_place(model, context, sizes...);
  detail::ReadSmall read{files};
  const auto choose_form = [&]<class E>(const std::string&, detail::Array<E>& weights, bool is_table) {
    if (!detail::HostElement<E> && form >= Weights::int8) detail::fail("quantised weights are only for the CPU");
    if (detail::HostElement<E>) read.forms[&weights] = detail::form_for(form, weights.shape[1].size, is_table);
  };
  detail::for_each_product(model, choose_form, [](const std::string&, const auto&) {});
  detail::fill_from(model, files.shards(), path.name, options, read);
  const auto round_filters = [&]<class E>(const std::string&, detail::Array<E>& weights) {
    if constexpr (detail::HostElement<E>) {
      if (form >= Weights::int8) detail::round_filters(weights);
    }
  };
  detail::for_each_product(model, [](const std::string&, const auto&, bool) {}, round_filters);
  detail::HostMemory::pool().release_idle();
  return model;
}

/// `rt::save`, but the quantised weights of products stay as they are in memory. `rt::make_small` maps them back
/// without a copy if the processor's vectors are as wide as here, and else rearranges them exactly.
template <detail::Model M>
void save_quantized(const M& model, const detail::Path& path, const Metadata& metadata = {}) {
  detail::TensorWriter writer;
  Metadata all = detail::metadata_for(model, metadata);
  detail::for_each_stored(model, "save_quantized", [&](const std::string& name, const auto& leaf) {
    if (!detail::add_quantized(writer, all, name, leaf.array.storage.compact_form())) writer.add(name, leaf);
  });
  writer.write(path.name, all);
}

}  // namespace RAGTAG_NAMESPACE
