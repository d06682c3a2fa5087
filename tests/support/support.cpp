#include "support.hpp"

#include <fstream>
#include <ragtag/io/filesystem.hpp>

void check_close(const Values& actual, const Values& expected, double allowed) {
  REQUIRE(actual.size() == expected.size());
  std::size_t position = 0;
  const auto close = [&](double a, double b) {
    return std::isfinite(b) ? std::abs(a - b) <= allowed * std::max(1.0, std::abs(b))
                            : a == b || (std::isnan(a) && std::isnan(b));
  };
  while (position < actual.size() && close(actual[position], expected[position])) ++position;
  CHECK_MESSAGE(position == actual.size(), "got ", actual[position], " for ", expected[position], ", off by ",
                actual[position] - expected[position]);
}

void check_message(const std::string& message, const std::string& part) {
  CHECK_MESSAGE(contains(message, part), "expected '", part, "' in: ", message);
}

Transcripts all_sequences(int classes, int length) {
  if (length == 0) return {{}};
  Transcripts longer;
  for (const auto& shorter : all_sequences(classes, length - 1)) {
    for (int label = 0; label < classes; ++label) longer.emplace_back(shorter).push_back(label);
  }
  return longer;
}

std::vector<int> collapsed(const std::vector<int>& path, int blank) {
  std::vector<int> labels;
  std::ranges::unique_copy(path, std::back_inserter(labels));
  std::erase(labels, blank);
  return labels;
}

std::filesystem::path fixture_file(const std::string& name) {
  return RAGTAG_FIXTURES / rt::detail::filesystem_path(name);
}

Values fixture_values(const std::string& name, const std::string& key) {
  const rt::detail::MappedFile mapped(fixture_file(name));
  const rt::detail::Safetensors file(mapped.bytes(), name);
  const auto tensor = std::ranges::find(file.tensors, key, &rt::detail::FileTensor::name);
  REQUIRE_MESSAGE(tensor != file.tensors.end(), "no fixture is called ", key);
  Values values(static_cast<std::size_t>((tensor->end - tensor->begin) / rt::detail::dtype_size(tensor->dtype)));
  rt::detail::decode(tensor->dtype, file.data.data() + tensor->begin, std::ssize(values), values.data());
  return values;
}

ScratchFolder::ScratchFolder() {
  static std::atomic<int> count{0};
  do {
    path_ = std::filesystem::temp_directory_path() /
            rt::detail::filesystem_path(
                rt::detail::text("ragtag-\u00e9\u8a9e-", rt::detail::os::process_id(), "-", count++));
  } while (!std::filesystem::create_directory(path_));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string ScratchFolder::read(const std::string& name) const {
  std::string bytes(std::filesystem::file_size(path_ / name), '\0');
  std::ifstream(path_ / name, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}
