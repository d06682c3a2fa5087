// The transducer's forward-backward algorithm (see kernels/lattices/transducer.hpp) on a band of the lattice, from the
// log probabilities of its arcs. In frame t the band has the nodes u from start(t) to start(t) + width - 1.
//
// Layout: [frame, place in the band, arc], where arc 0 is the blank and arc 1 the next label. That is two values for a
// node, against one for each class in the logits, so it runs on the host for every backend.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct LatticeBand {
  List<Int> starts;  // for each frame
  Int width = 0;
  Int labels = 0;

  Int frames() const { return starts.size(); }

  /// A node's place among all of the band's, or -1.
  Int node(Int t, Int u) const {
    const bool is_within = t >= 0 && t < frames() && u >= starts[t] && u < starts[t] + width;
    return is_within ? t * width + u - starts[t] : -1;
  }
};

/// Returns log P, and fills in each arc's occupancy, which is 0 if no path fits.
template <class T>
double sum_paths(const LatticeBand& band, const T* arcs, T* occupancies) {
  constexpr double log_zero = -math::infinity;
  if (band.frames() == 0) return band.labels == 0 ? 0 : log_zero;
  const Int last = band.node(band.frames() - 1, band.labels);
  List<double> alpha(band.frames() * band.width);
  for (Int t = 0; t < band.frames(); ++t) {
    for (Int u = band.starts[t]; u < band.starts[t] + band.width; ++u) {
      const auto leaving = [&](Int node, Int arc) { return node < 0 ? log_zero : alpha[node] + arcs[2 * node + arc]; };
      const double arrived = math::log_add(leaving(band.node(t - 1, u), 0), leaving(band.node(t, u - 1), 1));
      alpha[band.node(t, u)] = t == 0 && u == 0 ? 0 : arrived;
    }
  }
  const double total = last < 0 ? log_zero : alpha[last] + arcs[2 * last];
  std::fill_n(occupancies, 2 * alpha.size(), T{0});
  if (total == log_zero) return total;

  List<double> beta(alpha.size());
  const auto beta_at = [&](Int node) { return node < 0 ? log_zero : beta[node]; };
  for (Int t = band.frames() - 1; t >= 0; --t) {
    for (Int u = band.starts[t] + band.width - 1; u >= band.starts[t]; --u) {
      const Int node = band.node(t, u);
      const double by_blank = arcs[2 * node] + (node == last ? 0 : beta_at(band.node(t + 1, u)));
      const double by_label = arcs[2 * node + 1] + beta_at(band.node(t, u + 1));
      beta[node] = math::log_add(by_blank, by_label);
      occupancies[2 * node] = static_cast<T>(std::exp(alpha[node] + by_blank - total));
      occupancies[2 * node + 1] = static_cast<T>(std::exp(alpha[node] + by_label - total));
    }
  }
  return total;
}

template <class E>
struct BandedLoss {
  Array<E> loss;
  List<Scalar<E>> occupancies;  // laid out as the arcs are
};

/// `arcs` is [batch, frame, place, arc].
template <class E>
BandedLoss<E> banded_loss(const Array<E>& arcs, const List<LatticeBand>& bands) {
  const TimedOp timed("pruned_transducer_loss");
  const Shape& shape = arcs.shape;
  const auto values = download<E>(arcs.storage, arcs.size());
  List<Scalar<E>> occupancies(arcs.size());
  List<double> losses(bands.size());
  parallel_tasks(bands.size(), [&](Int i) {
    losses[i] = 0 - sum_paths(bands[i], values.data() + shape.start(i), occupancies.data() + shape.start(i));
  });
  Array<E> loss = from_values<E>(shape.pick({0}), losses);
  if (const auto to_arcs = gradient_edge(arcs)) {
    record(loss, [to_arcs, shape, occupancies](const Array<E>& dy) {
      const auto weights = download<E>(dy.storage, shape[0].size);
      List<Scalar<E>> gradient = occupancies;
      for (Int i = 0; i < shape[0].size; ++i) {
        for (Int arc = shape.start(i); arc < shape.start(i + 1); ++arc) gradient[arc] *= -weights[i];
      }
      to_arcs.add(from_values<E>(shape, gradient));
    });
  }
  return {std::move(loss), std::move(occupancies)};
}

/// In each frame of a whole lattice, the `width` nodes that hold most of the paths from their arrival to their blank.
/// The bands are then moved as little as lets a path through: from the first node to the last, never back, and
/// overlapping from frame to frame.
template <class T>
LatticeBand likeliest_band(const LatticeBand& whole, const T* occupancies, Int width) {
  const Int frames = whole.frames();
  const Int needed = frames > 0 ? ceil_div(whole.labels, frames) + 1 : 1;
  LatticeBand band{.starts = {}, .width = smaller(larger(width, needed), whole.width), .labels = whole.labels};
  const Int last_start = whole.width - band.width;
  const Int most_step = band.width - 1;
  for (Int t = 0; t < frames; ++t) {
    const T* const row = occupancies + 2 * t * whole.width;
    Int best = 0;
    double most = -math::infinity;
    for (Int start = 0; start <= last_start; ++start) {
      double held = start > 0 ? -double{row[2 * (start - 1) + 1]} : 0;  // less the paths that come in from below
      for (Int u = start; u < start + band.width; ++u) held += row[2 * u];
      if (held > most) best = start;
      most = std::max(most, held);
    }
    const Int before = t == 0 ? 0 : band.starts.back();
    const Int lowest = larger(before, last_start - (frames - 1 - t) * most_step);
    band.starts.push_back(t == 0 ? 0 : std::clamp(best, lowest, smaller(before + most_step, last_start)));
  }
  return band;
}

}  // namespace RAGTAG_NAMESPACE::detail
