// Whether a recording fits in memory. Linux grants more than it has and then kills the program without a word, so the
// need is estimated beforehand.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "settings.hpp"

namespace speech {

inline constexpr double megabyte = 1 << 20;

/// Half of what the machine, the container and `ulimit -v` allow. The rest is for the model, the cache and others.
inline std::int64_t default_memory_megabytes() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (double quota = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> quota) bytes = std::min(bytes, quota);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  return static_cast<std::int64_t>(bytes / 2 / megabyte);
}

enum class Task : std::uint8_t { recognizing, aligning, training };

/// The factors count the floats that each model holds for a step, and are rounded up from measured peaks.
inline double bytes_needed(Task task, std::int64_t sample_count, std::int64_t label_count, const Settings& settings) {
  const auto samples = static_cast<double>(sample_count);
  if (settings.is_whisper()) return 4 * 4 * samples;  // it takes one window at a time
  const double steps = samples / settings.hop() / settings.stride();
  const double nodes = steps * static_cast<double>(label_count + 1);
  const auto classes = static_cast<double>(settings.vocabulary.size() + 1);
  const double width = settings.pretrained() ? 1024 : settings.hidden;
  const double kept_layers = task == Task::training ? settings.layers + 1 : 1;
  const double in_layer = settings.model == "conformer" ? 100 : 40;
  double floats = (settings.pretrained() ? 80 : 4) * samples + steps * (kept_layers * in_layer * width + 4 * classes);
  if (task == Task::recognizing) return 4 * floats;

  floats += 8 * nodes;  // CTC's lattice
  if (settings.model == "transducer") {
    const bool is_pruned = task == Task::training && settings.prune > 0;
    floats += (is_pruned ? settings.prune * steps : nodes) * (4 * width + 3 * classes) + 12 * nodes;
  }
  return 4 * floats;
}

/// The message for a recording that does not fit, or else an empty one.
inline std::string lack_of_memory(Task task, const rt::Utterance& utterance, std::int64_t samples, std::int64_t labels,
                                  const Settings& settings, std::int64_t megabytes) {
  const auto needed = static_cast<std::int64_t>(bytes_needed(task, samples, labels, settings) / megabyte);
  if (needed <= megabytes) return {};
  return utterance.origin + utterance.name + " is too long for memory, and is skipped: its " +
         std::to_string(samples / settings.sample_rate) + " s need about " + std::to_string(needed) +
         " MB, and --memory is " + std::to_string(megabytes) + "; cut it into segments";
}

}  // namespace speech
