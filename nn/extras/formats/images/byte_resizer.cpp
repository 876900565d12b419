// As Pillow does, it goes across first, and rounds to bytes between the passes. Each pass is dot products along lines
// that lie whole in memory, so the first one writes its result turned. The loops are written for the compiler to
// vectorise.
#include "byte_resizer.hpp"

#include <tarn/core/allocator.hpp>
#include <tarn/core/parallel.hpp>

#include <cstring>

namespace tarn::formats {
namespace {

constexpr Index lanes = 8;
constexpr int half_share = 1 << 11;

// Fills three lines with a row's red, green and blue.
void split_colors(const std::uint8_t* row, Index width, PixelFormat format, std::uint32_t* words, std::int16_t* lines,
                  Index pitch) {
  if (format == PixelFormat::rgba || format == PixelFormat::bgra) {
    std::memcpy(words, row, static_cast<std::size_t>(4 * width));
  } else {
#pragma GCC unroll 8
    for (Index x = 0; x + 1 < width; ++x) std::memcpy(words + x, row + 3 * x, 4);
    std::memcpy(words + width - 1, row + 3 * (width - 1), 3);  // No byte need follow the last pixel.
  }
  const bool is_blue_first = format == PixelFormat::bgr || format == PixelFormat::bgra;
  std::int16_t *first = lines + (is_blue_first ? 2 * pitch : 0), *third = lines + (is_blue_first ? 0 : 2 * pitch);
  for (Index x = 0; x < width; ++x) {
    first[x] = static_cast<std::int16_t>(words[x] & 255U);
    lines[pitch + x] = static_cast<std::int16_t>(words[x] >> 8U & 255U);
    third[x] = static_cast<std::int16_t>(words[x] >> 16U & 255U);
  }
}

// Into the first of the lines.
void mix_to_grey(std::int16_t* lines, Index width, Index pitch) {
  for (Index x = 0; x < width; ++x)  // NOLINTNEXTLINE(bugprone-incorrect-roundings): none is negative.
    lines[x] = static_cast<std::int16_t>(luma<float>(lines[x], lines[pitch + x], lines[2 * pitch + x]) + 0.5F);
}

}  // namespace

ByteResizer::Filter::Filter(const std::vector<Blend>& blends) {
  for (const Blend& blend : blends) taps = std::max(taps, core::ceil_div(std::ssize(blend.shares), lanes) * lanes);
  for (const Blend& blend : blends) {
    firsts.push_back(blend.first);
    for (Index tap = 0; tap < taps; ++tap) {
      const int share = tap < std::ssize(blend.shares) ? blend.shares.data()[tap] : 0;
      high.push_back(static_cast<std::int16_t>(share / half_share));
      low.push_back(static_cast<std::int16_t>(share % half_share));
    }
  }
}

// The line has `taps` spare values after its end.
template <class Out>
void ByteResizer::Filter::apply(const std::int16_t* line, Out* out, Index out_step) const {
  const Index length = taps / lanes * lanes;  // So that the compiler sees that no tap is left over.
  const std::int16_t *highs = high.data(), *lows = low.data();
  for (const Index first : firsts) {
    int of_high = 0, of_low = 0;
    for (Index tap = 0; tap < length; ++tap) {
      of_high += line[first + tap] * highs[tap];
      of_low += line[first + tap] * lows[tap];
    }
    *out = static_cast<Out>(std::clamp((of_high * half_share + of_low + whole_share / 2) >> 22, 0, 255));
    out += out_step;
    highs += length;
    lows += length;
  }
}

ByteResizer::ByteResizer(const Shape& size, const Shape& wanted, const Resizing& how)
    : ByteResizer(size, wanted, how, blends_for(size, wanted.without(0), how)) {}

ByteResizer::ByteResizer(const Shape& size, const Shape& wanted, const Resizing& how,
                         const std::pair<std::vector<Blend>, std::vector<Blend>>& blends)
    : size_(size),
      wanted_(wanted),
      how_(how),
      down_(blends.first),
      across_(blends.second),
      columns_(static_cast<std::size_t>(wanted[0] * across_.count() * size[0] + down_.taps)) {}

bool ByteResizer::suits(const Shape& size, const Shape& wanted, const Resizing& how) const {
  return size == size_ && wanted == wanted_ && how == how_;
}

void ByteResizer::operator()(const Frame& frame, std::uint8_t* planes) {
  const Index height = size_[0], width = size_[1], columns = across_.count(), pitch = width + across_.taps;
  const Index channels = frame.format == PixelFormat::grey ? 1 : wanted_[0];
  core::parallel_for(height, 8 * width, [&](Index begin, Index end) {
    const core::Local<std::int16_t> lines(3 * pitch);
    const core::Local<std::uint32_t> words(width);
    std::fill_n(lines.data(), 3 * pitch, std::int16_t{0});
    for (Index y = begin; y < end; ++y) {
      const std::uint8_t* row = frame.pixels + y * frame.row_stride;
      if (frame.format == PixelFormat::grey) {
        std::copy_n(row, width, lines.data());
      } else {
        split_colors(row, width, frame.format, words.data(), lines.data(), pitch);
        if (channels == 1) mix_to_grey(lines.data(), width, pitch);
      }
      for (Index c = 0; c < channels; ++c)
        across_.apply(lines.data() + c * pitch, columns_.data() + c * columns * height + y, height);
    }
  });
  const Index plane = down_.count() * columns;
  core::parallel_for(channels * columns, 4 * height, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i)
      down_.apply(columns_.data() + i * height, planes + i / columns * plane + i % columns, columns);
  });
  for (Index channel = channels; channel < wanted_[0]; ++channel) std::copy_n(planes, plane, planes + channel * plane);
}

}  // namespace tarn::formats
