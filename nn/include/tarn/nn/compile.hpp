#pragma once

#include <tarn/nn/borrowed.hpp>
#include <tarn/nn/forward.hpp>

namespace tarn::graph {
class Plans;
}  // namespace tarn::graph

namespace tarn::nn {

/// For `compile`.
struct CompileOptions {
  /// A graph is fused only once so many further calls have brought it again, and runs op by op until then. That saves
  /// planning where most shapes come only once.
  Index checks = 0;
};

/// What `compile` gives: a layer that runs its model's `forward`, but puts the ops off, and runs them fused. It borrows
/// the model, and throws once that has ended. Copies share their graphs.
class Compiled : public Layer {
 public:
  /// So many graphs are kept for each piece of a call. The one that was used longest ago makes room for a new one.
  static constexpr Index most_graphs = 16;

  explicit Compiled(const Layer& model, const CompileOptions& options = {});
  explicit Compiled(const Layer&& model, const CompileOptions& options = {}) = delete;
  TARN_DECLARE_SPECIAL_MEMBERS(Compiled);

  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override;

  /// Why the last call had to run ops before `forward` had ended. Empty if it was one graph.
  std::string why_eager() const;
  /// The graphs that the last call ran, an op a line.
  std::string graph() const;
  /// How many graphs are kept now.
  Index graph_count() const;
  /// Forgets all graphs, which frees their memory.
  void reset() const;

 private:
  const Module& unwrapped() const override { return model_->unwrapped(); }
  bool is_a_model() const override { return false; }

  detail::Borrowed<const Layer> model_;
  std::shared_ptr<graph::Plans> plans_;
};

/// A quicker `model`, with the same values, gradients and side effects; see docs/compile.md.
inline Compiled compile(const Layer& model, const CompileOptions& options = {}) { return Compiled(model, options); }
/// A temporary would end before the result does.
Compiled compile(const Layer&& model, const CompileOptions& options = {}) = delete;
/// The same for a function from a list of tensors to a list.
Forward compile(Forward forward, const CompileOptions& options = {});

}  // namespace tarn::nn
