// Text files and transcripts, in any script.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace speech {

/// A file's lines as UTF-8. It may be UTF-8 or UTF-16, with any line ends.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// Splits at spaces, no-break and ideographic ones too.
std::vector<std::string> split_words(std::string_view text);

/// The code points of the words, with one space between words.
std::vector<std::string> split_characters(std::string_view text);

/// Unicode's composed form, so that an accent is the same however it was typed.
std::string composed(const std::string& text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Without the spaces at either end.
std::string_view trim(std::string_view text);

}  // namespace speech
