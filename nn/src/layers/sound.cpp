#include <tarn/autograd/conv.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/sound.hpp>

#include <cmath>
#include <numbers>

namespace tarn::nn {
namespace {

// The filters take memory in the square of this.
constexpr Index longest_frame = 8192;

constexpr double full_turn = 2 * std::numbers::pi;

// (2 * frequencies, 1, length). Frequency k makes k turns in a frame.
Tensor fourier_waves(Index length) {
  const Tensor turns = arange(length / 2 + 1, float64).reshape({-1, 1, 1}) * arange(length, float64) / length;
  return cat({cos(full_turn * turns), sin(full_turn * turns)}).to(float32);
}

double hertz_to_mel(double hertz) { return 2595 * std::log10(1 + hertz / 700); }
Tensor mel_to_hertz(const Tensor& mels) { return 700 * (pow(10, mels / 2595) - 1); }

}  // namespace

Spectrogram::Spectrogram(const SpectrogramOptions& options) : center_(options.center) {
  const Index length = options.win_length.value_or(options.n_fft);
  hop_length_ = options.hop_length.value_or(length / 2);
  check(1 < length && length <= options.n_fft && options.n_fft <= longest_frame && hop_length_ > 0,
        "Spectrogram: needs 1 < win_length <= n_fft <= ", longest_frame, " and a positive hop_length, got ", length,
        ", ", options.n_fft, " and ", hop_length_);
  const Tensor hann = 0.5 - 0.5 * cos(full_turn * arange(length, float64) / length);
  window = buffer("window", hann.to(float32));
  waves_ = fourier_waves(options.n_fft);
}

TARN_DEFINE_SPECIAL_MEMBERS(Spectrogram);

std::string Spectrogram::describe() const {
  return text("Spectrogram(n_fft=", waves_.size(2), ", win_length=", window.numel(), ", hop_length=", hop_length_, ')');
}

Tensor Spectrogram::forward(const Tensor& x) const {
  const Index n_fft = waves_.size(2), frequencies = n_fft / 2 + 1;
  const Index shortest = center_ ? frequencies : n_fft;
  check(x.dim() > 0 && x.size(-1) >= shortest && is_floating(x.dtype()), "Spectrogram: needs at least ", shortest,
        " floating samples along the last axis, got ", x.dtype(), " of shape ", x.shape());
  Tensor signals = x.reshape({-1, 1, x.size(-1)});
  if (center_) signals = pad(signals, {n_fft / 2, n_fft / 2}, {PadMode::reflect});
  const Index spare = n_fft - window.numel();
  const Tensor filters = waves_ * pad(window, {spare / 2, spare - spare / 2});
  const Tensor transform = conv1d(signals, filters.to(x.dtype()), {}, {.stride = hop_length_});
  const Tensor real = transform.slice(1, 0, frequencies);
  const Tensor imaginary = transform.slice(1, frequencies, 2 * frequencies);
  const Tensor power = real * real + imaginary * imaginary;
  return power.reshape(x.shape().sub(0, x.dim() - 1).with(x.dim() - 1, frequencies).with(x.dim(), power.size(2)));
}

MelScale::MelScale(const MelScaleOptions& options) {
  const Index highest = options.sample_rate / 2;
  const double f_max = options.f_max.value_or(highest);
  check(0 < options.n_mels && options.n_mels <= longest_frame && 1 < options.n_stft && options.n_stft <= longest_frame,
        "MelScale: n_mels must be from 1 and n_stft from 2, both up to ", longest_frame, "; got ", options.n_mels,
        " and ", options.n_stft);
  check(highest > 0 && 0 <= options.f_min && options.f_min < f_max && std::isfinite(f_max),
        "MelScale: needs a sample_rate above 1 and 0 <= f_min < f_max, got ", options.sample_rate, ", ", options.f_min,
        " and ", f_max);
  // Band m rises from corner m to corner m + 1, and falls to corner m + 2.
  const Tensor corners =
      mel_to_hertz(linspace(hertz_to_mel(options.f_min), hertz_to_mel(f_max), options.n_mels + 2, float64));
  const Tensor low = corners.slice(0, 0, -2), peak = corners.slice(0, 1, -1);
  const Tensor high = corners.slice(0, 2, corners.numel());
  const Tensor hertz = linspace(0, static_cast<double>(highest), options.n_stft, float64).unsqueeze(1);
  const Tensor rising = (hertz - low) / (peak - low), falling = (high - hertz) / (high - peak);
  fb = buffer("fb", clamp_min(minimum(rising, falling), 0).to(float32));
}

TARN_DEFINE_SPECIAL_MEMBERS(MelScale);

std::string MelScale::describe() const { return text("MelScale(n_mels=", fb.size(1), ", n_stft=", fb.size(0), ')'); }

Tensor MelScale::forward(const Tensor& x) const {
  check(x.dim() > 1 && x.size(-2) == fb.size(0), "MelScale: the input must have shape (..., ", fb.size(0),
        ", frames), got ", x.shape());
  return matmul(x.transpose(-1, -2), fb).transpose(-1, -2);
}

MelSpectrogram::MelSpectrogram(const MelSpectrogramOptions& o)
    : spectrogram(add("spectrogram", Spectrogram({o.n_fft, o.win_length, o.hop_length, o.center}))),
      mel_scale(add("mel_scale", MelScale({o.n_mels, o.sample_rate, o.f_min, o.f_max, o.n_fft / 2 + 1}))) {}

AmplitudeToDB::AmplitudeToDB(const AmplitudeToDBOptions& options) : top_db_(options.top_db) {
  check(top_db_.value_or(0) >= 0, "AmplitudeToDB: top_db must not be negative, got ", top_db_.value_or(0));
}

Tensor AmplitudeToDB::forward(const Tensor& x) const {
  Tensor decibels = 10 / std::numbers::ln10 * log(clamp_min(x, 1e-10));
  if (!top_db_) return decibels;
  const Axes of_example = x.dim() > 3 ? Axes{-3, -2, -1} : Axes();
  return maximum(decibels, decibels.amax(of_example, true) - *top_db_);
}

AxisMasking::AxisMasking(int axis, Index widest) : axis_(axis), widest_(widest) {
  check(widest >= 0, "masking: the band's width must not be negative, got ", widest);
}

Tensor AxisMasking::forward(const Tensor& x) const {
  check(x.dim() > 1, describe(), ": the input must have shape (..., frequencies, frames), got ", x.shape());
  if (!is_training()) return x;
  const Index length = x.size(axis_);
  Shape each = x.shape();
  each[x.dim() - 2] = each[x.dim() - 1] = 1;
  const Tensor width = floor(rand(each) * (std::min(widest_, length) + 1));
  const Tensor start = floor(rand(each) * (length - width + 1));
  const Tensor places = arange(length, float32).reshape(axis_ == -1 ? Shape{length} : Shape{length, 1});
  return masked_fill(x, (places >= start) & (places < start + width), 0);
}

}  // namespace tarn::nn
