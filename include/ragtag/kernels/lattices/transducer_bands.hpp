// Chooses the bands of a pruned transducer lattice, from the occupancies of a whole one.
#pragma once

#include <algorithm>
#include <span>

#include "ragtag/kernels/lattices/transducer.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct FrameOfLattice {
  Int first_node;
  std::int32_t positions, width;
};

/// In one frame, the start of the `width` nodes that hold most of the paths from their arrival to their blank.
template <class E>
struct LikeliestBandStart {
  In<E, FrameOfLattice> frames;
  In<E> occupancies;  // [node, arc], with the blank's first
  Out<E, std::int32_t> starts;

  RAGTAG_FORMULA void operator()(Int i) const {
    const FrameOfLattice frame = frames[i];
    const In<E> own = occupancies + 2 * frame.first_node;
    double most = -math::infinity;
    starts[i] = 0;
    for (std::int32_t start = 0; start + frame.width <= frame.positions; ++start) {
      double held = start > 0 ? -double{own[2 * (start - 1) + 1]} : 0;  // less the paths that come in from below
      for (Int u = start; u < start + frame.width; ++u) held += own[2 * u];
      if (!(held > most)) continue;
      most = held;
      starts[i] = start;
    }
  }
};

/// Each frame's likeliest band, moved as little as lets a path through: from the first node to the last, never back,
/// and overlapping from frame to frame. Bands are narrower than `width` where the lattice is, and wider where the
/// labels would not fit.
template <class E>
TransducerBands likeliest_bands(std::span<const Int> frame_counts, std::span<const Int> position_counts,
                                In<E> occupancies, Int width) {
  const Int sequences = std::ssize(frame_counts);
  const Int* const frames = frame_counts.data();
  const Int* const positions = position_counts.data();
  TransducerBands bands;
  List<FrameOfLattice> all_frames;
  Int nodes = 0;
  for (Int i = 0; i < sequences; ++i) {
    const Int needed = frames[i] > 0 ? ceil_div(positions[i] - 1, frames[i]) + 1 : 1;
    bands.widths.push_back(smaller(larger(width, needed), positions[i]));
    for (Int t = 0; t < frames[i]; ++t, nodes += positions[i]) {
      all_frames.push_back({.first_node = nodes,
                            .positions = static_cast<std::int32_t>(positions[i]),
                            .width = static_cast<std::int32_t>(bands.widths.back())});
    }
  }
  const auto table = upload<E>(all_frames);
  Memory<E, std::int32_t> likeliest(all_frames.size());
  for_each_index(
      Backend<E>{}, all_frames.size(), width * nodes,
      LikeliestBandStart<E>{.frames = table.read(), .occupancies = occupancies, .starts = likeliest.write()});
  bands.starts = download<E, std::int32_t>(likeliest.storage, all_frames.size());

  std::int32_t* start = bands.starts.data();
  for (Int i = 0; i < sequences; ++i) {
    const Int last_start = positions[i] - bands.widths[i];
    const Int most_step = bands.widths[i] - 1;
    for (Int t = 0; t < frames[i]; ++t, ++start) {
      const Int lowest = t == 0 ? 0 : larger(start[-1], last_start - (frames[i] - 1 - t) * most_step);
      const Int highest = t == 0 ? 0 : smaller(start[-1] + most_step, last_start);
      *start = static_cast<std::int32_t>(std::clamp<Int>(*start, lowest, highest));
    }
  }
  return bands;
}

}  // namespace RAGTAG_NAMESPACE::detail
