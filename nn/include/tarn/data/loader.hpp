#pragma once

#include <tarn/data/dataset.hpp>

#include <concepts>
#include <functional>
#include <typeinfo>

namespace tarn::data {

/// (x - mean) / std, with one value for all channels or one for each. Empty lists change nothing.
struct Normalization {
  std::vector<double> mean{}, std{};

  /// Each channel's mean and deviation, over all inputs of up to `most` evenly spaced examples. A constant channel gets
  /// deviation 1.
  static Normalization of(const Dataset& dataset, Index most = 10'000);
  /// Normalises a batch (N, C, ...). The result is float32, or float64 for such input.
  Tensor operator()(const Tensor& batch) const;
  /// The same, but int64 inputs stay as they are if there is nothing to do, since they may be indices.
  Tensor for_model(const Tensor& batch) const;
  /// That for each of several inputs. If there is something to do, they must be alike in dtype, rank and channels.
  TensorList for_model(const TensorList& inputs) const;
  /// Whether both lists are empty.
  bool empty() const { return mean.empty() && std.empty(); }
  /// Whether both lists are equal.
  bool operator==(const Normalization&) const = default;
};

/// As a loader's seed: take one from the stream that `manual_seed` sets, so that each new loader has another order.
inline constexpr std::uint64_t unseeded = ~std::uint64_t{0};

/// Changes a batch, as a `data::Augmentation` does.
using Transform = std::function<Example(const Example& batch)>;

/// Makes a batch of some examples, as by padding them to one size.
using Collate = std::function<Example(const std::vector<Example>& examples)>;

/// For `LoaderOptions::buckets`: examples get the same number if their inputs and targets have the same shapes. It
/// reads them all.
Tensor buckets_by_size(const Dataset& dataset);

/// For `Loader`.
struct LoaderOptions {
  Index batch_size = 64;
  bool shuffle = false;
  bool drop_last = false;  ///< Leave out a last batch that is short.
  std::uint64_t seed = unseeded;
  Normalization normalization{};  ///< In the data's own units: 0 to 255 for uint8 images.
  Index crop_padding = 0;         ///< Pad each spatial axis with so many zeros, and crop back at a random place.
  bool flip = false;      ///< Reverse the last axis of half the examples. Targets follow both as in `Augmentation`.
  Transform transform{};  ///< Runs on each batch before it is normalised. uint8 and bool inputs come as float32.
  Tensor weights{};  ///< One for each example. An epoch then draws as many examples with these odds, with replacement.
  /// An integer for each example. A batch then has examples of one bucket only, and each bucket's last may be short.
  Tensor buckets{};
  Collate collate{};  ///< In place of stacking the examples.
};

/// Stacks each input and target of some examples into a batch. uint8 and bool inputs, and all that are normalised,
/// become floating; others and the targets keep their dtype. A batch depends only on the seed, the epoch and its
/// number, so training can resume at any. That holds for random numbers that the dataset or the transform draws, too.
/// `get` runs under the caller's NoGrad on any thread.
class Loader {
 public:
  explicit Loader(std::shared_ptr<const Dataset> dataset, LoaderOptions options = {});
  template <class D, class = std::enable_if_t<std::derived_from<std::remove_cvref_t<D>, Dataset>>>
  explicit Loader(D&& dataset, LoaderOptions options = {})
      : Loader(copy_of(std::forward<D>(dataset)), std::move(options)) {}

  /// Batches in an epoch.
  Index size() const;
  /// Chooses the order of the examples. It starts at epoch 0.
  void set_epoch(Index epoch);
  /// Batch `number` of the current epoch.
  Example batch(Index number) const;
  /// Where that batch's examples are in the dataset.
  std::vector<Index> positions(Index number) const;

  /// What a range-based loop needs. It keeps its own epoch and its data, whatever becomes of the loader.
  struct Iterator {
    /// Makes the batch.
    Example operator*() const { return loader->batch(number); }
    void operator++() { ++number; }
    bool operator==(const Iterator& other) const { return number == other.number; }

    std::shared_ptr<const Loader> loader;
    Index number;
  };
  /// Each loop over the loader takes the next epoch, and so has a new order.
  Iterator begin();
  Iterator end() const { return {nullptr, size()}; }

 private:
  template <class D>
  static std::shared_ptr<const Dataset> copy_of(D&& dataset) {
    check(typeid(dataset) == typeid(D),
          "Loader: a copy of this dataset would be of its base class; give it as its own class, or in a shared_ptr");
    return std::make_shared<const std::remove_cvref_t<D>>(std::forward<D>(dataset));
  }
  Example stacked(Index number) const;

  std::shared_ptr<const Dataset> dataset_;
  std::shared_ptr<const LoaderOptions> options_;  // Iterators share the transform, which may have a state.
  std::uint64_t place_in_stream_ = 0;             // Of a loader without a seed.
  Index epoch_ = 0;
  std::uint64_t epoch_seed_ = 0;
  bool epoch_used_ = false;
  Array order_;
  std::shared_ptr<const std::vector<std::vector<Index>>> by_bucket_;  // The epoch's batches, if there are buckets.
};

}  // namespace tarn::data
