// A net dict's parameters, whose ranks are known only at run time.
#pragma once

#include "ragtag/data/narrow.hpp"
#include "ragtag/io/finite.hpp"
#include "ragtag/io/load.hpp"
#include "ragtag/module/for_each_parameter.hpp"
#include "ragtag/netdict/plan.hpp"
#include "ragtag/netdict/value.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <template <class...> class Leaf, class E>
struct OfAnyRank {
  template <int... I>
  using Ranked = std::optional<Leaf<E, Sized<I>...>>;
  Ranked<> rank0;
  Ranked<0> rank1;
  Ranked<0, 1> rank2;
  Ranked<0, 1, 2> rank3;
  Ranked<0, 1, 2, 3> rank4;
  Ranked<0, 1, 2, 3, 4> rank5;

  /// Only one is there, and it adds nothing to the path.
  auto ragtag_members() const { return members("", rank0, rank1, rank2, rank3, rank4, rank5); }

  void emplace(int rank) {
    const auto visit = [&](auto& leaf) {
      if (rank-- == 0) leaf.emplace();
    };
    [&](auto&... leaves) { (visit(leaves), ...); }(rank0, rank1, rank2, rank3, rank4, rank5);
  }

  std::optional<StoredRef<E>> stored() const {
    std::optional<StoredRef<E>> found;
    const auto visit = [&]<class L>(const std::optional<L>& leaf) {
      if (leaf) found.emplace(untyped(const_cast<L&>(*leaf)));
    };
    [&](const auto&... leaves) { (visit(leaves), ...); }(rank0, rank1, rank2, rank3, rank4, rank5);
    return found;
  }
};

template <class E>
struct Slot {
  OfAnyRank<Param, E> parameter;
  OfAnyRank<Buffer, E> buffer;

  auto ragtag_members() const { return members("", parameter, buffer); }
  StoredRef<E> stored() const { return parameter.stored() ? *parameter.stored() : *buffer.stored(); }
};

/// A typed layer with the sizes that its dict gave it.
template <class E>
struct SizedResNet {
  using SizedDims = Types<>;
  Int inputs = 0, outputs = 0;
  ResNet<Inputs, Outputs, E> net;

  auto ragtag_members() const { return members("", inputs, outputs, net); }
  auto own_sizes() const { return std::tuple{Size<Inputs>{inputs}, Size<Outputs>{outputs}}; }
};

template <class E>
struct Parameters {
  using SizedDims = Types<>;
  std::map<std::string, Slot<E>> slots;
  std::map<std::string, SizedResNet<E>> resnets;

  auto ragtag_members() const { return members("", slots, resnets); }
};

/// Refuses what `rt::load` would: NaN, plus infinity in a parameter, and a number that is too large for `E`.
template <class E>
void check_weights(std::span<const double> values, bool is_parameter, const std::string& name,
                   const std::string& path) {
  const Infinities allowed = is_parameter ? Infinities::negative : Infinities::both;
  if (const char* value = forbidden_value(values.data(), std::ssize(values), allowed))
    fail<FileError>(path, " is damaged: '", name, "' holds ", value);
  const std::string owner = text(path, ": '", name, "'");
  for (const double value : values) check_fits<Scalar<E>, FileError>(value, owner);
}

/// The file is read by `rt::make`.
template <class E>
Initializer values_in_file(const ParameterSpec& spec) {
  return [path = spec.file, key = spec.name_in_file, sizes = spec.sizes, is_parameter = !spec.is_buffer](
             std::span<double> values, Fans, Rng&) {
    const MappedFile mapped(path);
    const Safetensors file(mapped.bytes(), path);
    const auto tensor = std::ranges::find(file.tensors, key, &FileTensor::name);
    if (tensor == file.tensors.end() || tensor->shape != sizes || dtype_size(tensor->dtype) == 0)
      fail<FileError>(path, " has no '", key, "' of the shape ", json_list(sizes));
    decode(tensor->dtype, file.data.data() + tensor->begin, std::ssize(values), values.data());
    check_weights<E>(values, is_parameter, key, path);
  };
}

/// Without values.
template <class E>
Parameters<E> parameters_of(const Plan& plan) {
  Parameters<E> all;
  for (const auto& [path, spec] : plan.parameters) {
    Slot<E>& slot = all.slots[path];
    if (spec.is_buffer) slot.buffer.emplace(static_cast<int>(spec.sizes.size()));
    else slot.parameter.emplace(static_cast<int>(spec.sizes.size()));
    slot.stored().options = LeafOptions{.initializer = spec.file.empty() ? spec.initializer : values_in_file<E>(spec),
                                        .trainable = spec.trainable,
                                        .optional = spec.optional,
                                        .parts = spec.gates,
                                        .layer_sizes = spec.sizes,
                                        .parts_last = true,
                                        .takes_overlap = spec.takes_overlap};
  }
  for (const auto& [path, spec] : plan.resnets) {
    auto& made = all.resnets[path] = make(SizedResNet<E>{spec.inputs, spec.outputs, {spec.options}}, Seed{});
    set_trainable(made, spec.trainable);
  }
  return all;
}

/// Throws unless the plan needs only these parameters. Its layers that hold a typed module learn that one's names.
template <class E>
void fit_to_parameters(Plan& plan, const Parameters<E>& all) {
  for (const auto& [path, spec] : plan.parameters) {
    const List<Int>& sizes = look_up(all.slots, path, "parameter").stored().options.layer_sizes;
    if (sizes != spec.sizes)
      fail<ShapeError>("the parameter '", path, "' is ", json_list(sizes), ", but must be ", json_list(spec.sizes));
  }
  for (const auto& entry : plan.resnets) {
    std::vector<std::string> paths;
    for_each_untyped(const_cast<SizedResNet<E>&>(look_up(all.resnets, entry.first, "ResNet")).net,
                     [&](const std::string& name, const auto&) { paths.push_back(text(entry.first, ".", name)); });
    plan.add_parameters(entry.second.layer, paths);
  }
}

}  // namespace RAGTAG_NAMESPACE::detail::net
