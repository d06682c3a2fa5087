// Log-mel features. The CPU takes a fast Fourier transform. For a gradient, on a device, or for a size with a large
// prime factor, the transform is a matrix product instead.
#pragma once

#include <array>
#include <bit>
#include <numbers>

#include "ragtag/kernels/cpu/fourier.hpp"
#include "ragtag/ops/audio/framing.hpp"
#include "ragtag/ops/products/linear.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// The mel scale, and the shape of its filters.
enum class MelScale : std::uint8_t {
  htk,     ///< triangles of height one
  slaney,  ///< linear below 1 kHz, with triangles of area one, as in librosa
};

/// The options of `rt::log_mel`.
struct LogMelOptions {
  std::int64_t sample_rate = 16000;  ///< of the samples, in Hz
  std::int64_t window = 0;           ///< samples under the Hann window; 0 for 25 ms
  std::int64_t hop = 0;              ///< samples from frame to frame; 0 for 10 ms
  std::int64_t fft_size = 0;         ///< 0 for the next power of two from the window
  double low_hz = 0;                 ///< the lower edge of the first filter
  double high_hz = 0;                ///< 0 for half the rate
  double offset = 1e-8;              ///< added before the logarithm
  MelScale scale = MelScale::htk;    ///< how the filters are spaced

  bool operator==(const LogMelOptions&) const = default;
};

namespace detail {

inline LogMelOptions checked(LogMelOptions options) {
  constexpr Int max_fft_size = 16384;  // its two bases take a gigabyte
  if (options.window == 0) options.window = options.sample_rate / 40;
  if (options.hop == 0) options.hop = options.sample_rate / 100;
  if (options.high_hz == 0) options.high_hz = static_cast<double>(options.sample_rate) / 2;
  if (options.sample_rate < 1 || options.window < 1 || options.hop < 1 || options.window > max_fft_size) {
    fail("log_mel: sample_rate (", options.sample_rate, "), window (", options.window, ") and hop (", options.hop,
         ") must be positive, and the window at most ", max_fft_size);
  }
  if (options.fft_size == 0)
    options.fft_size = static_cast<Int>(std::bit_ceil(static_cast<std::uint64_t>(options.window)));
  if (options.fft_size < options.window || options.fft_size > max_fft_size) {
    fail("log_mel: fft_size must be from the window (", options.window, ") to ", max_fft_size, ", but is ",
         options.fft_size);
  }
  if (!(options.low_hz >= 0 && options.low_hz < options.high_hz &&
        2 * options.high_hz <= static_cast<double>(options.sample_rate))) {
    fail("log_mel: the band from ", options.low_hz, " to ", options.high_hz, " Hz does not fit a sample rate of ",
         options.sample_rate);
  }
  check_not_negative("log_mel", "the offset", options.offset);
  return options;
}

inline double angle_of(Int step, Int period) {
  return 2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(period);
}

inline List<double> periodic_hann(Int length) {
  List<double> window(length);
  for (Int i = 0; i < length; ++i) window[i] = 0.5 - 0.5 * std::cos(angle_of(i, length));
  return window;
}

/// [frequency, sample]: cosines with the given phase, under the window.
template <class E>
Array<E> fourier_basis(const LogMelOptions& options, double phase) {
  const Shape shape({{"frequencies", options.fft_size / 2 + 1}, {"the window", options.window}});
  const List<double> hann = periodic_hann(options.window);
  List<double> wave(options.fft_size);
  List<double> basis(shape.size());
  for (Int i = 0; i < options.fft_size; ++i) wave[i] = std::cos(angle_of(i, options.fft_size) + phase);
  for (Int i = 0; i < options.window; ++i) {
    for (Int bin = 0; bin < shape[0].size; ++bin)
      basis[bin * options.window + i] = hann[i] * wave[bin * i % options.fft_size];
  }
  return from_values<E>(shape, basis);
}

/// [band, frequency]: triangles, evenly spaced on the mel scale.
template <class E>
Array<E> mel_filters(const LogMelOptions& options, const Axis& bands) {
  const bool is_htk = options.scale == MelScale::htk;
  const double growth = std::log(6.4) / 27;  // of Slaney's scale from 1 kHz, which is at 15
  const auto mel_of = [&](double hz) {
    return is_htk ? std::log1p(hz / 700) : hz < 1000 ? hz * 0.015 : 15 + std::log(hz / 1000) / growth;
  };
  const auto edge = [&, low = mel_of(options.low_hz), high = mel_of(options.high_hz)](Int i) {
    const double mel = low + (high - low) * static_cast<double>(i) / static_cast<double>(bands.size + 1);
    return is_htk ? 700 * std::expm1(mel) : mel < 15 ? mel / 0.015 : 1000 * std::exp((mel - 15) * growth);
  };
  const Shape shape({bands, {"frequencies", options.fft_size / 2 + 1}});
  List<double> filters;
  for (Int band = 0; band < bands.size; ++band) {
    const double left = edge(band);
    const double center = edge(band + 1);
    const double right = edge(band + 2);
    for (Int bin = 0; bin < shape[1].size; ++bin) {
      const double hz = static_cast<double>(bin * options.sample_rate) / static_cast<double>(options.fft_size);
      filters.push_back((is_htk ? 1 : 2 / (right - left)) *
                        std::max(0.0, std::min((hz - left) / (center - left), (right - hz) / (right - center))));
    }
  }
  return from_values<E>(shape, filters);
}

/// Tables cost more than a short recording's features, so the host keeps the last that each `make` gave.
template <class E, class Make>
RAGTAG_PER_MODULE auto kept_tables(const LogMelOptions& options, const Axis& bands, const Make& make) {
  using Tables = const decltype(make());
  if constexpr (HostElement<E>) {
    static std::mutex mutex;
    static struct {
      LogMelOptions options;
      Axis bands{{}, -1};
      std::shared_ptr<Tables> tables;
    } last;
    const std::lock_guard lock(mutex);
    if (last.options != options || last.bands.size != bands.size || last.bands.name != bands.name)
      last = {.options = options, .bands = bands, .tables = std::make_shared<Tables>(make())};
    return last.tables;
  } else {
    return std::make_shared<Tables>(make());
  }
}

/// The logarithms of the mel bands' powers, for frames whose samples are the last axis. Not recorded.
template <HostElement T>
Array<T> log_mel_by_fft(const Array<T>& frames, const Axis& bands, const LogMelOptions& options) {
  const auto tables = kept_tables<T>(options, bands, [&] {
    return std::pair{PowerSpectrum<T>(periodic_hann(options.window), options.fft_size), mel_filters<T>(options, bands)};
  });
  const Affine<T> filters = affine_of<T>(tables->second, {});
  Array<T> y(frames.shape.with_back(bands));
  T* const out = y.write();
  tables->first.for_each_block(
      frames.read(), frames.size() / options.window, [&](Int first, Int count, const Factor<T>& powers) {
        T* const own = out + first * bands.size;
        multiply(filters.forward(count, powers, own));
        assign(flat<T>(count * bands.size), own, formula(Log{}, cells(In<T>{own}) + options.offset));
      });
  return y;
}

template <class E>
Array<E> log_mel_by_products(const Array<E>& frames, const Axis& bands, const LogMelOptions& options) {
  const auto tables = kept_tables<E>(options, bands, [&] {
    return std::array{fourier_basis<E>(options, 0), fourier_basis<E>(options, std::numbers::pi / 2),
                      mel_filters<E>(options, bands)};
  });
  const auto& [cosines, sines, filters] = *tables;
  const Array<E> real = linear<E>("log_mel", frames, cosines, {});
  const Array<E> imaginary = linear<E>("log_mel", frames, sines, {});
  const Array<E> power = map("log_mel", formula(Square{}, Argument<0>{}) + formula(Square{}, Argument<1>{}),
                             Operands<E, 2>{Operand<E>{&real, real.shape.all(), true}, whole(imaginary)});
  return linear<E>("log_mel", power, filters, {}, formula(Log{}, Argument<0>{} + options.offset));
}

inline Axis centered_frames(const Axis& samples, const LogMelOptions& options) {
  return samples.resized([&](Int count) { return count == 0 ? 0 : 1 + (count - options.fft_size % 2) / options.hop; });
}

template <class E>
Array<E> log_mel_last(const Array<E>& samples, const Axis& time, const Axis& bands, const LogMelOptions& options) {
  const TimedOp timed("log_mel");
  const Array<E> frames = cut_frames(samples, time,
                                     {.size = options.window,
                                      .hop = options.hop,
                                      .lead = options.fft_size / 2 - (options.fft_size - options.window) / 2});
  const PrecisionScope in_full_precision{nullptr};
  if constexpr (HostElement<E>) {
    if (has_fast_transform(options.fft_size) && !gradient_edge(frames)) return log_mel_by_fft(frames, bands, options);
  }
  return log_mel_by_products(frames, bands, options);
}

template <class Mel, class Time, class X, class... Given>
using LogMelRule = Gives<ElementOf<X>, Join<Without<DimsOf<X>, Types<Time>>, Types<Time, Mel>>, Numbers<ElementOf<X>>,
                         RunsOver<Time, DimsOf<X>>, NotRagged<Mel>, typename Extents<Given...>::template Knows<Mel>>;

}  // namespace detail

/// Samples along `Time` become frames along `Time`, with the new dim `Mel` last. Frames are centred as in
/// torch.stft: n samples give 1 + n / hop of them. A run-time `Mel` takes its `Size` as a last argument.
template <class Mel, class Time, AnyTensor X, detail::Extent... Given>
typename detail::LogMelRule<Mel, Time, X, Given...>::Result log_mel(const X& samples, Over<Time>,
                                                                    LogMelOptions options = {}, const Given&... size) {
  options = detail::checked(options);
  const auto& moved = detail::moved_last<Time>(samples);
  const auto& array = detail::array_of(moved);
  const auto time = detail::axis_like<Time>("log_mel", detail::centered_frames(array.shape.back(), options));
  const auto bands = detail::Extents<Given...>(size...).template axis<Mel>();
  return detail::ResultOf<detail::LogMelRule<Mel, Time, X, Given...>>(
      detail::log_mel_last(array, time, bands, options));
}
template <class Mel, class Time, AnyTensor X, detail::Extent... Given>
typename detail::LogMelRule<Mel, Time, X, Given...>::Error log_mel(const X&, Over<Time>, LogMelOptions = {},
                                                                   const Given&...);

}  // namespace RAGTAG_NAMESPACE
