// The C++ side of contest.py's protocol: `PROGRAM CONTESTANT WORKLOAD FOLDER THREADS [NAME=VALUE...]`.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <span>
#include <sstream>
#include <vector>

struct Job {
  std::string contestant;
  std::string workload;
  std::filesystem::path folder;
  int threads = 1;
  std::map<std::string, std::string> settings{};
  std::function<void(int)> set_threads = [](int) {};

  std::int64_t number(const std::string& name) const { return std::stoll(settings.at(name)); }

  std::vector<std::int64_t> numbers(const std::string& name) const {
    std::vector<std::int64_t> all;
    std::istringstream list(settings.at(name));
    for (std::string one; std::getline(list, one, ',');) all.push_back(std::stoll(one));
    return all;
  }

  std::vector<float> read(const std::string& name) const {
    std::vector<float> values(std::filesystem::file_size(folder / name) / sizeof(float));
    std::ifstream(folder / name, std::ios::binary).read(reinterpret_cast<char*>(values.data()), 4 * std::ssize(values));
    return values;
  }

  /// The parts, one after the other.
  void write(const std::string& name, std::initializer_list<std::span<const float>> parts) const {
    std::ofstream file(folder / name, std::ios::binary);
    for (const auto part : parts) file.write(reinterpret_cast<const char*>(part.data()), 4 * std::ssize(part));
  }

  void write_output(std::span<const float> values) const { write(contestant + ".output", {values}); }
  void write_gradient(std::span<const float> values) const { write(contestant + ".gradient", {values}); }
};

/// Runs `work` for a fifth of a second, and returns its median seconds.
inline double time_one_turn(const std::function<void()>& work) {
  std::vector<double> times;
  int repeats = 1;  // enough to hide the clock's own time
  for (double total = 0; total < 0.2;) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    total += seconds;
    if (seconds < 1e-3) repeats *= 2;
    else times.push_back(seconds / repeats);
  }
  std::ranges::sort(times);
  return times.at(times.size() / 2);
}

/// An empty line of input asks for a turn, and a number for so many threads.
inline void take_turns(const Job& job, const std::function<void()>& work) {
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty()) {
      std::cout << time_one_turn(work) << '\n' << std::flush;
      continue;
    }
    job.set_threads(std::stoi(line));
    work();
    std::cout << "ready\n" << std::flush;
  }
}

inline int serve(int argc, char** argv, void (*run)(Job)) try {
  if (argc < 5) throw std::runtime_error("this program is started by run.py");
  Job job{.contestant = argv[1], .workload = argv[2], .folder = argv[3], .threads = std::stoi(argv[4])};
  for (const std::string setting : std::span(argv + 5, argv + argc)) {
    const std::size_t equals = setting.find('=');
    job.settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  run(std::move(job));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
