// Examples of any kind as pictures.
#pragma once

#include <tarn/nn/sound.hpp>

namespace tarn::data {

/// Frames of 25 ms or more, every 10 ms or so. The default model hears this, and pictures show it.
nn::MelSpectrogramOptions usual_mel_options(Index sample_rate);

/// The values that are black and white in a picture.
struct ValueRange {
  /// From 0 to 255 for 8-bit images, and else from the least value to the greatest.
  static ValueRange of(const Tensor& input);

  double least, greatest;
};

/// (1 or 3, H, W) from 0 to 1: an image, a volume's slice, a signal's plot, or given a rate, a sound's spectrogram.
/// Each class of a mask but the first tints its pixels.
Tensor picture_of(const Tensor& input, const ValueRange& range, Index sample_rate, const Tensor& mask = {});

}  // namespace tarn::data
