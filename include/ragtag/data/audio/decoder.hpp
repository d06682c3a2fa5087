// A recording as blocks of samples, in constant memory, with FFmpeg's libavcodec. The files of this folder form a
// pipeline:
//
//   ByteSource -> AudioDemuxer -> AudioDecoder with Downmix -> Resampler -> read_audio
//     bytes         packets         blocks of mono floats       one rate
//
// A link, as in Ogg's chained streams, is one of the recordings in a file that was joined from several.
#pragma once

#include "ragtag/data/audio/demuxer.hpp"
#include "ragtag/data/audio/downmix.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Stands at one block at a time, at first the first. The rate may change from one block to the next.
class AudioDecoder {
 public:
  explicit AudioDecoder(const std::filesystem::path& path, std::optional<int> channel = {})
      : source_(path), downmix_(channel) {
    rewind();
  }

  /// The channel that was asked for, or the mean of all. Empty at the end.
  std::span<const float> block() const { return block_; }
  int rate() const { return rate_; }
  std::optional<double> stated_seconds() const { return demuxer_->stated_seconds(); }
  /// The time at which the block starts; at the end, the recording's length.
  double seconds() const { return rate_since_ + (position_ > 0 ? static_cast<double>(position_) / rate_ : 0); }

  /// The number of the block's samples that lie before a time in the recording.
  std::size_t samples_before(double time) const {
    const double count = std::round((time - rate_since_) * rate_) - static_cast<double>(position_);
    return static_cast<std::size_t>(std::clamp(count, 0.0, static_cast<double>(block_.size())));
  }

  void advance() {
    position_ += std::ssize(block_);
    block_ = {};
    while (!receive_frame()) {
      check_length();
      const std::optional<Int> next = demuxer_->next_link();
      if (!next) return;
      open_link(*next);
    }
    take_frame();
  }

  /// From the first block, goes to one that starts at or before `time`, without decoding all on the way if it can.
  void approach(double time) {
    constexpr double settling_seconds = 1;  // a lossy codec's samples depend on the packets before theirs
    if (block_.empty() || !source_.is_file() || time < 2 * settling_seconds) return;
    const double target = std::min(time, 1e9);
    const bool has_worked =
        demuxer_->can_seek() ? seek(target) : demuxer_->can_skip() && skip_packets(target - settling_seconds);
    if (!has_worked || seconds() > time) rewind();
  }

  /// Throws if the mean of the channels so far has lost what they hold.
  void check_channels() const {
    if (downmix_.channels_cancel())
      reject("its channels cancel, as if one had its sign turned; save one of them as a file");
  }

  [[noreturn]] void reject(const auto&... cause) const { source_.reject(cause...); }

 private:
  void rewind() {
    block_ = {};
    position_ = 0;
    rate_ = 0;
    rate_since_ = 0;
    if (!source_.has_byte(0)) reject("it is empty");
    open_link(after_tags(source_, 0));
    advance();
    if (block_.empty()) set_rate(demuxer_->stream().codecpar->sample_rate);
  }

  void open_link(Int start) {
    demuxer_.emplace(source_, start);
    const AVStream& stream = demuxer_->stream();
    const AVCodec* codec = avcodec_find_decoder(stream.codecpar->codec_id);
    codec_ = ffmpeg_owned(avcodec_alloc_context3(codec));
    codec_->pkt_timebase = stream.time_base;
    if (stream.codecpar->codec_id == AV_CODEC_ID_FLAC) codec_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
    if (codec == nullptr || avcodec_parameters_to_context(codec_.get(), stream.codecpar) < 0 ||
        avcodec_open2(codec_.get(), codec, nullptr) < 0)
      reject("its encoding (", avcodec_get_name(stream.codecpar->codec_id), ") cannot be decoded");
    link_rate_ = stream.codecpar->sample_rate;
    link_samples_ = 0;
    next_timestamp_ = AV_NOPTS_VALUE;
    has_failed_ = false;
  }

  /// Returns false at the link's end. What cannot be decoded there is left to the checks of length.
  bool receive_frame() {
    while (true) {
      int code = avcodec_receive_frame(codec_.get(), frame_.get());
      if (code == AVERROR_EOF) return false;
      if (code == 0 && has_failed_) reject("it is damaged after ", seconds(), " s");
      const Int room = std::max<Int>(demuxer_->most_samples() - link_samples_, 0);
      if (code == 0 && frame_->nb_samples > room) frame_->nb_samples = static_cast<int>(room);
      if (code == 0 && frame_->nb_samples > 0) return true;
      if (code == AVERROR(EAGAIN)) code = avcodec_send_packet(codec_.get(), demuxer_->next_packet());
      if (code == AVERROR_EOF) return false;
      if (code < 0) has_failed_ = true;
    }
  }

  void take_frame() {
    constexpr float loudest = 64;  // 36 dB over full scale, which a recording in floats may reach
    if (codec_->sample_rate != rate_) set_rate(codec_->sample_rate);  // an MP3 frame's own lags behind a change
    if (link_samples_ == 0) link_rate_ = rate_;
    if (demuxer_->is_flac()) {  // its frames are numbered, and FFmpeg steps over those that it cannot find
      if (next_timestamp_ != AV_NOPTS_VALUE && frame_->pts != next_timestamp_)
        reject("it is damaged, or another file is joined to it, after ", seconds(), " s");
      next_timestamp_ = frame_->pts + frame_->nb_samples;
    }
    link_samples_ += frame_->nb_samples;
    if (downmix_.lacks_channel(*frame_))
      reject("its channels are numbered only from 0 to ", frame_->ch_layout.nb_channels - 1);
    block_ = downmix_(*frame_);
    const auto outlier = std::ranges::find_if(block_, [](float sample) { return !(std::abs(sample) <= loudest); });
    if (outlier == block_.end()) return;
    if (!std::isfinite(*outlier)) reject("it holds samples that are not numbers");
    reject("its samples are far beyond full scale, which is 1; if they are on the scale of 16-bit integers, ",
           "divide them by 32768");
  }

  void set_rate(int rate) {
    if (rate < 1000) reject("its sample rate is only ", rate, " Hz");
    if (position_ > 0) rate_since_ = seconds();
    position_ = 0;
    rate_ = rate;
  }

  void check_length() const {
    const Int promised = demuxer_->promised_samples(link_rate_);
    if (link_samples_ < promised) reject(cut_short_cause);
    if (has_failed_ && (link_samples_ == 0 || (demuxer_->is_flac() && promised == 0)))
      reject("it is damaged or cut short");
  }

  // Two ways from the first block to one near `time`, within the first link. Each returns whether it worked.

  bool seek(double time) {
    const AVRational time_base = demuxer_->stream().time_base;
    const std::int64_t first = frame_->pts;
    if (first == AV_NOPTS_VALUE || !demuxer_->seek_to(first + static_cast<Int>(time / av_q2d(time_base)))) return false;
    avcodec_flush_buffers(codec_.get());
    if (!receive_frame() || frame_->pts == AV_NOPTS_VALUE) return false;
    return resume_at(av_rescale_q(frame_->pts - first, time_base, {1, rate_}));
  }

  /// Adds up the packets' lengths, since the timestamps of a lossy stream can be off by part of a packet.
  bool skip_packets(double time) {
    Int position = std::ssize(block_) + drop_frames();
    const AVPacket* packet = nullptr;
    do {
      packet = demuxer_->next_packet();
      if (packet == nullptr || packet->duration <= 0) return false;
      if (av_packet_get_side_data(packet, AV_PKT_DATA_SKIP_SAMPLES, nullptr) != nullptr) return false;
      position += av_rescale_q(packet->duration, demuxer_->stream().time_base, {1, rate_});
    } while (static_cast<double>(position) < time * rate_);
    // The last of them is decoded and dropped, because the length of a frame can depend on the frame before.
    if (avcodec_send_packet(codec_.get(), packet) < 0) return false;
    drop_frames();
    return receive_frame() && resume_at(position);
  }

  /// Those that the packets so far still give. Returns the number of their samples.
  Int drop_frames() {
    Int count = 0;
    while (avcodec_receive_frame(codec_.get(), frame_.get()) == 0) count += frame_->nb_samples;
    return count;
  }

  bool resume_at(Int position) {
    if (codec_->sample_rate != rate_) return false;
    position_ = position;
    link_samples_ = position;
    next_timestamp_ = AV_NOPTS_VALUE;
    take_frame();
    return true;
  }

  ByteSource source_;
  std::optional<AudioDemuxer> demuxer_;
  FfmpegPointer<AVCodecContext> codec_;
  FfmpegPointer<AVFrame> frame_ = ffmpeg_owned(av_frame_alloc());
  Downmix downmix_;
  std::span<const float> block_;
  int rate_ = 0;
  double rate_since_ = 0;  // the time at which the present rate began
  Int position_ = 0;       // of the block, in samples since then
  int link_rate_ = 0;      // at its start
  Int link_samples_ = 0;
  std::int64_t next_timestamp_ = AV_NOPTS_VALUE;
  bool has_failed_ = false;  // to decode a packet
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
