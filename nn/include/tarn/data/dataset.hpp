#pragma once

#include <tarn/autograd/tensor.hpp>

namespace tarn::data {

/// An input and its target, or a batch of each. The target is undefined for data without labels.
struct Example {
  Tensor input, target;
};

/// Examples by number. `get` may be called from several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;
  /// The number of examples.
  virtual Index size() const = 0;
  /// Example `i`, in [0, size()). Inputs are (C, spatial...) or (features), of any dtype.
  virtual Example get(Index i) const = 0;
};

/// The slices of two tensors along their first axis. The tensors are shared, but `get` gives copies, which an
/// augmentation may write to.
class TensorDataset : public Dataset {
 public:
  explicit TensorDataset(const Tensor& inputs, const Tensor& targets = {});
  Index size() const override { return inputs_.size(0); }
  Example get(Index i) const override;

 private:
  Tensor inputs_, targets_;
};

/// Some examples of another dataset.
class Subset : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::vector<Index> positions);
  Index size() const override { return std::ssize(positions_); }
  Example get(Index i) const override { return whole_->get(position(i)); }
  /// Where example `i` is in the whole.
  Index position(Index i) const;

 private:
  std::shared_ptr<const Dataset> whole_;
  std::vector<Index> positions_;
};

/// The rest, and a random share of the examples, rounded up. Both keep the order of the whole.
std::pair<Subset, Subset> random_split(const std::shared_ptr<const Dataset>& whole, double share, std::uint64_t seed);

/// The class number of each example, as int64. It reads them all.
Tensor labels_of(const Dataset& dataset);

/// As `random_split`, but each class gives that share of its examples, and keeps at least one among the rest. Give the
/// labels if they are at hand.
std::pair<Subset, Subset> stratified_split(const std::shared_ptr<const Dataset>& whole, double share,
                                           std::uint64_t seed, const Tensor& labels = {});

/// For each class, the weight with which all that have examples count equally: 1 if they are equally common. It serves
/// `cross_entropy`, and `index_select(weights, 0, labels)` serves a loader.
Tensor class_weights(const Tensor& labels, Index classes);

}  // namespace tarn::data
