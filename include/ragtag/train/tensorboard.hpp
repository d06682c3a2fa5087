// TensorBoard's event files: records, each with its length and checksums, of protocol buffers.
#pragma once

#include <bit>
#include <chrono>
#include <optional>

#include "ragtag/io/bytes.hpp"
#include "ragtag/io/png.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline std::string varint(std::uint64_t number) {
  std::string out;
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>((number & 0x7fU) | 0x80U);
  return out += static_cast<char>(number);
}

inline std::string proto_field(unsigned field, Int number) {
  return varint(field << 3U) + varint(static_cast<std::uint64_t>(number));
}
inline std::string proto_field(unsigned field, double number) {
  return varint(field << 3U | 1U) + little_endian(std::bit_cast<std::uint64_t>(number), 8);
}
inline std::string proto_field(unsigned field, float number) {
  return varint(field << 3U | 5U) + little_endian(std::bit_cast<std::uint32_t>(number), 4);
}
inline std::string proto_field(unsigned field, std::string_view bytes) {
  return text(varint(field << 3U | 2U), varint(bytes.size()), bytes);
}

inline std::string with_masked_crc(const std::string& bytes) {
  return bytes + little_endian(std::rotr(checksum(bytes, 0x82f63b78), 15) + 0xa282ead8U, 4);
}

/// Tells the trainer's event files from the program's own.
struct EventFileSuffix {
  std::string_view text;
};
inline constexpr EventFileSuffix trainer_events{".train"};

}  // namespace detail

/// Writes curves and pictures for TensorBoard, like PyTorch's `SummaryWriter`.
class EventWriter {
 public:
  /// Starts a new event file in a folder that exists. With a `first_step`, TensorBoard forgets what earlier files in
  /// the folder hold from that step on.
  explicit EventWriter(const detail::Path& folder, std::optional<std::int64_t> first_step = {})
      : EventWriter(folder, first_step, detail::EventFileSuffix{}) {}

  /// For the trainer, which marks its files with a suffix.
  EventWriter(const detail::Path& folder, std::optional<std::int64_t> first_step, detail::EventFileSuffix suffix)
      : path_(detail::text(folder.name, "/events.out.tfevents.", static_cast<std::int64_t>(1e6 * now()), ".",
                           detail::os::process_id(), suffix.text)),
        file_(detail::os::open_file(path_, detail::os::OpenMode::append)) {
    if (file_.get() < 0) detail::fail_on_file("write", path_);
    write(0, detail::proto_field(file_version, "brain.Event:2"));
    // TensorBoard takes only a folder's second start for a restart, and the earlier files may have none.
    for (int starts = 0; first_step && starts < 2; ++starts)
      write(*first_step, detail::proto_field(session_log, detail::proto_field(session_status, session_start)));
  }

  /// Adds a point to the curve `tag`.
  void scalar(std::string_view tag, double value, std::int64_t step) {
    write_value(tag, detail::proto_field(simple_value, static_cast<float>(value)), step);
  }

  /// Draws the first `most` sequences that are not empty, as `tag/0`, `tag/1`, ... Each is scaled from black to white.
  template <class E, class Rows, class Columns>
  void images(std::string_view tag, const Tensor<E, Batch, Rows, Columns>& matrices, std::int64_t step,
              std::int64_t most = 3) {
    using detail::proto_field;
    const auto& array = detail::array_of(matrices);
    const auto values = detail::download<detail::Core<E>>(array.storage, array.size());
    detail::Int written = 0;
    for (detail::Int i = 0; i < array.shape[0].size && written < most; ++i) {
      const detail::Int height = array.shape[1].extent(i);
      const detail::Int width = array.shape[2].extent(i);
      const detail::Int grey = 1;
      if (height * width == 0) continue;
      const std::string png = detail::grey_png(values.data() + array.shape.start(i), height, width);
      const std::string picture = proto_field(image_height, height) + proto_field(image_width, width) +
                                  proto_field(colorspace, grey) + proto_field(encoded_image, png);
      write_value(detail::text(tag, "/", written), proto_field(image, picture), step);
      ++written;
    }
  }

 private:
  // Fields of tensorflow.Event.
  static constexpr unsigned wall_time = 1;
  static constexpr unsigned global_step = 2;
  static constexpr unsigned file_version = 3;
  static constexpr unsigned summary = 5;
  static constexpr unsigned session_log = 7;
  // Of tensorflow.Summary, and of its Value and Image.
  static constexpr unsigned summary_value = 1;
  static constexpr unsigned value_tag = 1;
  static constexpr unsigned simple_value = 2;
  static constexpr unsigned image = 4;
  static constexpr unsigned image_height = 1;
  static constexpr unsigned image_width = 2;
  static constexpr unsigned colorspace = 3;
  static constexpr unsigned encoded_image = 4;
  // Of tensorflow.SessionLog, and the status START.
  static constexpr unsigned session_status = 1;
  static constexpr detail::Int session_start = 1;

  static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  void write_value(std::string_view tag, const std::string& content, std::int64_t step) {
    const std::string value = detail::proto_field(value_tag, tag) + content;
    write(step, detail::proto_field(summary, detail::proto_field(summary_value, value)));
  }

  void write(std::int64_t step, const std::string& what) {
    const std::string event = detail::proto_field(wall_time, now()) + detail::proto_field(global_step, step) + what;
    const std::string record =
        detail::with_masked_crc(detail::little_endian(event.size(), 8)) + detail::with_masked_crc(event);
    detail::write_all(file_, record.data(), record.size(), path_);
  }

  std::string path_;
  detail::Descriptor file_;
};

}  // namespace RAGTAG_NAMESPACE
