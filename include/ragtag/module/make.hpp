// `rt::make`: sizes a model and gives its parameters their first values.
#pragma once

#include <tuple>

#include "ragtag/module/walk.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The dims of all parameters and buffers in a `T`.
template <class T>
constexpr auto stored_dims() {
  if constexpr (StoredLeaf<T>) return DimsOf<T>{};
  else if constexpr (requires { typename T::SizedDims; }) return typename T::SizedDims{};
  else return []<class... Ts>(Types<Ts...>) { return Union<decltype(stored_dims<Ts>())...>{}; }(Parts<T>{});
}

/// The rule that each of the dims has a size: a fixed one, one that was given, or one that its layer sets.
template <class Given, class... Ds>
All<std::conditional_t<std::is_base_of_v<LayerDim, Ds>, Fine<>, typename Given::template Knows<Ds>>...> knows_all(
    Types<Ds...>);

template <class M, class... Given>
using MakeRule = DimRule<M, ShowsAllLayers<M>, decltype(knows_all<Extents<Given...>>(stored_dims<M>()))>;

/// Gives a leaf its initial values. A buffer without an initialiser gets zeros.
template <class E>
RAGTAG_NOINLINE void initialize(const StoredRef<E>& leaf, const Shape& shape, std::uint64_t key) {
  const int rank = shape.rank();
  Fans fans{.in = shape.size(), .out = shape.size()};
  if (rank >= 2) fans = {.in = shape.product(1, rank), .out = shape[0].size * shape.product(2, rank)};
  if (rank >= 1) fans.rows = shape[0].size;
  List<double> values(shape.size());
  Rng rng{Seed{key}};
  if (leaf.options.initializer) leaf.options.initializer(values, fans, rng);
  else if (leaf.is_parameter) init::fan_in_uniform(fans.in)(values, fans, rng);
  leaf.array = {};
  leaf.set(from_values<E>(shape, values));
  leaf.array.storage.mark_as_initial();
}

/// An axis of a parameter whose size the layer sets, such as a kernel's. The number tells a parameter's axes apart.
template <int I>
struct Sized : LayerDim {};

/// A dim of a leaf. The size of a `LayerDim` is not known here, but is among the leaf's options.
struct LeafDim {
  std::string_view name;
  std::optional<Int> size;
};

/// One run of `rt::make`, without the model's types.
class MakeContext {
 public:
  Seed seed;

  /// If `only_shapes`, new leaves get no values.
  RAGTAG_CORE MakeContext(Seed chosen, bool only_shapes) : seed(chosen), only_shapes_(only_shapes) {}
  MakeContext(const MakeContext&) = delete;
  MakeContext& operator=(const MakeContext&) = delete;
  RAGTAG_CORE ~MakeContext() { kept_.clear(); }

  /// Sets aside values that were loaded, learned, assigned or frozen, since an `on_make` may build its layers anew.
  RAGTAG_COLD RAGTAG_CORE void set_aside(const std::string& path, const RawArray& array, const LeafOptions& options,
                                         bool is_parameter) {
    const bool is_frozen = is_parameter && !options.trainable;
    if (array && (is_frozen || !array.storage.is_initial()))
      kept_.push_back({.path = path, .array = {array.shape, array.storage}, .trainable = options.trainable});
  }

  /// Gives a leaf its shape, and restores its values if they were set aside. Returns whether it needs initial values.
  RAGTAG_CORE bool lay_out(const std::string& path, RawArray& array, LeafOptions& options,
                           std::initializer_list<LeafDim> dims) {
    List<Axis> axes;
    for (const LeafDim& dim : dims) {
      const Int set_by_layer = options.layer_sizes.empty() ? -1 : options.layer_sizes[axes.size()];
      const Int size = dim.size.value_or(set_by_layer);
      if (!dim.size && size < 0) fail("make: '", path, "' needs set_size for ", dim.name);
      axes.push_back({dim.name, size});
    }
    const Shape shape(std::move(axes));
    for (Kept& kept : kept_) {
      if (!kept.array || kept.path != path) continue;
      if (describe(kept.array.shape) != describe(shape))
        fail<ShapeError>("make: '", path, "' has values of ", describe(kept.array.shape), ", which would be lost in ",
                         describe(shape), "; replace that layer by a new one first");
      if (!array) array.trace = Trace::of_parameter(kept.trainable);
      array.shape = shape;
      array.storage = std::move(kept.array.storage);
      options.trainable = kept.trainable;
      return false;
    }
    if (array && !array.storage.is_initial()) return false;  // an `on_make` has just assigned them
    array = {shape, {}};
    return !only_shapes_;
  }

 private:
  struct Kept {
    std::string path;
    RawArray array;
    bool trainable;
  };

  bool only_shapes_;
  List<Kept> kept_;
};

template <class E>
RAGTAG_NOINLINE void make_leaf(MakeContext& context, const std::string& path, const StoredRef<E>& leaf,
                               std::initializer_list<LeafDim> dims) {
  if (context.lay_out(path, leaf.array, leaf.options, dims))
    initialize(leaf, Shape(leaf.array.shape), subkey(context.seed.value, path));
}

/// Calls each module's `on_make`, and then makes its leaves. A module's `own_sizes()` replaces the sizes for its
/// members.
template <class Sizes>
struct MakeVisitor {
  Sizes sizes;
  MakeContext& context;

  template <class M>
    requires requires(M& layer) { layer.on_make(sizes); }
  void enter(const std::string& path, M& layer) const {
    try {
      layer.on_make(sizes);
    } catch (const ShapeError& error) {
      fail<ShapeError>("make: ", path, path.empty() ? "" : ": ", error.what());
    }
  }

  template <class M>
    requires requires(const M& layer) { layer.own_sizes(); }
  auto inside(const M& layer) const {
    const auto own = std::apply([](const auto&... each) { return Extents(each...); }, layer.own_sizes());
    return MakeVisitor<std::remove_const_t<decltype(own)>>{own, context};
  }

  void operator()(const std::string& path, RandomKey& key) const { key = RandomKey(subkey(context.seed.value, path)); }

  template <bool is_parameter, class E, class... Ds>
  void operator()(const std::string& path, Stored<is_parameter, E, Ds...>& leaf) const {
    make_leaf(context, path, untyped(leaf), {dim<Ds>()...});
  }

  template <class D>
  LeafDim dim() const {
    if constexpr (std::is_base_of_v<LayerDim, D>) return {type_name<D>, {}};
    else return {type_name<D>, sizes.template size<D>()};
  }
};

template <class M, class... Ds>
RAGTAG_COLD void make_in_place(M& model, MakeContext& context, const Size<Ds>&... sizes) {
  for_each_untyped(model, [&](const std::string& path, const auto& leaf) {
    context.set_aside(path, leaf.array, leaf.options, leaf.is_parameter);
  });
  using Sizes = Extents<Size<Ds>...>;
  const MakeVisitor<Sizes> visitor{Sizes(sizes...), context};
  walk(model, visitor);
}

}  // namespace detail

/// Returns the model with its parameters initialised from the seed and their paths: `rt::make(Model{}, rt::Seed{1},
/// rt::Size<Vocab>{30})`. It takes a `Size` for each run-time dim. Parameters that were loaded, trained, assigned or
/// frozen keep their values.
///
/// A module's `on_make(sizes)`, if it has one, runs before its members are made, and may read `sizes.template
/// size<D>()`. A run-time dim that it reads, and that no parameter has, goes in `using SizedDims = rt::Types<D...>;`.
/// That list replaces the dims of the module's parameters. A module whose `own_sizes()` returns a tuple of `Size`s
/// gives its members those sizes instead of the model's.
template <detail::Model M, class... Ds>
RAGTAG_SETUP typename detail::MakeRule<M, Size<Ds>...>::Result make(M model, Seed seed, const Size<Ds>&... sizes) {
  detail::MakeContext context(seed, /*only_shapes=*/false);
  detail::make_in_place(model, context, sizes...);
  return model;
}
template <detail::Model M, class... Ds>
typename detail::MakeRule<M, Size<Ds>...>::Error make(M, Seed, const Size<Ds>&...);

}  // namespace RAGTAG_NAMESPACE
