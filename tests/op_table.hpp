// One table of ops drives the comparison with PyTorch, the gradient checks and `./run bench ops`. reference/op_table.py
// has its twin and each row's inputs, which come here through the metadata of reference/ops.safetensors.
#pragma once

#include <tarn/tarn.hpp>

using OpFunction = std::function<tarn::Tensor(const std::vector<tarn::Tensor>&)>;

const std::map<std::string, OpFunction>& op_table();

/// Uniform inputs from a description such as "real 2 3;labels 3 2", in which labels have their bound and then a shape.
/// Floating ones but targets require gradients.
std::vector<tarn::Tensor> make_inputs(const std::string& description, bool channels_last);
