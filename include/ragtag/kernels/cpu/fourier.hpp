// Power spectra of real frames by the fast Fourier transform. Vectors run across frames, so no lane ever meets another.
//
// A frame of n samples counts as n / 2 complex numbers, whose transform is Stockham's: it needs no reordering, and
// takes any radix. A last stage separates the real frame's spectrum from that. Each stage is a sparse matrix of real 2
// x 2 blocks, which covers a complex factor, a conjugate, and the window that is folded into the first.
#pragma once

#include <cmath>
#include <numbers>

#include "ragtag/kernels/dense/affine.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class T>
struct FourierTerm {
  Int input;
  T real_from_real, real_from_imaginary, imaginary_from_real, imaginary_from_imaginary;
};

/// Numbers lie [number][real, imaginary][frame], and powers [number][frame].
template <class T>
struct FourierStage {
  const FourierTerm<T>* terms;  // [output][radix]
  Int radix, frames;
  bool gives_power;
  const T* x;
  T* y;

  template <class At>
  RAGTAG_INLINE void operator()(const At& at) const {
    using V = typename At::Value;
    V real(T{0});
    V imaginary(T{0});
    for (Int i = 0; i < radix; ++i) {
      const FourierTerm<T>& term = terms[at.row * radix + i];
      const V a = at.load(x + (2 * term.input * frames + at.column));
      const V b = at.load(x + ((2 * term.input + 1) * frames + at.column));
      real = real + math::multiply_add(V(term.real_from_real), a, V(term.real_from_imaginary) * b);
      imaginary = imaginary + math::multiply_add(V(term.imaginary_from_real), a, V(term.imaginary_from_imaginary) * b);
    }
    if (gives_power) return at.store(y + at.index, math::multiply_add(real, real, imaginary * imaginary));
    at.store(y + (2 * at.row * frames + at.column), real);
    at.store(y + ((2 * at.row + 1) * frames + at.column), imaginary);
  }
};

/// The radix of a stage that has so many transforms left to join, or 0 if no small one divides them.
inline Int fourier_radix(Int remaining) {
  for (const Int radix : {4, 2, 3, 5, 7}) {
    if (remaining % radix == 0) return radix;
  }
  return 0;
}

/// Whether `PowerSpectrum` takes this size.
inline bool has_fast_transform(Int size) {
  if (size < 4 || size % 2 != 0) return false;
  Int remaining = size / 2;
  while (fourier_radix(remaining) > 0) remaining /= fourier_radix(remaining);
  return remaining == 1;
}

inline namespace RAGTAG_CPU {

template <class T>
class PowerSpectrum {
 public:
  PowerSpectrum() = default;

  /// Frames have the window's length, and zeros pad them to `size`.
  PowerSpectrum(List<double> window, Int size) : window_length_(window.size()), size_(size) {
    const Int half = size / 2;
    window.resize(size);
    for (Int length = 1; length < half; length *= radices_.back()) {
      const Int radix = fourier_radix(half / length);
      const Int joined = length * radix;
      radices_.push_back(radix);
      for (Int i = 0; i < half * radix; ++i) {
        const Int output = i / radix;
        const Int part = i % radix;
        const Int input = (output / joined + part * (half / joined)) * length + output % length;
        const double angle = turn(part * output % joined, joined);
        add_term(input, std::cos(angle), std::sin(angle), length == 1 ? window[2 * input] : 1,
                 length == 1 ? window[2 * input + 1] : 1);
      }
    }
    // X[k] = Z[k] (1 - i w) / 2 + conj(Z[n/2 - k]) (1 + i w) / 2, with w = exp(-2 pi i k / n)
    radices_.push_back(2);
    for (Int bin = 0; bin <= half; ++bin) {
      const double angle = turn(bin, size);
      add_term(bin % half, (1 + std::sin(angle)) / 2, -std::cos(angle) / 2, 1, 1);
      add_term((half - bin) % half, (1 - std::sin(angle)) / 2, std::cos(angle) / 2, 1, -1);
    }
  }

  /// Calls `use(first, count, powers)` for a few of the frames at a time, on any thread. `powers` is [frame][bin].
  void for_each_block(const T* frames, Int count, FunctionRef<Int, Int, const Factor<T>&> use) const {
    const ProductKernels<T>& kernels = product_kernels<T>();
    const Int block = kernels.tiles.panel;
    parallel_ranges(ceil_div(count, block), 16 * count * size_, [&](Int begin, Int end) {
      Memory<T> buffers(2 * size_ * block);
      for (Int first = begin * block; first < smaller(end * block, count); first += block) {
        const MatrixView<const T> rows{.data = frames + first * window_length_, .row_stride = window_length_};
        T* const samples = buffers.write();
        kernels.pack_panel(rows.transposed(), window_length_, smaller(block, count - first), samples);
        std::fill(samples + window_length_ * block, samples + size_ * block, T{0});
        use(first, smaller(block, count - first),
            Factor<T>{.data = transform(samples, samples + size_ * block, block), .stride = block, .transposed = true});
      }
    });
  }

 private:
  static double turn(Int part, Int whole) {
    return -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole);
  }

  /// The complex factor `real + i imaginary`, on an input whose parts are first scaled.
  void add_term(Int input, double real, double imaginary, double real_scale, double imaginary_scale) {
    terms_.push_back({.input = input,
                      .real_from_real = static_cast<T>(real * real_scale),
                      .real_from_imaginary = static_cast<T>(-imaginary * imaginary_scale),
                      .imaginary_from_real = static_cast<T>(imaginary * real_scale),
                      .imaginary_from_imaginary = static_cast<T>(real * imaginary_scale)});
  }

  /// The stages go back and forth between the two buffers. Returns the one with the powers.
  const T* transform(T* x, T* y, Int frames) const {
    const FourierTerm<T>* terms = terms_.data();
    for (Int stage = 0; stage < radices_.size(); ++stage) {
      const bool is_last = stage + 1 == radices_.size();
      const Int outputs = size_ / 2 + (is_last ? 1 : 0);
      for_each(Grid<T>{outputs, frames},
               FourierStage<T>{
                   .terms = terms, .radix = radices_[stage], .frames = frames, .gives_power = is_last, .x = x, .y = y});
      terms += outputs * radices_[stage];
      std::swap(x, y);
    }
    return x;
  }

  Int window_length_ = 0, size_ = 0;
  List<Int> radices_;
  List<FourierTerm<T>> terms_;
};

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE::detail
