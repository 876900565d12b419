#pragma once

#include <tarn/data/dataset.hpp>

#include <concepts>

namespace tarn::data {

/// (x - mean) / std, with one value for all channels or one for each. Empty lists change nothing.
struct Normalization {
  std::vector<double> mean{}, std{};

  /// Each channel's mean and deviation, over up to `most` evenly spaced examples. A constant channel gets deviation 1.
  static Normalization of(const Dataset& dataset, Index most = 10'000);
  /// Normalises a batch (N, C, ...). The result is float32, or float64 for such input.
  Tensor operator()(const Tensor& batch) const;
};

/// As a loader's seed: follow `manual_seed`, as it stands when an epoch starts.
inline constexpr std::uint64_t unseeded = ~std::uint64_t{0};

/// For `Loader`.
struct LoaderOptions {
  Index batch_size = 64;
  bool shuffle = false;
  bool drop_last = false;  ///< Leave out a last batch that is short.
  std::uint64_t seed = unseeded;
  Normalization normalization{};  ///< In the data's own units: 0 to 255 for uint8 images.
  Index crop_padding = 0;         ///< Pad each spatial axis with so many zeros, and crop back at a random place.
  bool flip = false;              ///< Reverse the last axis of half the examples.
};

/// Stacks examples into batches. uint8 and bool inputs, and all that are normalised, become floating; others and the
/// targets keep their dtype. A batch depends only on the seed, the epoch and its number, so training can resume at any.
/// That holds for random numbers that the dataset draws, too. `get` runs under the caller's NoGrad on any thread.
class Loader {
 public:
  explicit Loader(std::shared_ptr<const Dataset> dataset, LoaderOptions options = {});
  template <std::derived_from<Dataset> D>
  explicit Loader(D dataset, LoaderOptions options = {})
      : Loader(std::make_shared<const D>(std::move(dataset)), std::move(options)) {}

  /// Batches in an epoch.
  Index size() const;
  /// Chooses the order of the examples. It starts at epoch 0.
  void set_epoch(Index epoch);
  /// Batch `number` of the current epoch.
  Example batch(Index number) const;

  /// What a range-based loop needs.
  struct Iterator {
    /// Makes the batch.
    Example operator*() const { return loader->batch(number); }
    void operator++() { ++number; }
    bool operator==(const Iterator&) const = default;

    const Loader* loader;
    Index number;
  };
  /// Each loop over the loader takes the next epoch, and so has a new order.
  Iterator begin();
  Iterator end() const { return {this, size()}; }

 private:
  Tensor augmented(Tensor input, Index position) const;
  std::shared_ptr<const Dataset> dataset_;
  LoaderOptions options_;
  Index epoch_ = 0;
  std::uint64_t epoch_seed_ = 0;
  bool epoch_used_ = false;
  Array order_;
};

}  // namespace tarn::data
