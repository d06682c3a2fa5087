// Silero's detector of speech, with the weights of silero_vad_16k.safetensors in the package silero-vad. Link the
// target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include <algorithm>
#include <filesystem>

#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::models::silero {

/// The samples, at 16 kHz, that get one probability.
inline constexpr std::int64_t frame_samples = 512;

/// A frame's one channel, or its one result.
struct Single : Dim<1> {};
/// The real parts of a spectrum, and then the imaginary ones.
struct Parts : Dim<258> {};
/// The frequencies of a spectrum.
struct Bins : Dim<129> {};
/// The channels of the outer convolutions, and of the LSTM.
struct Wide : Dim<128> {};
/// Those of the inner convolutions.
struct Narrow : Dim<64> {};

/// Convolutions turn four spectra of each frame into a vector, and an LSTM goes from frame to frame.
struct Model {
  Conv1d<Single, Parts> stft_conv{{.kernel = 256, .stride = 128, .bias = false}};
  Conv1d<Bins, Wide> conv1{{.kernel = 3, .padding = 1}};
  Conv1d<Wide, Narrow> conv2{{.kernel = 3, .stride = 2, .padding = 1}};
  Conv1d<Narrow, Narrow> conv3{{.kernel = 3, .stride = 2, .padding = 1}};
  Conv1d<Narrow, Wide> conv4{{.kernel = 3, .padding = 1}};
  Lstm<Wide, Wide> lstm_cell;
  Conv1d<Wide, Single> final_conv;
  RAGTAG_MODULE(stft_conv, conv1, conv2, conv3, conv4, lstm_cell, final_conv);

  /// What it remembers of a recording.
  struct State {
    std::vector<float> last_samples = std::vector<float>(64);  ///< each frame begins with those before it
    Lstm<Wide, Wide>::State lstm;                              ///< after the last frame
  };

  /// The probability of speech in each whole frame of a recording's next samples.
  std::vector<float> operator()(Samples samples, State& state) const {
    const std::int64_t count = std::ssize(samples) / frame_samples;
    if (count == 0) return {};
    std::vector<float> windows;
    for (auto frame = samples.begin(); samples.end() - frame >= frame_samples; frame += frame_samples) {
      const auto end = frame + frame_samples;
      windows.insert(windows.end(), state.last_samples.begin(), state.last_samples.end());
      windows.insert(windows.end(), frame, end);
      std::reverse_copy(end - 65, end - 1, std::back_inserter(windows));  // mirrored at its end
      state.last_samples.assign(end - 64, end);
    }
    const Lengths<Time> lengths{std::vector(static_cast<std::size_t>(count), std::ssize(windows) / count)};
    const auto squares = square(stft_conv(Tensor<float, Batch, Time, Single>{std::move(windows), lengths}, over<Time>));
    const auto spectra = sqrt(sum<Dim<2>>(split<Parts, Dim<2>, Bins>(squares)));
    const auto vectors = ragtag::apply(spectra, over<Time>, conv1, relu, conv2, relu, conv3, relu, conv4, relu);
    const Tensor<float, Batch, Time, Wide> frames{vectors.values(), Lengths<Time>{count}};
    const auto speech = sigmoid(final_conv(relu(lstm_cell.with_state(frames, over<Time>, state.lstm)), over<Time>));
    return {speech.values().begin(), speech.values().end()};
  }
};

/// From the file silero_vad_16k.safetensors.
inline Model load(const std::filesystem::path& file) {
  const auto with_layer_number = [](const std::string& name) {
    return name.starts_with("lstm_cell.") ? name + "_l0" : name;
  };
  return make_from(Model{}, file, {.rename_with = with_layer_number});
}

}  // namespace RAGTAG_NAMESPACE::models::silero

#include "ragtag/core/restore_macros.hpp"
