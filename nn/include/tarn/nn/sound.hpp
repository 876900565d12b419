// Layers for sound, with the names, the defaults and the values of torchaudio's transforms.
#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// For `Spectrogram`. Lengths are in samples.
struct SpectrogramOptions {
  Index n_fft = 400;                  ///< The length of a frame.
  std::optional<Index> win_length{};  ///< That of the Hann window in its middle. By default it fills the frame.
  std::optional<Index> hop_length{};  ///< From one frame to the next. By default it is half of the window.
  bool center = true;                 ///< Reflect half a frame at each end, so that frame t is centred on t * hop.
};

/// The power of each frequency in each frame: (..., samples) to (..., n_fft / 2 + 1, frames). The Fourier transform is
/// a convolution with sines and cosines, so it has a gradient and goes out as ONNX like any other.
class Spectrogram : public Layer {
 public:
  explicit Spectrogram(const SpectrogramOptions& options = {});
  TARN_DECLARE_SPECIAL_MEMBERS(Spectrogram);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor window;  ///< A buffer.

 private:
  Tensor waves_;  // The cosines and then the sines, as filters.
  Index hop_length_;
  bool center_;
};

/// For `MelScale`. Frequencies are in hertz.
struct MelScaleOptions {
  Index n_mels = 128;
  Index sample_rate = 16000;
  double f_min = 0;
  std::optional<double> f_max{};  ///< By default half of the sample rate.
  Index n_stft = 201;             ///< The frequencies that the spectrogram has.
};

/// Sums frequencies into triangular bands that widen as they rise, as the ear's do: (..., n_stft, frames) to
/// (..., n_mels, frames). The scale is HTK's.
class MelScale : public Layer {
 public:
  explicit MelScale(const MelScaleOptions& options = {});
  TARN_DECLARE_SPECIAL_MEMBERS(MelScale);
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override;

  Tensor fb;  ///< A buffer: the filter bank (n_stft, n_mels).
};

/// For `MelSpectrogram`, with the meanings that its two parts give them.
struct MelSpectrogramOptions {
  Index sample_rate = 16000;
  Index n_fft = 400;
  std::optional<Index> win_length{}, hop_length{};
  double f_min = 0;
  std::optional<double> f_max{};
  Index n_mels = 128;
  bool center = true;
};

/// Both in turn. With `AmplitudeToDB` after it, this is the usual log-mel front end.
class MelSpectrogram : public Layer {
 public:
  explicit MelSpectrogram(const MelSpectrogramOptions& options = {});
  Tensor forward(const Tensor& x) const override { return mel_scale(spectrogram(x)); }

  Spectrogram& spectrogram;
  MelScale& mel_scale;
};

/// For `AmplitudeToDB`.
struct AmplitudeToDBOptions {
  /// If set, nothing is more than so many decibels below the greatest value in the last three axes. Those are one
  /// example's in a batch (N, C, mels, frames).
  std::optional<double> top_db{};
};

/// Power in decibels: 10 * log10(x), and at least -100.
class AmplitudeToDB : public Layer {
 public:
  explicit AmplitudeToDB(const AmplitudeToDBOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  std::optional<double> top_db_;
};

/// Sets a random band of (..., frequencies, frames) to zero, as in SpecAugment (Park and others, arXiv 1904.08779).
/// Unlike torchaudio's, it does so only in training mode, and draws a band for each example and channel.
class AxisMasking : public Layer {
 public:
  Tensor forward(const Tensor& x) const override;
  std::string describe() const override { return text(Layer::describe(), '(', widest_, ')'); }

 protected:
  /// The band is up to `widest` places along `axis`.
  AxisMasking(int axis, Index widest);

 private:
  int axis_;
  Index widest_;
};

/// A band of up to so many frequencies.
struct FrequencyMasking : AxisMasking {
  explicit FrequencyMasking(Index freq_mask_param) : AxisMasking(-2, freq_mask_param) {}
};

/// A band of up to so many frames.
struct TimeMasking : AxisMasking {
  explicit TimeMasking(Index time_mask_param) : AxisMasking(-1, time_mask_param) {}
};

}  // namespace tarn::nn
