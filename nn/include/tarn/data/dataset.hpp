#pragma once

#include <tarn/autograd/tensor.hpp>

#include <filesystem>

namespace tarn::data {

/// An input and its target, or a batch of each. The target is undefined for data without labels.
struct Example {
  Tensor input, target;
};

/// Examples by number. `get` may be called from several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;
  virtual Index size() const = 0;
  /// Example `i`, in [0, size()). Inputs are (C, spatial...) or (features), of any dtype.
  virtual Example get(Index i) const = 0;
};

/// The slices of two tensors along their first axis. They are not copied.
class TensorDataset : public Dataset {
 public:
  explicit TensorDataset(const Tensor& inputs, const Tensor& targets = {});
  Index size() const override { return inputs_.size(0); }
  Example get(Index i) const override;

 private:
  Tensor inputs_, targets_;
};

enum class Split { train, test };

/// One split of an MNIST-style folder: uint8 images (1, H, W) with int64 labels. It finds the IDX files under their
/// usual names, plain or gzip.
TensorDataset load_mnist(const std::filesystem::path& folder, Split split);

}  // namespace tarn::data
