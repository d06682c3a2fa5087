// `rt::make_from`: sizes a model and fills it from a file, without ever holding two sets of values.
#pragma once

#include "ragtag/io/load.hpp"
#include "ragtag/io/shards.hpp"
#include "ragtag/module/make.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

struct ReadPlainly {
  template <class E>
  Storage operator()(const StoredRef<E>& leaf, const Shard& shard, const FileTensor& tensor) const {
    Storage values =
        read_values<E>(shard.file, tensor, leaf.array.shape.size(), readable_infinities(leaf.is_parameter));
    shard.release(tensor.begin, tensor.end);
    return values;
  }
};

/// Gives values to a model that has only its shapes. `read` makes those of a tensor that fits.
template <class M, class Read>
RAGTAG_SETUP void fill_from(M& model, const Shards& shards, const std::string& path, const LoadOptions& options,
                            const Read& read) {
  TensorMatcher matcher(options);
  for (const auto& shard : shards.all) {
    check_format_version(shard->file, shard->file.origin);
    matcher.add(shard->file);
  }

  List<const FileTensor*> matches;
  for_each_untyped(model, [&](const std::string& name, const auto& leaf) {
    matches.push_back(matcher.match(name, leaf.array.shape, leaf.is_parameter, leaf.options));
  });
  matcher.throw_problems(path);
  const auto fill = [&]<class E>(const std::string& name, const StoredRef<E>& leaf, const FileTensor* tensor) {
    const Shard& shard = shards.with(tensor);
    const Safetensors& file = shard.file;
    const Shape shape = leaf.array.shape;
    if (auto& saved = leaf.options.saved_default; saved && tensor != nullptr)
      saved->value = default_for(file, *tensor, *saved);
    if (tensor != nullptr && tensor->shape == sizes_of(shape)) {
      leaf.set({shape, Memory<E>(read(leaf, shard, *tensor))});
      return;
    }
    if (!leaf.array) initialize(leaf, shape, subkey(0, name));
    if (tensor != nullptr) leaf.array.storage = read_overlap(file, *tensor, leaf);
  };
  auto match = matches.begin();
  for_each_untyped(model, [&](const std::string& name, const auto& leaf) {
    fill(name, leaf, *match);
    ++match;
  });
  const bool is_described = pass_metadata(model, shards.all[0]->file, path);
  if (!is_described) announce_saved_defaults(model);
}

}  // namespace detail

/// Returns the model, sized and filled from a safetensors file: `rt::make` with seed 0 and `rt::load` in one. It
/// initialises only what the file does not fill, and so holds each value once. It takes a `Size` for each run-time dim.
/// For weights in several files, the path is that of their index, such as "model.safetensors.index.json".
template <detail::Model M, class... Ds>
RAGTAG_SETUP typename detail::MakeRule<M, Size<Ds>...>::Result make_from(M model, const detail::Path& path,
                                                                         const LoadOptions& options,
                                                                         const Size<Ds>&... sizes) {
  const detail::Shards shards(path.name);
  detail::MakeContext context(Seed{0}, /*only_shapes=*/true);
  detail::make_in_place(model, context, sizes...);
  detail::fill_from(model, shards, path.name, options, detail::ReadPlainly{});
  return model;
}
template <detail::Model M, class... Ds>
typename detail::MakeRule<M, Size<Ds>...>::Error make_from(M, const detail::Path&, const LoadOptions&,
                                                           const Size<Ds>&...);

/// Returns the model, sized and filled from a safetensors file, with the default `LoadOptions`.
template <detail::Model M, class... Ds>
auto make_from(M model, const detail::Path& path, const Size<Ds>&... sizes)
    -> decltype(make_from(std::move(model), path, LoadOptions{}, sizes...)) {
  return make_from(std::move(model), path, LoadOptions{}, sizes...);
}

}  // namespace RAGTAG_NAMESPACE
