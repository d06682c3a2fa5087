// From a file's bytes to its packets of audio, with FFmpeg's libavformat.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavcodec/vorbis_parser.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
}

#include <cmath>
#include <exception>
#include <memory>
#include <new>
#include <span>

#include "ragtag/data/audio/containers.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

struct FfmpegDeleter {
  void operator()(AVFormatContext* context) const { avformat_close_input(&context); }
  void operator()(AVCodecContext* context) const { avcodec_free_context(&context); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVVorbisParseContext* parser) const { av_vorbis_parse_free(&parser); }
  void operator()(AVIOContext* context) const {
    av_free(context->buffer);
    avio_context_free(&context);
  }
};

template <class T>
using FfmpegPointer = std::unique_ptr<T, FfmpegDeleter>;

template <class T>
FfmpegPointer<T> ffmpeg_owned(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return FfmpegPointer<T>(allocated);
}

inline std::string ffmpeg_message(int code) {
  char message[AV_ERROR_MAX_STRING_SIZE] = {};
  av_strerror(code, message, sizeof message);
  return message;
}

/// FFmpeg has one log for the whole process. A level that the program has chosen stays.
inline void quieten_ffmpeg() {
  [[maybe_unused]] static const bool done = [] {
    if (av_log_get_level() == AV_LOG_INFO) av_log_set_level(AV_LOG_FATAL);
    return true;
  }();
}

/// FFmpeg's names of the formats that are read. MP4 can refer to other files, which are never opened.
inline constexpr std::string_view audio_formats[] = {
    "wav",  "flac", "ogg", "mp3", "aiff", "nistsphere",    "caf",
    "w64",  "au",   "voc", "avr", "pvf",  "ircam",         "iff",
    "epaf", "wve",  "aac", "amr", "asf",  "matroska,webm", "mov,mp4,m4a,3gp,3g2,mj2"};

/// The format of the bytes from `start` on, if it is one that is read. A file's name plays no part.
inline const AVInputFormat* probe_audio_format(ByteSource& source, Int start) {
  constexpr Int most_bytes = 1 << 20;
  for (Int count = 512;; count *= 4) {
    std::string head = source.bytes(start, count);
    // Asking each of FFmpeg's formats takes longer than reading a short WAV file.
    if (head.starts_with("RIFF") && head.find("WAVE") == 8) return av_find_input_format("wav");
    const auto size = static_cast<int>(head.size());
    head.append(AVPROBE_PADDING_SIZE, '\0');
    AVProbeData data{};
    data.filename = "";
    data.buf = reinterpret_cast<unsigned char*>(head.data());
    data.buf_size = size;
    int score = 0;
    const AVInputFormat* format = av_probe_input_format3(&data, 1, &score);
    if (score > AVPROBE_SCORE_RETRY || size < count || count >= most_bytes)
      return format != nullptr && std::ranges::count(audio_formats, format->name) > 0 ? format : nullptr;
  }
}

/// One link of a file: most have one, and `cat a.mp3 b.mp3` makes two. FFmpeg sees only the link's bytes, and opens
/// nothing itself.
class AudioDemuxer {
 public:
  AudioDemuxer(ByteSource& source, Int start) : source_(&source), start_(start), position_(start), packet_end_(start) {
    quieten_ffmpeg();
    const AVInputFormat* format = probe_audio_format(source, start);
    if (format == nullptr) source.reject("it is not a recording in a known format, such as WAV, FLAC, Ogg, MP3 or M4A");
    name_ = format->name;
    container_end_ = end_of_container(name_, source, start);
    if (name_ == "ogg") pages_.emplace(source, start);
    else if (!container_end_) sound_ = SoundChunk::find(source, start);
    if (sound_ && source.is_file()) sound_->check_whole();
    open(format);
    find_stream();
  }
  AudioDemuxer(const AudioDemuxer&) = delete;
  AudioDemuxer& operator=(const AudioDemuxer&) = delete;

  const AVStream& stream() const { return *stream_; }
  bool is_flac() const { return name_ == "flac"; }

  /// The number of samples that must come at least, by the header. Sizes in bytes are checked here instead.
  Int promised_samples(int rate) const {
    const bool is_estimate = format_->duration_estimation_method == AVFMT_DURATION_FROM_BITRATE;
    if (sound_ || stream_->duration <= 0 || is_estimate || rate <= 0) return 0;
    if (name_ == "asf") return 0;  // its own is rough
    // An encoder's delay and its last frame's padding are counted, but not played.
    const Int padding = name_ == "mp3" ? 4 * 1152 : container_end_ ? rate / 4 : 0;
    return av_rescale_q(stream_->duration, stream_->time_base, {1, rate}) - padding;
  }

  /// What the header says or suggests, if anything.
  std::optional<double> stated_seconds() const {
    if (stream_->duration > 0) return static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
    return format_->duration > 0 ? std::optional(static_cast<double>(format_->duration) / AV_TIME_BASE) : std::nullopt;
  }

  /// Samples beyond this number only pad the last packet.
  Int most_samples() const { return vorbis_ ? pages_->last_granule() : no_end; }

  /// Null at the link's end.
  const AVPacket* next_packet() {
    while (!has_ended_) {
      av_packet_unref(packet_.get());
      const int code = checked(av_read_frame(format_.get(), packet_.get()));
      has_ended_ = code == AVERROR_EOF;
      if (has_ended_) break;
      if (code < 0) source_->reject("it is damaged or cut short: ", ffmpeg_message(code));
      if (container_end_ || name_ == "aac") check_for_hole();
      if (packet_->stream_index != stream_->index || packet_->size == 0) continue;
      if (!sound_ && (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) source_->reject(cut_short_cause);
      if (name_ == "mp3" && !is_mp3_frame()) continue;
      if (vorbis_) measure_vorbis_packet();
      if (packet_->pos >= 0) packet_end_ = start_ + packet_->pos + packet_->size;
      return packet_.get();
    }
    return nullptr;
  }

  /// Whether timestamps count samples exactly, and each packet can be decoded without those before it.
  bool can_seek() const {
    return is_flac() || (!pages_ && !container_end_ && av_get_exact_bits_per_sample(stream_->codecpar->codec_id) >= 8);
  }

  /// Whether the lengths of its packets count samples exactly.
  bool can_skip() const { return !container_end_ && name_ != "aac"; }

  /// To a packet that starts at or before the timestamp. Returns whether that worked.
  bool seek_to(std::int64_t timestamp) {
    io_->seekable = AVIO_SEEKABLE_NORMAL;
    return checked(av_seek_frame(format_.get(), stream_->index, timestamp, AVSEEK_FLAG_BACKWARD)) >= 0;
  }

  /// Once the packets have ended: where the next link starts, if there is one. Throws if audio would be left out.
  std::optional<Int> next_link() {
    constexpr Int most_stray_bytes = 4096;
    if (is_flac()) return {};  // its last packet takes all the rest
    if (sound_) sound_->check_whole();
    if (container_end_ == no_end) return {};
    Int end = container_end_.value_or(packet_end_);
    if (pages_) end = pages_->end_of_file();
    if (sound_) end = std::max(end, sound_->end_of_file());
    end = after_tags(*source_, end);
    if (!source_->has_byte(end)) return {};
    if (end > start_ && probe_audio_format(*source_, end) != nullptr) return end;
    if (source_->has_byte(end + most_stray_bytes))
      source_->reject("it is damaged: nothing accounts for what follows byte ", end);
    return {};
  }

 private:
  void open(const AVInputFormat* format) {
    constexpr int buffer_bytes = 1 << 15;
    auto* buffer = static_cast<unsigned char*>(av_malloc(buffer_bytes));
    if (buffer == nullptr) throw std::bad_alloc();
    io_ = ffmpeg_owned(
        avio_alloc_context(buffer, buffer_bytes, /*write_flag=*/0, this, read, /*write_packet=*/nullptr, seek));
    // These would else look at the file's end, which may be another link's.
    const bool is_read_in_order = name_ == "mp3" || name_ == "ogg" || name_ == "aac" || is_wav();
    // MP4 may have its index last. A pipe then says that it cannot go back so far, where FFmpeg would find no audio.
    io_->seekable = (source_->is_file() && !is_read_in_order) || name_.starts_with("mov") ? AVIO_SEEKABLE_NORMAL : 0;

    AVFormatContext* context = ffmpeg_owned(avformat_alloc_context()).release();
    context->pb = io_.get();
    context->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
    context->max_probe_packets = 1;  // else each WAV file's samples are searched at length for a hidden stream
    const int code = avformat_open_input(&context, "", format, nullptr);  // frees the context if it fails
    format_.reset(context);
    if (checked(code) < 0)
      source_->reject("its header is damaged or cut short", source_->is_file() ? "" : ", or needs a file, not a pipe");
    if (is_wav()) av_opt_set_int(context->priv_data, "ignore_length", 1, 0);  // `read` ends where the samples do
  }

  void find_stream() {
    if (format_->nb_streams == 0) checked(avformat_find_stream_info(format_.get(), nullptr));  // it has no header
    for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
      if (stream->codecpar->codec_type != AVMEDIA_TYPE_AUDIO) continue;
      if (stream_ != nullptr) source_->reject("it has several audio streams side by side; save one as a file");
      stream_ = stream;
    }
    if (stream_ == nullptr) source_->reject("it holds no audio");
    AVCodecID& codec = stream_->codecpar->codec_id;
    if (codec == AV_CODEC_ID_VORBIS && pages_)
      vorbis_.reset(av_vorbis_parse_init(stream_->codecpar->extradata, stream_->codecpar->extradata_size));
    if (!is_wav()) return;
    if (sound_->is_big_endian()) codec = big_endian_twin(codec);  // FFmpeg 5 takes RIFX's samples for RIFF's
    format_->audio_codec_id = codec;                              // samples may look like another codec's packets
  }

  static AVCodecID big_endian_twin(AVCodecID codec) {
    std::string name = avcodec_get_name(codec);
    if (!name.starts_with("pcm_") || !name.ends_with("le")) return codec;
    name.replace(name.size() - 2, 2, "be");
    const AVCodecDescriptor* twin = avcodec_descriptor_get_by_name(name.c_str());
    return twin != nullptr ? twin->id : codec;
  }

  bool is_wav() const { return sound_ && (name_ == "wav" || name_ == "w64"); }

  /// FFmpeg's own length is wrong for a short block at the start of a page, and so is the padding that it would cut
  /// from the end. `most_samples` stands in for that.
  void measure_vorbis_packet() {
    packet_->duration = av_vorbis_parse_frame(vorbis_.get(), packet_->data, packet_->size);
    av_packet_free_side_data(packet_.get());
  }

  /// MP3 has no container, so whatever lies between two frames comes at the front of a packet. A tag ends the link.
  bool is_mp3_frame() {
    const bool is_frame = packet_->size >= 4 && packet_->data[0] == 0xff && packet_->data[1] >= 0xe0;
    if (is_frame && has_gap_) source_->reject("it is damaged at byte ", packet_end_);
    if (!is_frame && !has_gap_) {
      has_gap_ = true;
      has_ended_ = tag_length(*source_, packet_end_) > 0;
    }
    return is_frame;
  }

  /// FFmpeg steps over bytes that it cannot parse. In a container they were audio if the time jumps as well.
  void check_for_hole() {
    const Int position = start_ + packet_->pos;
    if (packet_->pos >= 0 && any_packet_end_ > 0) {
      const bool is_tag = name_ == "aac" && tag_length(*source_, any_packet_end_) > 0;
      skipped_ = std::max(skipped_, is_tag ? 0 : position - any_packet_end_);
    }
    if (packet_->pos >= 0) any_packet_end_ = position + packet_->size;
    if (packet_->stream_index != stream_->index) return;
    const double now =
        packet_->pts == AV_NOPTS_VALUE ? seconds_ : static_cast<double>(packet_->pts) * av_q2d(stream_->time_base);
    if (name_ == "aac" ? skipped_ > 0 : skipped_ > 512 && now - seconds_ > 0.5)
      source_->reject("it is damaged before byte ", position);
    seconds_ = now + static_cast<double>(packet_->duration) * av_q2d(stream_->time_base);
    skipped_ = 0;
  }

  /// Throws what `read` could not throw through FFmpeg.
  int checked(int code) const {
    if (failure_) std::rethrow_exception(failure_);
    return code;
  }

  static int read(void* opaque, std::uint8_t* out, int count) {
    auto& self = *static_cast<AudioDemuxer*>(opaque);
    try {
      Int end = self.container_end_.value_or(no_end);
      if (self.pages_) end = self.pages_->readable_end(self.position_);
      if (self.is_wav()) end = self.sound_->readable_end(self.position_);
      if (self.position_ >= end) return AVERROR_EOF;
      const Int copied = self.source_->read_some(self.position_, out, std::min<Int>(count, end - self.position_));
      self.position_ += copied;
      return copied > 0 ? static_cast<int>(copied) : AVERROR_EOF;
    } catch (...) {
      self.failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  }

  static std::int64_t seek(void* opaque, std::int64_t offset, int whence) {
    auto& self = *static_cast<AudioDemuxer*>(opaque);
    if (whence == AVSEEK_SIZE && self.io_->seekable == 0) return 0;
    if (whence == AVSEEK_SIZE) return self.container_end_.value_or(self.source_->file_size()) - self.start_;
    if (whence != SEEK_SET || offset < 0 || offset > no_end) return AVERROR(EINVAL);
    self.position_ = self.start_ + offset;
    return offset;
  }

  ByteSource* source_;
  Int start_;
  Int position_;    // of the next byte that FFmpeg gets
  Int packet_end_;  // of the last packet that was handed out
  std::string_view name_;
  std::optional<SoundChunk> sound_;
  std::optional<OggPages> pages_;
  std::optional<Int> container_end_;
  Int any_packet_end_ = 0;     // of any stream
  Int skipped_ = 0;            // the most bytes between two packets since the last of audio
  double seconds_ = HUGE_VAL;  // at which that one ended
  std::exception_ptr failure_;
  FfmpegPointer<AVIOContext> io_;
  FfmpegPointer<AVFormatContext> format_;
  FfmpegPointer<AVPacket> packet_ = ffmpeg_owned(av_packet_alloc());
  FfmpegPointer<AVVorbisParseContext> vorbis_;
  const AVStream* stream_ = nullptr;
  bool has_gap_ = false;
  bool has_ended_ = false;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
