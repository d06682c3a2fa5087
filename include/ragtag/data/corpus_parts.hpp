// Corpora that are made of parts of another: its chunks, or its shorter sequences. Nothing is read or copied.
#pragma once

#include "ragtag/data/corpus.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Some frames of a sequence. In a stream that is not cut, it stands for the whole sequence.
struct CorpusPart {
  Int sequence;
  Int first = 0;
  Int frames = 0;
};

inline Int frames_in(const DataStream& stream, Int sequence) {
  const std::vector<Int> shape = stream.shape(sequence);
  return shape.empty() ? 1 : shape[0];
}

inline DataStream stream_of_parts(const DataStream& whole, const std::shared_ptr<const List<CorpusPart>>& parts,
                                  bool is_cut) {
  DataStream stream = whole;
  stream.sequences = parts->size();
  stream.shape = [shape_of = whole.shape, parts, is_cut](Int i) {
    std::vector<Int> shape = shape_of((*parts)[i].sequence);
    if (is_cut) shape[0] = (*parts)[i].frames;
    return shape;
  };
  stream.read = [whole, parts, is_cut](Int i, std::span<double> values) {
    const CorpusPart& part = (*parts)[i];
    if (!is_cut) return whole.read(part.sequence, values);
    const Int width = std::ssize(values) / part.frames;
    List<double> all(width * frames_in(whole, part.sequence));
    whole.read(part.sequence, all);
    std::copy_n(all.begin() + part.first * width, values.size(), values.begin());
  };
  return stream;
}

}  // namespace detail

/// Options of `rt::chunked`.
struct ChunkingOptions {
  std::int64_t size = 0;   ///< the frames of a chunk; those at a sequence's end are shorter
  std::int64_t step = 0;   ///< from the start of one chunk to the next; by default `size`
  std::int64_t least = 0;  ///< a chunk that is not a sequence's first needs more frames than this
};

/// Cuts each sequence into chunks, as RETURNN's `chunking` does. The stream "data" gives the lengths. Another must have
/// the same lengths, or else one frame for each sequence, which all its chunks then get.
inline Corpus chunked(const Corpus& corpus, const ChunkingOptions& options) {
  using namespace detail;
  check_positive("chunked", "size", options.size);
  check_not_negative("chunked", "step", options.step);
  check_not_negative("chunked", "least", options.least);
  if (!corpus.streams.contains("data")) fail("chunked: the corpus has no stream 'data'");
  const DataStream& data = corpus.streams.at("data");
  const auto parts = std::make_shared<List<CorpusPart>>();
  Corpus chunks;
  for (Int i = 0; i < data.sequences; ++i) {
    const Int frames = frames_in(data, i);
    for (Int first = 0; frames - first > (first == 0 ? 0 : options.least);
         first += options.step > 0 ? options.step : options.size) {
      parts->push_back({.sequence = i, .first = first, .frames = smaller(options.size, frames - first)});
      chunks.names.push_back(text(corpus.names.at(static_cast<std::size_t>(i)), "/", first));
    }
  }
  for (const auto& [key, stream] : corpus.streams) {
    check_sequences(corpus, key);
    bool is_single = true;
    for (Int i = 0; i < data.sequences; ++i) is_single = is_single && frames_in(stream, i) == 1;
    for (Int i = 0; i < data.sequences && !is_single; ++i) {
      if (frames_in(stream, i) != frames_in(data, i))
        fail<ShapeError>("chunked: '", corpus.names.data()[i], "' has ", frames_in(stream, i), " frames of '", key,
                         "', but ", frames_in(data, i), " of 'data'");
    }
    chunks.streams[key] = stream_of_parts(stream, parts, !is_single);
  }
  return chunks;
}

/// Without the sequences that have more than `frames` in the stream `key`.
inline Corpus no_longer_than(const Corpus& corpus, const std::string& key, std::int64_t frames) {
  using namespace detail;
  if (!corpus.streams.contains(key)) fail("no_longer_than: the corpus has no stream '", key, "'");
  for (const auto& entry : corpus.streams) check_sequences(corpus, entry.first);
  const auto parts = std::make_shared<List<CorpusPart>>();
  Corpus kept;
  for (Int i = 0; i < std::ssize(corpus.names); ++i) {
    if (frames_in(corpus.streams.at(key), i) > frames) continue;
    parts->push_back({.sequence = i});
    kept.names.push_back(corpus.names.data()[i]);
  }
  for (const auto& [name, stream] : corpus.streams)
    kept.streams[name] = stream_of_parts(stream, parts, /*is_cut=*/false);
  return kept;
}

}  // namespace RAGTAG_NAMESPACE
