// The commands of `netdict`, apart from its command line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace netdict {

struct Arguments {
  std::string network, data, validation, out, layer = "output";
  std::optional<std::string> config;
  std::vector<std::string> sizes, sparse, dense;
  std::int64_t epochs = 5, batch = 10, batch_frames = 0;
  std::uint64_t seed = 1;
  double learning_rate = 0.01;
  bool resume = false, bf16 = false;
  std::map<std::string, std::string> remembered;  // for a later --resume
};

/// Empty unless there is a checkpoint to resume from.
std::map<std::string, std::string> stored_notes(const Arguments& a);

void summary_command(const Arguments& a);
void dot_command(const Arguments& a);
/// False if it was interrupted.
bool train_command(const Arguments& a);
void forward_command(const Arguments& a);
void search_command(const Arguments& a);

}  // namespace netdict
