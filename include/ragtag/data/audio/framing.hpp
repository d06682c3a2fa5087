// Where a recording's bytes begin and end. FFmpeg plays what it can of a damaged file and tells only its log, so the
// outer structure of the containers is checked here.
#pragma once

extern "C" {
#include <libavutil/crc.h>
}

#include <bit>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>

#include "ragtag/data/audio/byte_source.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr const char* cut_short_cause = "it is shorter than its header says";
/// Beyond any file, with room to add to it.
inline constexpr Int no_end = std::numeric_limits<Int>::max() / 4;

/// An unsigned field of up to 8 bytes, but at most `no_end`.
inline Int field_value(std::string_view bytes, std::endian order) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    value = (value << 8U) | static_cast<unsigned char>(bytes[order == std::endian::big ? i : bytes.size() - 1 - i]);
  return static_cast<Int>(std::min<std::uint64_t>(value, no_end));
}

/// The length of the ID3 or APE tag at `position`, or 0.
inline Int tag_length(ByteSource& source, Int position) {
  const std::string head = source.bytes(position, 32);
  if (head.size() < 10) return 0;
  if (head.starts_with("TAG")) return 128;
  if (head.starts_with("APETAGEX") && head.size() == 32)
    return 32 + field_value(head.substr(12, 4), std::endian::little);
  if (!head.starts_with("ID3")) return 0;
  Int length = 0;
  for (const char byte : head.substr(6, 4)) length = 128 * length + (byte & 0x7f);
  const bool has_footer = (head[5] & 0x10) != 0;
  return length + (has_footer ? 20 : 10);
}

/// Skips tags, and the zeros that pad them.
inline Int after_tags(ByteSource& source, Int position) {
  while (true) {
    const std::string head = source.bytes(position, 512);
    if (head.find("ftyp") == 4) return position;  // the zeros before it are part of an MP4 box's size
    const auto zeros = static_cast<Int>(std::min(head.find_first_not_of('\0'), head.size()));
    const Int length = zeros > 0 ? zeros : tag_length(source, position);
    if (length == 0) return position;
    position += length;
  }
}

/// A family of formats whose files are a row of chunks, each with a name and a size.
struct ChunkLayout {
  std::string_view signature;
  std::string_view sound_name = "data";
  Int first_chunk = 12;
  std::size_t name_bytes = 4;
  std::size_t size_bytes = 4;
  std::endian order = std::endian::little;
  Int alignment = 2;
  bool size_counts_heading = false;
};

inline constexpr ChunkLayout chunk_layouts[] = {
    {.signature = "RIFF"},
    {.signature = "RF64"},
    {.signature = "BW64"},
    {.signature = "RIFX", .order = std::endian::big},
    {.signature = "FORM", .sound_name = "SSND", .order = std::endian::big},
    {.signature = "caff", .first_chunk = 8, .size_bytes = 8, .order = std::endian::big, .alignment = 1},
    {.signature = "riff",  // Wave64
     .first_chunk = 40,
     .name_bytes = 16,
     .size_bytes = 8,
     .alignment = 8,
     .size_counts_heading = true}};

/// The chunk that holds the samples of a WAV, Wave64, AIFF or CAF file.
class SoundChunk {
 public:
  /// Nothing, if the file at `start` has another format.
  static std::optional<SoundChunk> find(ByteSource& source, Int start) {
    const std::string signature = source.bytes(start, 4);
    const auto* layout = std::ranges::find(chunk_layouts, signature, &ChunkLayout::signature);
    if (layout == std::end(chunk_layouts)) return {};
    SoundChunk sound(source, *layout, start);
    Int position = start + layout->first_chunk;
    while (const std::optional<Chunk> chunk = sound.chunk_at(position)) {
      if (chunk->name == layout->sound_name) {
        sound.take(*chunk);
        return sound;
      }
      position = sound.aligned(chunk->body + chunk->size);
    }
    return {};
  }

  /// The position up to which there are samples, for a reader that has come to `position`. A recorder that is stopped
  /// leaves a size of 0, or one that it wrote on the way; its samples then go on to the end of the file.
  Int readable_end(Int position) {
    if (position >= end_ && samples_follow()) end_ = no_end;
    return end_;
  }

  bool is_big_endian() const { return layout_.order == std::endian::big; }

  void check_whole() {
    if (end_ != no_end && !source_->has_byte(end_ - 1)) source_->reject(cut_short_cause);
  }

  /// The position after the chunks that follow the samples.
  Int end_of_file() {
    if (end_ == no_end) return no_end;
    Int position = metadata_at(end_) || is_signature(end_) ? end_ : aligned(end_);  // some writers do not pad
    while (const std::optional<Chunk> chunk = metadata_at(position)) position = aligned(chunk->body + chunk->size);
    return position;
  }

 private:
  struct Chunk {
    std::string name;
    Int body;
    Int size;
  };

  SoundChunk(ByteSource& source, const ChunkLayout& layout, Int start)
      : source_(&source), layout_(layout), start_(start) {}

  Int aligned(Int position) const {
    const Int excess = (position - start_) % layout_.alignment;
    return excess == 0 ? position : position + layout_.alignment - excess;
  }

  std::optional<Chunk> chunk_at(Int position) {
    const auto heading_bytes = static_cast<Int>(layout_.name_bytes + layout_.size_bytes);
    const std::string heading = source_->bytes(position, heading_bytes);
    if (std::ssize(heading) < heading_bytes) return {};
    const Int size = field_value(heading.substr(layout_.name_bytes), layout_.order);
    return Chunk{.name = heading.substr(0, 4),
                 .body = position + heading_bytes,
                 .size = layout_.size_counts_heading ? std::max<Int>(size - heading_bytes, 0) : size};
  }

  void take(const Chunk& chunk) {
    const bool has_long_sizes = layout_.signature.ends_with("64");
    const Int size = has_long_sizes ? field_value(source_->bytes(start_ + 28, 8), layout_.order) : chunk.size;
    // A program that writes to a pipe cannot know the size, and gives one of about 2 or 4 GB, or the largest.
    const auto is_near = [&](Int stand_in) { return std::abs(size - stand_in) <= 1 << 16; };
    const bool is_unknown = size > no_end / 2 || is_near(0x7f000000) || is_near(0x80000000) || is_near(0xffffffff);
    is_empty_ = size == 0;
    end_ = is_unknown ? no_end : chunk.body + size;
  }

  bool is_signature(Int position) {
    return std::ranges::count(chunk_layouts, source_->bytes(position, 4), &ChunkLayout::signature) > 0;
  }

  /// Samples are not taken for a chunk: if they look like letters, the size after them is beyond all metadata's.
  std::optional<Chunk> metadata_at(Int position) {
    const std::optional<Chunk> chunk = chunk_at(position);
    const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
    if (!chunk || chunk->size >= 1 << 28 || !std::ranges::all_of(chunk->name, is_printable)) return {};
    return is_signature(position) || tag_length(*source_, position) > 0 ? std::nullopt : chunk;
  }

  bool samples_follow() {
    constexpr Int most_stray_bytes = 1024;
    const auto starts_other = [&](Int at) {
      return metadata_at(at) || is_signature(at) || tag_length(*source_, at) > 0;
    };
    return !starts_other(end_) && !starts_other(aligned(end_)) &&
           source_->has_byte(end_ + (is_empty_ ? 0 : most_stray_bytes));
  }

  ByteSource* source_;
  ChunkLayout layout_;
  Int start_;
  Int end_ = 0;
  bool is_empty_ = false;
};

/// The pages of one link of an Ogg file (RFC 3533), each checked before it is read.
class OggPages {
 public:
  OggPages(ByteSource& source, Int start) : source_(&source), end_(start) {}

  /// The position up to which pages are sound, for a reader that has come to `position`.
  Int readable_end(Int position) {
    while (position >= end_ && !has_ended_) take_page();
    return end_;
  }

  Int end_of_file() const { return end_; }
  /// The last page's granule position, which for Vorbis counts samples; `no_end` until that page is reached.
  Int last_granule() const { return last_granule_; }

 private:
  static constexpr Int heading_bytes = 27;

  void take_page() {
    // RFC 7845 asks a reader of Opus to bear with a last page that is not marked as such.
    has_ended_ = is_opus_ && !source_->has_byte(end_);
    if (has_ended_) return;
    const std::string page = checked_page();
    const Int stream = field_value(page.substr(14, 4), std::endian::little);
    const Int number = field_value(page.substr(18, 4), std::endian::little);
    const bool is_first = (page[5] & 2) != 0;
    const bool is_last = (page[5] & 4) != 0;
    if (is_first && page.find("OpusHead") != std::string::npos) is_opus_ = true;
    const auto expected = next_numbers_.find(stream);
    const bool follows = expected != next_numbers_.end() && expected->second == number;
    if (is_first ? has_data_ : !follows) source_->reject("it is damaged: pages are missing before byte ", end_);
    has_data_ = !is_first;
    if (is_first) ++streams_;
    next_numbers_[stream] = number + 1;
    if (is_last) next_numbers_.erase(stream);
    has_ended_ = next_numbers_.empty();
    if (has_ended_ && streams_ == 1) last_granule_ = field_value(page.substr(6, 8), std::endian::little);
    end_ += std::ssize(page);
  }

  std::string checked_page() {
    std::string page;
    const auto append = [&](Int count) {
      const std::string part = source_->bytes(end_ + std::ssize(page), count);
      if (std::ssize(part) < count) source_->reject("it is cut short: its last page is missing");
      page += part;
    };
    append(heading_bytes);
    if (!page.starts_with("OggS")) source_->reject("it is damaged at byte ", end_);
    append(static_cast<unsigned char>(page.back()));
    Int body_bytes = 0;
    for (const char length : page.substr(heading_bytes)) body_bytes += static_cast<unsigned char>(length);
    append(body_bytes);

    const Int checksum = field_value(page.substr(22, 4), std::endian::big);  // in av_crc's order
    page.replace(22, 4, 4, '\0');
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(page.data());
    if (av_crc(av_crc_get_table(AV_CRC_32_IEEE), 0, bytes, page.size()) != checksum)
      source_->reject("it is damaged at byte ", end_);
    return page;
  }

  ByteSource* source_;
  Int end_;
  std::map<Int, Int> next_numbers_;  // of each stream that is open
  Int streams_ = 0;
  Int last_granule_ = no_end;
  bool has_data_ = false;
  bool has_ended_ = false;
  bool is_opus_ = false;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
