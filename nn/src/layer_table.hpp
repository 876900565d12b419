#pragma once

#include <tarn/autograd/tensor.hpp>

#include <map>

namespace tarn::nn {

/// What `summary` prints. A layer's row counts the parameters that no row before it has.
class LayerTable {
 public:
  explicit LayerTable(const Shape& input) : rows_{{"layer", "output", "parameters"}, {"    input", text(input), ""}} {}

  void add(const std::string& layer, const Shape& output, const std::vector<Tensor>& parameters);
  /// The text, with a total of these.
  std::string finish(const std::vector<Tensor>& parameters);

 private:
  std::vector<std::array<std::string, 3>> rows_;
  std::map<const Array*, Tensor> counted_;
};

}  // namespace tarn::nn
