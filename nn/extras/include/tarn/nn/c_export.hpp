// A model as a C file, for firmware, plug-ins and web pages. docs/c.md shows how to use one.
#pragma once

#include <tarn/data/loader.hpp>
#include <tarn/nn/forward.hpp>

namespace tarn::nn {

/// For `save_c`.
struct COptions {
  data::Normalization normalization{};  ///< It goes into the file, for each input, before the model.
  std::vector<std::string> classes{};
  /// Some hundred typical samples of each input, before normalisation. With them the file computes in 8-bit integers.
  std::vector<Tensor> int8_data{};
};

/// What one layer takes in a C file.
struct CLayerCost {
  std::string layer;
  Index flash_bytes = 0;  ///< Of its weights and tables.
  Index ram_bytes = 0;    ///< Those of the arena that are in use while it runs.
  Index multiply_adds = 0;
  bool uses_floats = false;
};

/// What `save_c` tells.
struct CReport {
  /// A row for each layer, and the totals.
  std::string table() const;

  std::vector<std::string> notes{};  ///< Where the file differs from the model, as for fractional pooling.
  std::vector<CLayerCost> layers{};
  Index flash_bytes = 0, arena_bytes = 0, multiply_adds = 0;
  Index peak_bytes = 0;  ///< Of the tensors that are alive at one time. The arena may be smaller, as they can overlap.
  bool is_quantized = false;
};

/// Writes what `forward` does in eval mode to inputs of exactly the examples' shapes, as `path` and a header beside it.
/// The path ends in .c, and its stem starts the names in C. Throws, naming the op and its layer, if one cannot be
/// written.
CReport save_c(const std::filesystem::path& path, const Module& model, const Forward& forward,
               const std::vector<Tensor>& examples, const COptions& options = {});
/// The same for the model's own `forward`.
template <class M>
CReport save_c(const std::filesystem::path& path, M&& model, const std::vector<Tensor>& examples,
               const COptions& options = {}) {
  return save_c(path, model, forward_of(model), examples, options);
}
/// The same for one input: a batch of one sample.
template <class M>
CReport save_c(const std::filesystem::path& path, M&& model, const Tensor& example, const COptions& options = {}) {
  return save_c(path, model, forward_of(model), {example}, options);
}

}  // namespace tarn::nn
