// Sounds are float32 tensors of shape (channels, samples), from -1 to 1. A build without libsndfile throws, saying so.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <filesystem>

namespace tarn {

/// A recording.
struct Sound {
  Tensor samples;
  Index sample_rate;  ///< Samples in a second.
};

/// For `load_sound`. At 0, each is the file's own.
struct SoundOptions {
  Index channels = 0;  ///< Several are mixed into one, and one is repeated into several.
  Index sample_rate = 0;
};

/// Reads a WAV, FLAC or Ogg file. Another rate gets the values of torchaudio's `resample`.
Sound load_sound(const std::filesystem::path& path, const SoundOptions& options = {});

}  // namespace tarn
