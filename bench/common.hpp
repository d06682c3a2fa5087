// What the benchmarks share.
#pragma once

#include <map>
#include <ragtag/ragtag.hpp>

namespace rt = ragtag;
using rt::Batch;

struct Time : rt::Ragged {};
struct Words : rt::Ragged {};
struct Features : rt::Dim<120> {};
struct Hidden : rt::Dim<256> {};
struct Heads : rt::Dim<4> {};
struct Wide : rt::Dim<1024> {};
struct Vocab : rt::Dim<999> {};

inline constexpr rt::Over<Time> over_time;

/// 16 sequences of 200, 188, ..., 20 frames, or more and longer ones.
inline rt::Lengths<Time> batch_lengths(int copies = 1, int stretch = 1) {
  std::vector<int> lengths;
  for (int length = 200; length >= 20; length -= 12)
    lengths.insert(lengths.end(), std::size_t(copies), length * stretch);
  return rt::Lengths<Time>{lengths};
}

template <class D>
rt::Tensor<float, Batch, Time, D> frames_of(const rt::Lengths<Time>& lengths = batch_lengths()) {
  rt::Rng rng{rt::Seed{1}};
  return rt::randn<float, Batch, Time, D>(rng, lengths);
}

/// A label for every four frames.
inline rt::Tensor<rt::Index<Vocab>, Batch, Words> labels_for(const rt::Lengths<Time>& lengths) {
  std::vector<std::int64_t> counts, labels;
  rt::Rng rng{rt::Seed{2}};
  for (const std::int64_t frames : lengths) {
    counts.push_back(frames / 4);
    for (std::int64_t i = 0; i < frames / 4; ++i) labels.push_back(rng.below(Vocab::extent));
  }
  return rt::Tensor<rt::Index<Vocab>, Batch, Words>{labels, rt::Lengths<Words>{counts}};
}

void add_kernels();
void add_layers();
void add_moving_average();

/// The tables by op and by member. It also saves a trace, unless the path is null.
std::string profile_of_a_step(const char* trace_path);
