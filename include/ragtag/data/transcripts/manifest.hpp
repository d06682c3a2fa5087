// A manifest lists recordings: a table with a column of audio paths and one of transcripts. The top of the table
// settles the separator and the columns, and then all rows are read alike.
#pragma once

#include <span>

#include "ragtag/data/transcripts/header.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

class ManifestReader {
 public:
  /// The paths in it are relative to `folder`.
  ManifestReader(std::filesystem::path path, std::filesystem::path folder)
      : path_(std::move(path)), folder_(std::move(folder)) {
    const std::vector<std::string> lines = read_lines(path_);
    const char separator = find_separator(lines);
    const auto starts_a_row = [&](const TableRow& row) { return audio_column(row).has_value(); };
    for (std::size_t next = 0; next < lines.size();) {
      TableRow row = take_row(lines, next, separator, starts_a_row);
      const bool is_comment = row.fields[0].starts_with('#') && !file_column(row) && !is_header(row);
      if (row.filled() > 0 && !is_comment) rows_.push_back(std::move(row));
    }
  }

  std::vector<Utterance> utterances(const OnBadEntry& on_bad_entry) const {
    const auto [header, rows] = split_at_header();
    if (rows.empty())
      fail<FileError>(path_.string(),
                      " lists no recordings: each line should be an audio path, a tab and the transcript");
    const Columns columns = header != nullptr ? columns_under(*header, rows[0]) : two_columns(rows);
    std::vector<Utterance> found;
    for (const TableRow& row : rows) {
      // Appending one manifest to another leaves its header among the rows.
      if (header != nullptr ? row.fields == header->fields : is_header(row)) continue;
      read_entry(on_bad_entry, [&] { found.push_back(utterance(row, columns)); });
    }
    return found;
  }

 private:
  using Rows = std::span<const TableRow>;

  struct Columns {
    const TableRow* header = nullptr;
    std::size_t path = 0;
    std::size_t text = 1;
    std::vector<std::size_t> starts{};
    std::optional<std::size_t> end{};
  };

  std::string origin(const TableRow& row) const { return text(path_.string(), ":", row.line, ": "); }

  std::optional<std::size_t> file_column(const TableRow& row) const {
    for (std::size_t i = 0; i < row.fields.size(); ++i) {
      // "text" is a usual heading, and a Kaldi folder has a file of that name.
      if (row.fields[i] != "text" && is_present(locate(folder_, row.fields[i]))) return i;
    }
    return {};
  }

  /// The field that is called as recordings are, or else names a file.
  std::optional<std::size_t> audio_column(const TableRow& row) const {
    const auto named = std::ranges::find_if(row.fields, has_audio_extension);
    return named != row.fields.end() ? static_cast<std::size_t>(named - row.fields.begin()) : file_column(row);
  }

  /// The one that makes a header, or sets an existing file apart, on the first line where any does; failing that, the
  /// likeliest.
  char find_separator(std::span<const std::string> lines) const {
    constexpr std::string_view candidates = "\t;,|";
    constexpr std::size_t top_lines = 100;
    for (const std::string& line : lines.first(std::min(lines.size(), top_lines))) {
      for (const char separator : candidates) {
        const TableRow row = split_row(line, separator);
        if (row.fields.size() > 1 && ((is_header(row) && !line.starts_with('#')) || file_column(row))) return separator;
      }
    }
    for (const char separator : candidates) {
      const auto has_it = [&](const std::string& line) { return line.find(separator) != std::string::npos; };
      if (std::ranges::any_of(lines, has_it)) return separator;
    }
    return '\t';
  }

  /// The header, if there is one, and the rows of recordings. Titles may come first. A row of several fields above
  /// the recordings is a header too, though its headings are not known.
  std::pair<const TableRow*, Rows> split_at_header() const {
    const auto first =
        std::ranges::find_if(rows_, [&](const TableRow& row) { return is_header(row) || audio_column(row); });
    if (first != rows_.end() && is_header(*first)) return {&*first, {first + 1, rows_.end()}};
    const auto unknown = std::find_if(rows_.begin(), first, [](const TableRow& row) {
      return row.filled() > 1 || (row.width() > 1 && !columns_headed(row, path_headings).empty());
    });
    if (unknown != first) return {&*unknown, {unknown + 1, rows_.end()}};
    return {nullptr, {first, rows_.end()}};
  }

  /// Under a heading that is not known, the paths are in the one column where the first row has a recording.
  Columns columns_under(const TableRow& header, const TableRow& first) const {
    const std::optional<std::size_t> audio = audio_column(first);
    const bool is_unnamed = columns_headed(header, path_headings).empty() && audio && *audio < header.width() &&
                            std::ranges::count_if(first.fields, has_audio_extension) <= 1;
    Columns columns{.header = &header,
                    .path = is_unnamed ? *audio : column_headed(header, path_headings, origin(header)),
                    .text = column_headed(header, text_headings, origin(header)),
                    .starts = columns_headed(header, start_headings)};
    if (!columns_headed(header, end_headings).empty())
      columns.end = column_headed(header, end_headings, origin(header));
    return columns;
  }

  /// Without a header, the transcripts are in the first other column that holds anything.
  Columns two_columns(Rows rows) const {
    const std::size_t path = *audio_column(rows[0]);
    for (const TableRow& row : rows) {
      for (std::size_t i = 0; i < row.fields.size(); ++i) {
        if (i != path && !row.fields[i].empty()) return {.path = path, .text = i};
      }
    }
    return {.path = path, .text = path + 1};
  }

  void check_pair(const TableRow& row, const Columns& columns) const {
    if (row.fields.size() < 2 || row.fields.size() <= columns.path)
      fail<FileError>(origin(row), "expected an audio path, a tab and the transcript, but found '", row.fields[0], "'");
    Int used = 2;
    for (std::size_t i = 0; i < row.fields.size(); ++i)
      used += i != columns.path && i != columns.text && !row.fields[i].empty() ? 1 : 0;
    if (used > 2) {
      fail<FileError>(origin(row), "expected an audio path and a transcript, but found ", used,
                      " columns; add a header that names 'path' and 'text', or put the transcript in double quotes");
    }
  }

  /// A row with other fields than the header's would shift them.
  void check_width(const TableRow& row, const Columns& columns) const {
    const std::size_t width = columns.header->width();
    const bool may_trail = columns.text + 1 == width || row.fields.size() <= columns.header->fields.size();
    if (row.fields.size() >= width && row.width() <= width && may_trail) return;
    fail<FileError>(origin(row), "the header has ", width, " columns, but this line has ", row.fields.size(),
                    row.fields.size() > width ? "; put the transcript in double quotes" : "");
  }

  /// An empty end, or Kaldi's -1, stands for the end of the file.
  TimeSpan part_of(const TableRow& row, const Columns& columns) const {
    for (const std::size_t start : columns.starts) {
      if (row.fields[start].find_first_of("123456789") == std::string::npos) continue;
      fail<FileError>(origin(row), "'", columns.header->fields[start], "' is ", row.fields[start],
                      ", but a manifest's recordings start at 0; give such parts as a Kaldi folder with segments");
    }
    const std::string field = columns.end ? row.fields[*columns.end] : "";
    const std::optional<double> end = seconds_in(field);
    if (field.empty() || end == -1) return {};
    if (!(end > 0)) {
      fail<FileError>(origin(row), "'", columns.header->fields[*columns.end], "' must be a time in seconds, but is ",
                      field);
    }
    return {.end = *end};
  }

  Utterance utterance(const TableRow& row, const Columns& columns) const {
    if (columns.header != nullptr) check_width(row, columns);
    else check_pair(row, columns);
    const std::string& name = row.fields[columns.path];
    if (name.empty()) fail<FileError>(origin(row), "the audio path is empty");
    const std::string_view transcript =
        columns.text < row.fields.size() ? std::string_view(row.fields[columns.text]) : "";
    Utterance found = whole_file(name, locate(folder_, name), transcript, origin(row));
    found.part = part_of(row, columns);
    return found;
  }

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::vector<TableRow> rows_;
};

}  // namespace detail

/// Reads a table of audio paths and transcripts, in its order. Paths are relative to the manifest. A header picks the
/// columns; without one there must be two. It may be saved by a spreadsheet: with commas or semicolons for tabs, quoted
/// fields, titles and blank lines. Throws `FileError` with the line and the cause if it is not clear, or lists nothing.
/// No audio is read.
inline std::vector<Utterance> read_manifest(const std::filesystem::path& path, const OnBadEntry& on_bad_entry = {}) {
  return detail::ManifestReader(path, path.parent_path()).utterances(on_bad_entry);
}

}  // namespace RAGTAG_NAMESPACE
