#pragma once

#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// For `compile`.
struct CompileOptions {
  /// So many further calls are traced too. If their graphs differ from the first, as when `forward` counts its calls or
  /// has a random generator of its own, that kind of call runs eagerly from then on.
  Index checks = 0;
};

/// What `compile` gives: a layer that computes what its model does, from a graph of the model's ops. It follows the
/// model's weights, layers and mode, and must not outlive it. Copies share their graphs.
class Compiled : public Layer {
 public:
  /// So many graphs are kept. The one that was used longest ago makes room for a new one.
  static constexpr Index most_graphs = 16;

  explicit Compiled(const Layer& model, const CompileOptions& options = {});
  explicit Compiled(const Layer&& model, const CompileOptions& options = {}) = delete;
  TARN_DECLARE_SPECIAL_MEMBERS(Compiled);

  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override;

  /// Why the last call ran the model's own `forward`. Empty if it ran a graph.
  std::string why_eager() const;
  /// The graph that the last call ran, an op a line. Empty if it ran none.
  std::string graph() const;
  /// How many graphs are kept now. A kind of call that runs eagerly counts as one.
  Index graph_count() const;
  /// Forgets all graphs. Call it after a change that a trace cannot see, such as one to a `double` member.
  void reset() const;

 private:
  class Cache;
  const Module& mode_owner() const override { return model_->mode_owner(); }

  const Layer* model_;
  CompileOptions options_;
  std::shared_ptr<Cache> cache_;
};

/// A quicker `model`. Its `forward` is traced once for each shape of input and each mode; see docs/compile.md.
inline Compiled compile(const Layer& model, const CompileOptions& options = {}) { return Compiled(model, options); }
/// A temporary would end before the result does.
Compiled compile(const Layer&& model, const CompileOptions& options = {}) = delete;

}  // namespace tarn::nn
