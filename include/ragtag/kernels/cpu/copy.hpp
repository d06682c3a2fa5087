// Strided copies on the CPU: permuting, broadcasting, slicing and joining are all this.
#pragma once

#include <algorithm>
#include <cstring>

#include "ragtag/core/threads.hpp"
#include "ragtag/kernels/backend/arguments.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline constexpr Int tile_side = 16;  // floats in a cache line

/// Transposes a square through a buffer. Lines that lie a power of two apart share one set of the cache, which holds
/// fewer than 16, so each is read or written in one go.
template <class T>
void transpose_tile(const T* from, Int from_stride, T* to, Int to_stride) {
  T tile[tile_side][tile_side];
  for (Int i = 0; i < tile_side; ++i) std::memcpy(tile[i], from + i * from_stride, sizeof tile[i]);
  for (Int j = 0; j < tile_side; ++j) {
    RAGTAG_UNROLL
    for (Int i = 0; i < tile_side; ++i) to[j * to_stride + i] = tile[i][j];
  }
}

/// Copies the lines from `begin` to `end` of a box, a line being a run along its last axis.
template <class T>
void copy_lines(const Box& box, Int begin, Int end, const T* from, T* to) {
  const Box::Side inner = box.rank > 0 ? box.sides[box.rank - 1] : Box::Side{1, 1, 1};
  const Box::Side outer = box.rank > 1 ? box.sides[box.rank - 2] : Box::Side{1, 0, 0};
  // A transpose goes by bands of lines, so that each cache line that it reads is used whole.
  constexpr Int band = tile_side;
  for (Int line = begin; line < end;) {
    const auto offsets = box.locate(line, box.rank - 1);
    const Int lines = smaller(smaller(end - line, outer.extent - line % outer.extent), band);
    const T* source = from + offsets.from;
    T* target = to + offsets.to;
    if (inner.to_stride == 1 && (inner.from_stride == 0 || inner.from_stride == 1)) {
      for (Int i = 0; i < lines; ++i, source += outer.from_stride, target += outer.to_stride) {
        if (inner.from_stride == 1) std::copy_n(source, inner.extent, target);
        else std::fill_n(target, inner.extent, *source);
      }
    } else {
      const bool reads_lines = inner.from_stride == 1 && outer.to_stride == 1;
      const bool writes_lines = inner.to_stride == 1 && outer.from_stride == 1;
      Int first = 0;
      for (; lines == band && (reads_lines || writes_lines) && first + band <= inner.extent; first += band) {
        transpose_tile(source + first * inner.from_stride, reads_lines ? outer.from_stride : inner.from_stride,
                       target + first * inner.to_stride, reads_lines ? inner.to_stride : outer.to_stride);
      }
      for (; first < inner.extent; first += band) {
        for (Int i = 0; i < lines; ++i) {
          for (Int j = first; j < smaller(first + band, inner.extent); ++j) {
            target[i * outer.to_stride + j * inner.to_stride] = source[i * outer.from_stride + j * inner.from_stride];
          }
        }
      }
    }
    line += lines;
  }
}

template <HostElement T>
void copy_boxes(Backend<T>, const List<Box>& boxes, const T* from, T* to) {
  Int size = 0;
  for (const Box& box : boxes) size += box.size();
  // Threads split the values evenly; a line goes to the thread that has its first value.
  parallel_ranges(size, size, [&](Int begin, Int end) {
    Int first = 0;
    for (const Box& box : boxes) {
      const Int count = box.size();
      const Int line = box.rank > 0 ? box.sides[box.rank - 1].extent : 1;
      if (count > 0 && first < end && begin < first + count) {
        copy_lines(box, ceil_div(larger(begin - first, 0), line), ceil_div(smaller(end - first, count), line), from,
                   to);
      }
      first += count;
    }
  });
}

}  // namespace RAGTAG_NAMESPACE::detail
