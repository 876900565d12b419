// Hashes that tell whether data or weights have changed. They are the same on every platform, which std::hash is not.
#pragma once

#include <tarn/nn/module.hpp>

#include <mutex>

namespace tarn::training {

/// The hash of two things in their order.
std::uint64_t mixed(std::uint64_t hash, std::uint64_t more);
std::uint64_t hash_of(std::string_view bytes);
std::uint64_t hash_of(const Tensor& tensor);

/// Tells whether a model's parameters and buffers still have the values that they had.
class WeightWatch {
 public:
  explicit WeightWatch(const nn::Module& model) { accept(model); }

  bool has_changed(const nn::Module& model);
  /// Takes the present values for the ones to compare with.
  void accept(const nn::Module& model);

 private:
  // Each tensor's storage and its count of writes. While these stay the same, the values need not be read.
  using Versions = std::vector<std::pair<std::shared_ptr<core::Storage>, std::uint64_t>>;
  static Versions versions_of(const nn::Module& model);

  std::mutex mutex_;
  Versions versions_;
  std::uint64_t hash_ = 0;
};

}  // namespace tarn::training
