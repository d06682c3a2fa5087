// The commands of `netdict`, apart from its command line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace netdict {

using Notes = std::map<std::string, std::string>;

/// How the learning rate changes. Rates are as RETURNN's configs have them, and not factors.
struct RateArguments {
  std::string schedule = "linear", first_rates, change = "relative";
  double threshold = -0.01, decay = 0.5, growth = 1, least_rate = 0;
  std::optional<double> growth_threshold;
  std::int64_t mean_of = 1, interval = 1, hold = 0;
  bool per_rate = false;
};

struct TrainArguments {
  std::string validation, optimizer = "adam", monitor, max_length;
  std::int64_t epochs = 5, partition = 1, accumulate = 1, chunk = 0, chunk_step = 0, least_chunk = 0;
  double learning_rate = 0.01, momentum = 0, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, clip_norm = 0, clip_value = 0;
  RateArguments rate;
  bool resume = false;
  Notes remembered;  // for a later --resume
};

struct Arguments {
  std::string network, data, out, layer = "output", device = "cpu";
  std::optional<std::string> config;
  std::vector<std::string> sizes, sparse, dense;
  std::int64_t batch = 10, batch_frames = 0;
  std::uint64_t seed = 1;
  bool bf16 = false;
  TrainArguments train;
};

/// The options that the command line need not give: those of the checkpoint to resume from, or else those in the
/// network's folder.
Notes stored_options(const Arguments& a);

void summary_command(const Arguments& a);
void dot_command(const Arguments& a);
void parameters_command(const Arguments& a);
void cpp_command(const Arguments& a);

/// Those that run the network.
struct Commands {
  bool (*train)(const Arguments&);  // false if it was interrupted
  void (*forward)(const Arguments&);
  void (*search)(const Arguments&);
};
Commands commands_on_cpu();
/// Only in a build with RAGTAG_DEVICE.
Commands commands_on_device();

}  // namespace netdict
