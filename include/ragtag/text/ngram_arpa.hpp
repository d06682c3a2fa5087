// Reads the ARPA format of back-off n-gram models, gzipped or not, in constant memory beside the model:
//
//   \data\                         anything may come before this line
//   ngram 1=3                      the number of n-grams of each order
//   \1-grams:
//   -0.52  word  -0.30             log10 of the probability, the words, and perhaps log10 of the back-off weight
//   \end\                          after the last order
#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "ragtag/core/parse_number.hpp"
#include "ragtag/io/file.hpp"
#include "ragtag/text/ngram_table.hpp"

namespace RAGTAG_NAMESPACE::detail {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

/// zlib passes a file that is not gzipped through as it is.
class GzipLines {
 public:
  explicit GzipLines(std::string path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
    if (!file_) fail_on_file("read", path_);
    gzbuffer(file_.get(), block_bytes);
  }

  /// Without its LF, CR or both, and valid until the next call. Empty at the end of the file.
  std::optional<std::string_view> next() {
    const auto line_end = [&] { return std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }); };
    auto end = line_end();
    for (bool has_more = true; has_more && rest_.end() - end < 2; end = line_end()) has_more = refill();
    if (rest_.empty()) return {};
    const std::string_view line(rest_.begin(), end);
    rest_.remove_prefix(line.size());
    if (rest_.starts_with('\r')) rest_.remove_prefix(1);
    if (rest_.starts_with('\n')) rest_.remove_prefix(1);
    ++number_;
    return line;
  }

  Int number() const { return number_; }

  [[noreturn]] void reject_line(Int line, const auto&... cause) const {
    fail<FileError>(path_, ":", line, ": ", cause...);
  }
  [[noreturn]] void reject(const auto&... cause) const { reject_line(number_, cause...); }

 private:
  static constexpr unsigned block_bytes = 1U << 18U;

  /// Returns false at the end of the file.
  bool refill() {
    if (rest_.size() > block_bytes) reject_line(number_ + 1, "this line is too long for an ARPA file");
    const std::size_t kept = rest_.size();
    if (kept > 0) std::memmove(buffer_.data(), rest_.data(), kept);
    const int count = gzread(file_.get(), buffer_.data() + kept, block_bytes);
    int code = Z_OK;
    const char* message = gzerror(file_.get(), &code);  // it starts with the path
    if (code != Z_OK) fail<FileError>("cannot read ", message);
    rest_ = {buffer_.data(), kept + static_cast<std::size_t>(count)};
    return count > 0;
  }

  std::string path_;
  GzipFile file_;
  std::string buffer_ = std::string(2 * std::size_t{block_bytes}, '\0');
  std::string_view rest_;
  Int number_ = 0;
};

class ArpaReader {
 public:
  explicit ArpaReader(const std::string& path) : path_(path), lines_(path) {}

  NgramTables read() && try {
    skip_preamble();
    read_counts();
    read_unigrams();
    for (std::size_t order = 2; order <= tables_.counts.size(); ++order) read_longer(order);
    expect("\\end\\");
    while (lines_.next()) {  // so that gzip's checksum is checked
    }
    return std::move(tables_);
  } catch (const std::bad_alloc&) {
    fail<FileError>(path_, " has more n-grams than fit in memory");
  }

 private:
  static bool is_blank(char c) { return c == ' ' || c == '\t'; }

  /// Splits the next line that is not blank into `fields_`.
  void next_line() {
    for (fields_.clear(); fields_.empty();) {
      const std::optional<std::string_view> line = lines_.next();
      if (!line) fail<FileError>(path_, " is cut short: it ends before its \\end\\");
      for (const char *next = line->data(), *const end = next + line->size(); next != end;) {
        const char* const field_end = std::find_if(next, end, [](char c) { return is_blank(c); });
        if (field_end != next) fields_.emplace_back(next, field_end);
        next = field_end != end ? field_end + 1 : end;
      }
    }
  }

  void skip_preamble() {
    while (std::optional<std::string_view> line = lines_.next()) {
      if (line->starts_with("mmap lm "))
        fail<FileError>(path_, " is in KenLM's binary format; give the ARPA file that it was built from");
      if (line->starts_with("\xff\xfe") || line->starts_with("\xfe\xff"))
        fail<FileError>(path_, " is UTF-16; save it as UTF-8");
      while (!line->empty() && is_blank(line->back())) line->remove_suffix(1);
      if (line->ends_with("\\data\\")) return;
    }
    fail<FileError>(path_, " is not an ARPA file: it has no line \\data\\");
  }

  template <class T>
  static std::optional<T> number_in(std::string_view field) {
    T value{};
    const auto [end, error] = parse_number(field.data(), field.data() + field.size(), value);
    return error == std::errc{} && end == field.data() + field.size() ? std::optional(value) : std::nullopt;
  }

  void read_counts() {
    const os::FileStatus file = os::status_of(path_);
    Int total = 0;
    for (next_line(); fields_[0] == "ngram" || tables_.counts.empty(); next_line()) {
      std::string line;  // IRSTLM puts spaces after the '='
      for (const std::string_view field : fields_) line += field;
      const std::string start = text("ngram", tables_.counts.size() + 1, "=");
      const auto count = line.starts_with(start) ? number_in<std::int32_t>(line.substr(start.size())) : std::nullopt;
      if (!(count >= 0)) lines_.reject("expected 'ngram ", tables_.counts.size() + 1, "=' and a count below 2^31");
      if (tables_.counts.size() == max_ngram_order)
        lines_.reject("orders above ", max_ngram_order, " are not supported");
      tables_.counts.push_back(*count);
      total += *count;
      // The tables are made before they are filled. Even gzipped, an n-gram takes several bytes.
      if (file.is_regular && total > 8 * file.size)
        lines_.reject("a file of ", file.size, " bytes cannot hold so many n-grams; is it cut short?");
    }
  }

  void expect(const std::string& heading) const {
    if (fields_.size() != 1 || fields_[0] != heading)
      lines_.reject("expected ", heading, "; do the counts at the top fit the file?");
  }

  /// Reads the next line as an n-gram, whose words are then the fields from the second on.
  NgramWeights next_ngram(std::size_t order) {
    constexpr double log_zero = -99;  // as SRILM writes it
    next_line();
    if (fields_[0].starts_with('\\'))
      lines_.reject("there are fewer ", order, "-grams than the ", tables_.counts[order - 1], " that the top says");
    const bool has_backoff = fields_.size() == order + 2;
    const std::optional<double> probability = number_in<double>(fields_[0]);
    const std::optional<double> backoff = has_backoff ? number_in<double>(fields_.back()) : 0;
    if ((fields_.size() != order + 1 && !has_backoff) || !probability || !backoff)
      lines_.reject("expected a log probability, ", order, order == 1 ? " word" : " words",
                    " and perhaps a back-off weight");
    if (!(*probability <= 0)) lines_.reject("the log probability must be at most 0, but is ", *probability);
    if (!(*backoff <= -log_zero)) lines_.reject("the back-off weight cannot be ", *backoff);
    return {.probability = static_cast<float>(std::max(*probability, log_zero)),
            .backoff = static_cast<float>(std::max(*backoff, log_zero))};
  }

  bool add_word(std::string_view word, NgramWeights weights) {
    if (!tables_.word_numbers.insert(key_of_word(word), static_cast<int>(tables_.words.size()))) return false;
    tables_.words.emplace_back(word);
    tables_.unigrams.push_back(weights);
    return true;
  }

  static std::string_view usual_name(std::string_view word) { return word == "<UNK>" ? "<unk>" : word; }

  void read_unigrams() {
    expect("\\1-grams:");
    tables_.word_numbers = ProbingTable<int>(tables_.counts[0] + 1);
    for (Int i = 0; i < tables_.counts[0]; ++i) {
      const NgramWeights weights = next_ngram(1);
      if (!add_word(usual_name(fields_[1]), weights)) lines_.reject("'", fields_[1], "' is there twice");
    }
    add_word("<unk>", {.probability = -100});  // KenLM's, for a model that has none
    for (const char* mark : {"<s>", "</s>"}) {
      if (tables_.word_numbers.find(key_of_word(mark)) == nullptr) fail<FileError>(path_, " has no 1-gram ", mark);
    }
    next_line();
  }

  std::uint64_t key_of_line(std::size_t order) const {
    std::array<std::uint64_t, max_ngram_order> word_keys{};
    for (std::size_t i = 0; i < order; ++i) {
      word_keys[i] = key_of_word(usual_name(fields_[i + 1]));
      tables_.word_numbers.prefetch(word_keys[i]);
    }
    std::uint64_t key = 0;
    for (std::size_t i = order; i > 0; --i) {
      const int* word = tables_.word_numbers.find(word_keys[i - 1]);
      if (word == nullptr) lines_.reject("'", fields_[i], "' is not among the 1-grams");
      key = key_with_earlier(key, *word);
    }
    return key;
  }

  /// An entry's place is far out of cache, so it is fetched while the next lines are parsed.
  void read_longer(std::size_t order) {
    struct Parsed {
      std::uint64_t key;
      NgramWeights weights;
      Int line;
    };
    constexpr std::size_t lines_ahead = 32;
    expect(text("\\", order, "-grams:"));
    const Int count = tables_.counts[order - 1];
    ProbingTable<NgramWeights>& table = tables_.longer.emplace_back(count);
    std::vector<Parsed> waiting;
    for (Int i = 1; i <= count; ++i) {
      const NgramWeights weights = next_ngram(order);
      waiting.push_back({.key = key_of_line(order), .weights = weights, .line = lines_.number()});
      table.prefetch(waiting.back().key);
      if (waiting.size() < lines_ahead && i < count) continue;
      for (const Parsed& parsed : waiting) {
        if (!table.insert(parsed.key, parsed.weights)) lines_.reject_line(parsed.line, "this n-gram is there twice");
      }
      waiting.clear();
    }
    next_line();
  }

  std::string path_;
  GzipLines lines_;
  std::vector<std::string_view> fields_;
  NgramTables tables_;
};

}  // namespace RAGTAG_NAMESPACE::detail
