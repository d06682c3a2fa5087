// The length that a container states for itself. FFmpeg reads one that was cut short as far as it goes, and passes over
// what follows a whole one.
#pragma once

#include "ragtag/data/audio/framing.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// MP4 is a row of boxes, each with its size and its type. A second file would begin with "ftyp".
inline Int end_of_boxes(ByteSource& source, Int start) {
  for (Int position = start;;) {
    const std::string head = source.bytes(position, 16);
    if (head.size() < 8 || (position > start && head.substr(4, 4) == "ftyp")) return position;
    Int size = field_value(head.substr(0, 4), std::endian::big);
    if (size == 1) size = field_value(head.substr(8), std::endian::big);
    if (size == 0 && head.substr(4, 4) == "mdat") return source.file_size();
    const auto is_letter = [](char c) { return c >= ' ' && c <= '~'; };
    if (size < 8 || !std::ranges::all_of(head.substr(4, 4), is_letter)) return position;
    position += size;
  }
}

/// Matroska is a header and a segment, each with four bytes of type and then a size whose first bits give its own
/// length. A live recording leaves the size all ones.
inline Int end_of_segment(ByteSource& source, Int position) {
  for (int element = 0; element < 2; ++element) {
    std::string size = source.bytes(position + 4, 8);
    if (size.empty() || size[0] == 0) return source.file_size();
    const int length = std::countl_zero(static_cast<unsigned char>(size[0])) + 1;
    size.resize(static_cast<std::size_t>(length));
    size[0] = static_cast<char>(size[0] & (0xff >> length));
    const Int value = field_value(size, std::endian::big);
    if (value == (Int{1} << 7 * length) - 1) return source.file_size();
    position += 4 + length + value;
  }
  return position;
}

/// ASF is a row of objects, each with 16 bytes of type and its size. The second holds the packets.
inline Int end_of_objects(ByteSource& source, Int start) {
  const std::string header_type = source.bytes(start, 16);
  for (Int position = start;;) {
    const std::string head = source.bytes(position, 24);
    if (head.size() < 24 || (position > start && head.starts_with(header_type))) return position;
    const Int size = field_value(head.substr(16), std::endian::little);
    if (size <= 50) return source.file_size();  // a broadcast states none
    position += size;
    if (position > source.file_size()) return position;
  }
}

/// By FFmpeg's name of the format. Nothing if that is no such container, and `no_end` in a pipe.
inline std::optional<Int> end_of_container(std::string_view format, ByteSource& source, Int start) {
  const auto end_of = format.starts_with("mov")        ? &end_of_boxes
                      : format.starts_with("matroska") ? &end_of_segment
                      : format == "asf"                ? &end_of_objects
                                                       : nullptr;
  if (end_of == nullptr) return {};
  if (!source.is_file()) return no_end;
  const Int end = end_of(source, start);
  if (end > source.file_size()) source.reject(cut_short_cause);
  return end;
}

}  // namespace RAGTAG_NAMESPACE::detail
