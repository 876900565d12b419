// ONNX does not say which tensors were learned. This works it out from where they are used.
#pragma once

#include "../model.hpp"

namespace tarn::onnx {

struct Weight {
  std::string key;  ///< In the state_dict.
  Tensor value;
  bool is_trained;  ///< If not, it is a running moment.
};

/// The weights of a sorted model whose operators are all known, by their names in the graph. Those that the file has as
/// constants, or has merged because they were equal, become initializers of their own. What is not used goes.
std::map<std::string, Weight> find_weights(Model& model);

}  // namespace tarn::onnx
