#include "visuals.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/resize.hpp>
#include <tarn/data/conventions.hpp>

#include <bit>

namespace tarn::data {
namespace {

// The first channel as a black line on white, from values between 0 and 1.
Tensor plot(const Tensor& signal) {
  constexpr Index height = 64, width = 128;
  const Tensor values = (signal.dim() > 1 ? signal[0] : signal).reshape({1, 1, -1});
  const Tensor levels = interpolate(values, {.size = width + 1, .mode = Interpolation::linear, .align_corners = true});
  const Tensor rows = (1 - levels[0]) * (height - 1);
  const Tensor left = rows.slice(1, 0, width);
  const Tensor right = rows.slice(1, 1, width + 1);
  const Tensor y = arange(height).unsqueeze(1);
  return ((y < minimum(left, right) - 0.5) | (y > maximum(left, right) + 0.5)).to(float32).unsqueeze(0);
}

// Low frequencies are at the bottom, and black is 70 dB below the loudest.
Tensor spectrogram(const Tensor& sound, Index sample_rate) {
  const nn::MelSpectrogramOptions options = usual_mel_options(sample_rate);
  const Tensor samples = pad(sound.slice(0, 0, 1).to(float32), {0, std::max<Index>(options.n_fft - sound.size(1), 0)});
  const Tensor decibels = nn::AmplitudeToDB()(nn::MelSpectrogram(options)(samples));
  return flip(clamp_min(1 + (decibels - decibels.max()) / 70, 0), {1});
}

// Class 0 is clear, the others take these colours in turn, and what is ignored is grey.
Tensor tinted(const Tensor& picture, const Tensor& mask) {
  const Tensor colors = tensor({{0.5F, 0.5F, 0.5F},
                                {1.0F, 0.4F, 0.0F},
                                {0.1F, 0.6F, 1.0F},
                                {0.2F, 0.8F, 0.2F},
                                {1.0F, 0.2F, 0.8F},
                                {1.0F, 0.9F, 0.1F},
                                {0.1F, 0.9F, 0.9F},
                                {0.6F, 0.3F, 1.0F},
                                {0.9F, 0.1F, 0.1F}});
  const Shape size = picture.shape().without(0);
  const Tensor classes = interpolate(mask.to(float32).reshape({1, 1, -1, mask.size(-1)}), {.size = size})[0];
  const Tensor turn = classes - 8 * floor((classes - 1) / 8);
  const Tensor places = where((classes < 0) | (classes == ignored_pixel), 0, turn).to(int64);
  const Tensor tint = embedding(places[0], colors).permute({2, 0, 1});
  return where(classes == 0, picture, 0.45 * picture + 0.55 * tint);
}

}  // namespace

nn::MelSpectrogramOptions usual_mel_options(Index sample_rate) {
  const auto samples_in_25_ms = static_cast<std::uint64_t>(sample_rate / 40);
  const Index n_fft = std::clamp<Index>(static_cast<Index>(std::bit_ceil(samples_in_25_ms)), 32, 1024);
  return {.sample_rate = sample_rate,
          .n_fft = n_fft,
          .hop_length = std::clamp(sample_rate / 100, n_fft / 4, n_fft / 2),
          .n_mels = std::min<Index>(n_fft * 5 / 32, 64)};
}

ValueRange ValueRange::of(const Tensor& input) {
  if (input.dtype() == uint8 && input.dim() > 2) return {0, 255};
  return {input.min().item<double>(), input.max().item<double>()};
}

Tensor picture_of(const Tensor& input, const ValueRange& range, Index sample_rate, const Tensor& mask) {
  if (input.dim() > 3) {
    const bool has_classes = mask.defined() && mask.any().item<bool>();
    const Index depth = has_classes ? (mask > 0).sum({1, 2}).argmax().item<Index>() : input.size(1) / 2;
    return picture_of(input.select(1, depth), range, 0, mask.defined() ? mask[depth] : mask);
  }
  Tensor picture;
  if (sample_rate > 0) {
    picture = spectrogram(input, sample_rate);
  } else {
    const Tensor shares = (input.to(float32) - range.least) / std::max(range.greatest - range.least, 1e-30);
    picture = input.dim() < 3 ? plot(shares) : input.size(0) == 3 ? shares : shares.slice(0, 0, 1);
  }
  return mask.defined() ? tinted(picture, mask) : picture;
}

}  // namespace tarn::data
