// `rt::make_from`: sizes a model and fills it from a file, without ever holding two sets of values.
#pragma once

#include "ragtag/io/load.hpp"
#include "ragtag/io/shards.hpp"
#include "ragtag/module/make.hpp"

namespace RAGTAG_NAMESPACE {

/// Returns the model, sized and filled from a safetensors file: `rt::make` with seed 0 and `rt::load` in one. It
/// initialises only what the file does not fill, and so holds each value once. It takes a `Size` for each run-time dim.
/// For weights in several files, the path is that of their index, such as "model.safetensors.index.json".
template <detail::Model M, class... Ds>
RAGTAG_SETUP typename detail::MakeRule<M, Size<Ds>...>::Result make_from(M model, const detail::Path& path,
                                                                         const LoadOptions& options,
                                                                         const Size<Ds>&... sizes) {
  const detail::Shards shards(path.name);
  detail::TensorMatcher matcher(options);
  for (const auto& shard : shards.all) {
    detail::check_format_version(shard->file, shard->file.origin);
    matcher.add(shard->file);
  }
  detail::MakeContext context(Seed{0}, /*only_shapes=*/true);
  detail::make_in_place(model, context, sizes...);

  detail::List<const detail::FileTensor*> matches;
  detail::for_each_untyped(model, [&](const std::string& name, const auto& leaf) {
    matches.push_back(matcher.match(name, leaf.array.shape, leaf.is_parameter, leaf.options));
  });
  matcher.throw_problems(path.name);
  const auto fill = [&]<class E>(const std::string& name, const detail::StoredRef<E>& leaf,
                                 const detail::FileTensor* tensor) {
    const auto& [mapped, file] = shards.with(tensor);
    const detail::Shape shape = leaf.array.shape;
    if (auto& saved = leaf.options.saved_default; saved && tensor != nullptr)
      saved->value = detail::default_for(file, *tensor, *saved);
    if (tensor != nullptr && tensor->shape == detail::sizes_of(shape)) {
      const detail::Infinities allowed = detail::readable_infinities(leaf.is_parameter);
      leaf.set({shape, detail::Memory<E>(detail::read_values<E>(file, *tensor, shape.size(), allowed))});
      mapped.release(file.data.subspan(static_cast<std::size_t>(tensor->begin),
                                       static_cast<std::size_t>(tensor->end - tensor->begin)));
      return;
    }
    if (!leaf.array) detail::initialize(leaf, shape, detail::subkey(0, name));
    if (tensor != nullptr) leaf.array.storage = detail::read_overlap(file, *tensor, leaf);
  };
  auto match = matches.begin();
  detail::for_each_untyped(model, [&](const std::string& name, const auto& leaf) {
    fill(name, leaf, *match);
    ++match;
  });
  const bool is_described = detail::pass_metadata(model, shards.all[0]->file, path.name);
  if (!is_described) detail::announce_saved_defaults(model);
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
