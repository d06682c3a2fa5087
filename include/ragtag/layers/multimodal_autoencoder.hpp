// An autoencoder over several groups of inputs (modalities), any of which may be absent. A batch lists the groups
// that it has; absent modalities cost no time and get no gradient.
#pragma once

#include "ragtag/layers/linear.hpp"
#include "ragtag/ops/elementwise/gradient_control.hpp"
#include "ragtag/ops/shape/concat.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {

/// What a `MultimodalAutoencoder` does with a group of inputs.
enum class ModalityRole : std::uint8_t {
  encoded,        ///< it is encoded and reconstructed
  reconstructed,  ///< it is only reconstructed
  ignored,        ///< it is neither, and its part of each result is zero
};

/// A batch's values of one modality. `Features` is a run-time dim, since each modality has its own width.
template <class E, class Features>
struct ModalityGroup {
  std::int64_t modality;              ///< from 0; a batch may list one twice
  ModalityRole role;                  ///< whether it is encoded, only reconstructed, or ignored
  Tensor<E, Batch, Features> values;  ///< as wide as the modality
};

/// Options of `MultimodalAutoencoder::corrupted`.
struct ModalityNoise {
  double value_rate = 0;  ///< the chance that a value is zeroed; the rest are not scaled up
  double group_rate = 0;  ///< the chance that an encoded group is only reconstructed
};

/// An autoencoder over several modalities, with a linear encoder to `Hidden`, a linear decoder and a bias for each. A
/// batch lists the groups that it has; absent modalities cost no time and get no gradient.
template <class Features, class Hidden, class E = float>
struct MultimodalAutoencoder {
  using Group = ModalityGroup<E, Features>;
  using Groups = std::vector<Group>;
  using Joined = Tensor<E, Batch, Features>;

  /// The parameters of one modality.
  struct Modality {
    using SizedDims = Types<>;
    detail::Int width = 0;
    detail::Int hidden = 0;
    Linear<Features, Hidden, E> encoder{{.bias = false}};
    Linear<Hidden, Features, E> decoder{{.bias = false}};
    Param<E, Features> bias{init::constant(0)};
    RAGTAG_MODULE(width, hidden, encoder, decoder, bias);

    /// The sizes that `rt::make` uses for this modality's members.
    auto own_sizes() const { return std::tuple{Size<Features>{width}, Size<Hidden>{hidden}}; }
  };

  using SizedDims = Types<Hidden>;
  std::vector<Modality> modalities;
  RandomKey key;
  RAGTAG_MODULE(modalities, key);

  MultimodalAutoencoder() = default;

  /// With the number of features of each modality.
  explicit MultimodalAutoencoder(const std::vector<std::int64_t>& widths) {
    for (const std::int64_t width : widths) modalities.emplace_back().width = width;
  }

  /// Called by `rt::make`. Tells each modality the size of `Hidden`.
  void on_make(const auto& sizes) {
    for (Modality& modality : modalities) modality.hidden = sizes.template size<Hidden>();
  }

  /// The sum over the encoded groups of their values times their modality's weights; zeros if there are none.
  Tensor<E, Batch, Hidden> encode(const Groups& groups) const {
    check(groups);
    auto hidden = zeros<E, Batch, Hidden>(Size<Batch>{size<Batch>(groups[0].values)},
                                          Size<Hidden>{modality_of(groups[0]).hidden});
    for (const Group& group : groups) {
      if (group.role == ModalityRole::encoded) hidden += modality_of(group).encoder(group.values);
    }
    return hidden;
  }

  /// Each group's reconstruction from `hidden`, without its bias, joined along `Features` in the order listed. An
  /// ignored group gives zeros.
  Joined decode(const Tensor<E, Batch, Hidden>& hidden, const Groups& groups) const {
    return joined(groups, [&](const Group& group) { return modality_of(group).decoder(hidden); });
  }

  /// Each group's bias for each sequence, joined as in `decode`.
  Joined biases(const Groups& groups) const {
    return joined(groups, [&](const Group& group) { return full_like(group.values, 0) + modality_of(group).bias; });
  }

  /// Each group's values, joined as in `decode`.
  Joined targets(const Groups& groups) const {
    return joined(groups, [](const Group& group) { return group.values; });
  }

  /// In training, the groups with noise, as for a denoising autoencoder. Take the targets from the clean ones.
  Groups corrupted(Groups groups, const ModalityNoise& noise) const {
    check_probability("ModalityNoise", "value_rate", noise.value_rate);
    check_probability("ModalityNoise", "group_rate", noise.group_rate);
    if (!is_training()) return groups;
    Rng rng = key.draw();
    for (Group& group : groups) {
      if (group.role == ModalityRole::encoded && rng.uniform() < noise.group_rate)
        group.role = ModalityRole::reconstructed;
      if (group.role != ModalityRole::encoded || noise.value_rate == 0) continue;
      const detail::UniformNoise draw(rng());
      group.values = fuse([&](auto value) { return value * (draw >= noise.value_rate); }, group.values);
    }
    return groups;
  }

  /// For each modality, the number of groups that its encoder reads: a factor for its regulariser.
  std::vector<std::int64_t> encoder_uses(const Groups& groups) const { return uses(groups, ModalityRole::encoded); }

  /// For each modality, the number of groups that its decoder reconstructs.
  std::vector<std::int64_t> decoder_uses(const Groups& groups) const {
    return uses(groups, ModalityRole::reconstructed);
  }

 private:
  const Modality& modality_of(const Group& group) const { return modalities[static_cast<std::size_t>(group.modality)]; }

  void check(const Groups& groups) const {
    if (groups.empty()) detail::fail("MultimodalAutoencoder: a batch must list at least one group");
    for (const Group& group : groups) {
      if (group.modality < 0 || group.modality >= std::ssize(modalities))
        detail::fail("MultimodalAutoencoder: there is no modality ", group.modality, " among ", modalities.size());
      detail::check_same("MultimodalAutoencoder", detail::array_of(group.values).shape[1],
                         detail::Axis{{}, modality_of(group).width});
    }
  }

  template <class F>
  Joined joined(const Groups& groups, const F& part_of) const {
    check(groups);
    detail::List<detail::Array<E>> parts;
    for (const Group& group : groups)
      parts.push_back(
          detail::array_of(group.role == ModalityRole::ignored ? full_like(group.values, 0) : part_of(group)));
    return detail::typed<Joined>("MultimodalAutoencoder",
                                 detail::concat_along(parts, 1, detail::joined_axis(parts, 1)));
  }

  std::vector<std::int64_t> uses(const Groups& groups, ModalityRole last_counted) const {
    check(groups);
    std::vector<std::int64_t> counts(modalities.size());
    for (const Group& group : groups) {
      if (group.role <= last_counted) ++counts[static_cast<std::size_t>(group.modality)];
    }
    return counts;
  }
};

}  // namespace RAGTAG_NAMESPACE
