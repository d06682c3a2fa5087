// Matrices as grey PNG pictures. They are small, so they are stored without compression, which needs no library.
#pragma once

#include "ragtag/io/bytes.hpp"
#include "ragtag/io/file.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// A zlib stream of stored blocks.
inline std::string stored_stream(std::string_view bytes) {
  std::uint32_t low = 1;
  std::uint32_t high = 0;  // Adler-32
  for (const char byte : bytes) {
    low = (low + static_cast<unsigned char>(byte)) % 65521;
    high = (high + low) % 65521;
  }
  std::string out = "\x78\x01";
  while (!bytes.empty()) {
    const std::string_view block = bytes.substr(0, 0xffff);
    bytes.remove_prefix(block.size());
    out += text(little_endian(bytes.empty() ? 1 : 0, 1), little_endian(block.size(), 2),
                little_endian(~block.size(), 2), block);
  }
  return out + big_endian32(high << 16U | low);
}

/// The least finite value is black, and the greatest white.
template <class T>
std::string grey_png(const T* values, Int height, Int width) {
  if (height < 1 || width < 1) fail<ShapeError>("a picture cannot be ", height, " by ", width);
  double low = math::infinity;
  double high = -low;
  for (const double value : std::span(values, values + height * width)) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  std::string lines;
  for (Int i = 0; i < height * width; ++i) {
    if (i % width == 0) lines += '\0';  // no filter
    const double share = (values[i] - low) / (high - low);
    lines += static_cast<char>(share > 0 ? std::lround(255 * std::min(share, 1.0)) : 0);
  }
  const auto chunk = [](const std::string& body) {
    return text(big_endian32(body.size() - 4), body, big_endian32(checksum(body, 0xedb88320)));
  };
  const auto size = [](Int count) { return big_endian32(static_cast<std::uint64_t>(count)); };
  const std::string format = little_endian(8, 5);  // 8 bits a pixel, then zeros for grey and for no interlacing
  return text("\x89PNG\r\n\x1a\n", chunk(text("IHDR", size(width), size(height), format)),
              chunk(text("IDAT", stored_stream(lines))), chunk("IEND"));
}

}  // namespace detail

/// Writes a matrix as a grey PNG picture, in which the first dim runs down. The least value is black, and the greatest
/// white.
template <class E, class Rows, class Columns>
  requires(!RaggedDim<Columns>)
void save_png(const Tensor<E, Rows, Columns>& matrix, const detail::Path& path) {
  const auto& array = detail::array_of(matrix);
  const auto values = detail::download<detail::Core<E>>(array.storage, array.size());
  const std::string bytes = detail::grey_png(values.data(), array.shape[0].size, array.shape[1].size);
  detail::AtomicFile file(path.name);
  file.write(bytes.data(), bytes.size());
  file.commit();
}

}  // namespace RAGTAG_NAMESPACE
