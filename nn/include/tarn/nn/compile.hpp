#pragma once

#include <tarn/nn/borrowed.hpp>
#include <tarn/nn/forward.hpp>

namespace tarn::graph {
class Plans;
}  // namespace tarn::graph

namespace tarn::detail {

inline constexpr const char* model_ended =
    "compile: the model has ended or was moved, and a compiled one only borrows it; keep the model for as long";

template <class M>
concept PlainLayer = std::derived_from<M, nn::Layer> && std::is_invocable_r_v<Tensor, M&, const Tensor&>;

template <class Argument>
void collect_tensors(const Argument& argument, std::vector<Tensor>& tensors) {
  if constexpr (std::same_as<Argument, Tensor>) tensors.push_back(argument);
  if constexpr (std::derived_from<Argument, std::vector<Tensor>>)
    tensors.insert(tensors.end(), argument.begin(), argument.end());
}

}  // namespace tarn::detail

namespace tarn::nn {

/// For `compile`.
struct CompileOptions {
  /// A graph is fused only once so many further calls have brought it again, and runs op by op until then. That saves
  /// planning where most shapes come only once.
  Index checks = 0;
};

/// The graphs of a compiled model. Copies share them.
class CompiledGraphs {
 public:
  /// So many graphs are kept for each piece of a call. The one that was used longest ago makes room for a new one.
  static constexpr Index most_graphs = 16;

  explicit CompiledGraphs(const CompileOptions& options);

  /// Calls `function`, but puts its ops off, and runs them fused. The arguments are its data.
  void run(const std::vector<Tensor>& arguments, core::Callback<> function) const;
  /// Why the last call had to run ops before `forward` had ended. Empty if it was one graph.
  std::string why_eager() const;
  /// The graphs that the last call ran, an op a line.
  std::string graph() const;
  /// How many graphs are kept now.
  Index graph_count() const;
  /// Forgets all graphs, which frees their memory.
  void reset() const;

 private:
  friend class Compiled;
  std::shared_ptr<graph::Plans> plans_;
};

/// What `compile` gives for a layer. It borrows the model, and throws once that has ended.
class Compiled : public Layer, public CompiledGraphs {
 public:
  explicit Compiled(const Layer& model, const CompileOptions& options = {});
  explicit Compiled(const Layer&& model, const CompileOptions& options = {}) = delete;
  TARN_DECLARE_SPECIAL_MEMBERS(Compiled);

  Tensor forward(const Tensor& x) const override;
  Shape output_shape(const Shape& input) const override;

 private:
  const Module& unwrapped() const override { return model_->unwrapped(); }
  bool is_a_model() const override { return false; }

  detail::Borrowed<const Layer> model_;
};

/// The same for a module whose `forward` takes and gives anything else. Modes and parameters stay with the model.
template <std::derived_from<Module> M>
class CompiledModule : public CompiledGraphs {
 public:
  CompiledModule(M& model, const CompileOptions& options)
      : CompiledGraphs(options), model_(model, detail::model_ended) {}

  /// What the model's `forward` gives for these arguments.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    std::vector<Tensor> data;
    (detail::collect_tensors(arguments, data), ...);
    const auto call = [&] { return detail::call_model(*model_, std::forward<Arguments>(arguments)...); };
    std::optional<decltype(call())> result;
    run(data, [&] { result.emplace(call()); });
    return std::move(result).value();
  }
  /// The same.
  template <class... Arguments>
  auto forward(Arguments&&... arguments) const {
    return (*this)(std::forward<Arguments>(arguments)...);
  }

 private:
  detail::Borrowed<M> model_;
};

/// A quicker `model`, with the same values, gradients and side effects; see docs/compile.md.
inline Compiled compile(const Layer& model, const CompileOptions& options = {}) { return Compiled(model, options); }
/// A temporary would end before the result does.
Compiled compile(const Layer&& model, const CompileOptions& options = {}) = delete;
/// The same for a module with several inputs or outputs, and for a layer whose call has them, as a GRU's does.
template <std::derived_from<Module> M>
requires(!detail::PlainLayer<M>) CompiledModule<M> compile(M& model, const CompileOptions& options = {}) {
  return {model, options};
}
/// The same for a function from a list of tensors to a list.
Forward compile(Forward forward, const CompileOptions& options = {});

}  // namespace tarn::nn
