// What `summary` is made of, for other tools that look at a model without changing it.
#pragma once

#include <tarn/core/random.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// While one exists, the layers of this thread run only to show their output shapes: as in eval mode, under NoGrad,
/// without hooks, and with a random stream of their own.
class DryRun {
 public:
  /// Gets a layer and the shape of its output.
  using Listener = std::function<void(const Layer& layer, const Shape& output)>;

  /// `listener` is told of each call of a layer, when that ends.
  [[nodiscard]] explicit DryRun(Listener listener = {});
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

  /// Whether this thread is in one.
  static bool is_active();

 private:
  friend class Layer;
  Listener listener_;
  const DryRun* outer_;
  NoGrad no_grad_;
  RandomScope stream_{RandomState{}};
};

/// A count as tables have it, such as 12,345.
std::string with_commas(Index count);

/// The table that `summary` prints.
class LayerTable {
 public:
  /// It starts with a row for the input.
  explicit LayerTable(const Shape& input) : rows_{{"layer", "output", "parameters"}, {"    input", text(input), ""}} {}

  /// Appends a row, which counts those of `parameters` that no row before it has.
  void add(const std::string& layer, const Shape& output, const std::vector<Tensor>& parameters);
  /// The text, with the total of `parameters` as its last row.
  std::string finish(const std::vector<Tensor>& parameters);

 private:
  std::vector<std::array<std::string, 3>> rows_;
  std::map<const Array*, Tensor> counted_;
};

}  // namespace tarn::nn
