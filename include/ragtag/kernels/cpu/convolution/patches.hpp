// Where a convolution reads. An image is a sequence, a picture or a volume of pixels, each with its channels side by
// side. The kernel stops at some positions in it, and at each, the pixels under its taps are that position's patch.
//
//   pixel = position * stride - front + tap * dilation       along each axis; beyond the image there are zeros
//
// Pixels and positions are numbered through all images, which may differ in size. An image with fewer than three axes
// has axes of length 1 in front.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "ragtag/kernels/cpu/product/micro_kernel.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline constexpr std::size_t image_axes = 3;
using Coordinates = std::array<Int, image_axes>;

inline Int volume(const Coordinates& extents) { return extents[0] * extents[1] * extents[2]; }

struct KernelAxis {
  Int taps = 1, stride = 1, dilation = 1;
};

struct Image {
  Coordinates pixels{1, 1, 1}, positions{1, 1, 1}, front{};
  Int first_pixel = 0, first_position = 0;
};

/// Positions that are neighbours along the last axis.
struct ImageLine {
  const Image* image;
  Coordinates start;
  Int count;
};

struct Patches {
  std::array<KernelAxis, image_axes> axes{};
  List<Image> images{};
  Int pixels = 0, positions = 0;

  void add(Image image) {
    image.first_pixel = std::exchange(pixels, pixels + volume(image.pixels));
    image.first_position = std::exchange(positions, positions + volume(image.positions));
    images.push_back(image);
  }

  Int taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }

  /// From the position `first` to the end of its line, or to `last`.
  ImageLine line_at(Int first, Int last) const {
    const auto is_before = [](Int position, const Image& image) { return position < image.first_position; };
    const Image* const image = std::upper_bound(images.begin(), images.end(), first, is_before) - 1;
    const Coordinates& extents = image->positions;
    const Int row = (first - image->first_position) / extents[2];
    const Int column = (first - image->first_position) % extents[2];
    return {.image = image,
            .start = {row / extents[1], row % extents[1], column},
            .count = smaller(last - first, extents[2] - column)};
  }

  /// Along one axis, the pixel under a tap at the line's first position. It may lie outside the image.
  Int under(const ImageLine& line, std::size_t axis, Int tap) const {
    return line.start[axis] * axes[axis].stride - line.image->front[axis] + tap * axes[axis].dilation;
  }

  /// The pixels along the last axis that lie under one row of taps. None if that row is outside the image.
  struct PixelRow {
    Int first, length;
  };
  PixelRow row_under(const ImageLine& line, Int tap_row) const {
    const Coordinates& extents = line.image->pixels;
    const Int plane = under(line, 0, tap_row / axes[1].taps);
    const Int row = under(line, 1, tap_row % axes[1].taps);
    if (plane < 0 || plane >= extents[0] || row < 0 || row >= extents[1]) return {.first = 0, .length = 0};
    return {.first = line.image->first_pixel + (plane * extents[1] + row) * extents[2], .length = extents[2]};
  }
};

/// table[position - first][tap] = the address of the pixel under that tap, or `outside`.
template <class T>
void point_at_pixels(const Patches& patches, MatrixView<T> pixels, T* outside, Int first, Int last,
                     MatrixView<T*> table) {
  const KernelAxis along = patches.axes[2];
  for (Int position = first; position < last;) {
    const ImageLine line = patches.line_at(position, last);
    for (Int tap_row = 0; tap_row < patches.axes[0].taps * patches.axes[1].taps; ++tap_row) {
      const auto [first_pixel, length] = patches.row_under(line, tap_row);
      for (Int tap = 0; tap < along.taps; ++tap) {
        T** entry = table.from(position - first, tap_row * along.taps + tap).data;
        for (Int i = 0, x = patches.under(line, 2, tap); i < line.count; ++i, x += along.stride)
          entry[i * table.row_stride] = x >= 0 && x < length ? pixels.row(first_pixel + x) : outside;
      }
    }
    position += line.count;
  }
}

/// The matrix of im2col, which is never made whole: a row for each position, whose columns are [tap][channel]. A run is
/// some of a row's taps whose pixels lie side by side in memory.
template <class T>
class PatchMatrix {
 public:
  /// The first `channels` values of each row of `pixels` count.
  PatchMatrix(const Patches& patches, MatrixView<const T> pixels, Int channels)
      : patches_(patches),
        pixels_(pixels),
        channels_(channels),
        run_taps_(patches.axes[2].dilation == 1 && channels == pixels.row_stride ? patches.axes[2].taps : 1) {}

  Int columns() const { return patches_.taps() * channels_; }

  void copy(const Region& region, MatrixView<T> to) const {
    if (region.columns() == 0) return;
    const Int run_length = run_taps_ * channels_;
    const Int first_run = region.first_column / run_length;
    for (Int position = region.first_row; position < region.last_row;) {
      const ImageLine line = patches_.line_at(position, region.last_row);
      for (Int run = first_run; run * run_length < region.last_column; ++run) {
        const Int begin = larger(region.first_column - run * run_length, 0);
        const Int end = smaller(region.last_column - run * run_length, run_length);
        copy_run(line, run * run_taps_, begin, end,
                 to.from(position - region.first_row, run * run_length + begin - region.first_column));
      }
      position += line.count;
    }
  }

  /// For a `LeftFactor`. Within a sequence, patches are often overlapping rows of the pixels, and need no copy.
  void fetch(const Region& region, MatrixView<T>& to) const {
    if (run_taps_ != patches_.taps()) return copy(region, to);
    const ImageLine line = patches_.line_at(region.first_row, region.last_row);
    const auto [first_pixel, length] = patches_.row_under(line, 0);
    const Int x = patches_.under(line, 2, 0);
    const Int stride = patches_.axes[2].stride;
    if (line.count < region.rows() || x < 0 || x + (line.count - 1) * stride + run_taps_ > length)
      return copy(region, to);
    to = {.data = const_cast<T*>(pixels_.row(first_pixel + x)) + region.first_column,
          .row_stride = stride * pixels_.row_stride};
  }

 private:
  /// With few channels, a call of `memcpy` would cost more than the product. Two pieces that may overlap do instead.
  static void copy_values(const T* from, Int count, T* to) {
    const auto copy_ends = [&](Int piece) {
      std::memcpy(to, from, bytes_for<T>(piece));
      std::memcpy(to + (count - piece), from + (count - piece), bytes_for<T>(piece));
    };
    if (count > 16) std::memcpy(to, from, bytes_for<T>(count));
    else if (count > 8) copy_ends(8);
    else if (count >= 4) copy_ends(4);
    else if (count >= 2) copy_ends(2);
    else *to = *from;
  }

  static void prefetch(const T* from, Int count) {
    for (Int i = 0; i < count; i += Int{64 / sizeof(T)}) RAGTAG_PREFETCH(from + i, 0, 2);
  }

  /// The values from `begin` to `end` of the run that starts at `tap`, for each position of the line.
  void copy_run(const ImageLine& line, Int tap, Int begin, Int end, MatrixView<T> to) const {
    const KernelAxis along = patches_.axes[2];
    const auto [first_pixel, length] = patches_.row_under(line, tap / along.taps);
    const Int ahead = tile_rows * along.stride * pixels_.row_stride;  // to the product's next strip
    for (Int i = 0, x = patches_.under(line, 2, tap % along.taps); i < line.count; ++i, x += along.stride) {
      const Int start = (first_pixel + x) * pixels_.row_stride;
      if (x >= 0 && x + run_taps_ <= length) {
        copy_values(pixels_.data + (start + begin), end - begin, to.row(i));
        if (end - begin > 16) prefetch(pixels_.data + (start + begin + ahead), end - begin);
        continue;
      }
      const Int inside = std::clamp(-x * channels_, begin, end);
      const Int beyond = std::clamp((length - x) * channels_, inside, end);
      std::fill_n(to.row(i), end - begin, T{0});
      if (beyond > inside) copy_values(pixels_.data + (start + inside), beyond - inside, to.row(i) + (inside - begin));
    }
  }

  const Patches& patches_;
  MatrixView<const T> pixels_;
  Int channels_, run_taps_;
};

}  // namespace RAGTAG_NAMESPACE::detail
