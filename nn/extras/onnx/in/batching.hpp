// A file may fix its batch size. A larger input is then several of the file's batches, and each must get what it would
// get alone. A node that works on each row by itself takes them all at once; any other takes one after another.
#pragma once

#include "operators.hpp"

namespace tarn::onnx {

/// One tensor of the graph, for all the file's batches in a call.
struct Batched {
  enum Kind {
    shared,  ///< One tensor, which is the same for each.
    joined,  ///< One tensor, which has theirs one after another along its first axis.
    apart    ///< A tensor for each, as they have no axis or differ in shape.
  };
  std::vector<Tensor> tensors{Tensor()};
  Kind kind = shared;
};

/// The node's outputs. `call` has the batch sizes, and no tensors.
std::vector<Batched> run_batched(const Node& node, const Kernel& kernel, const std::vector<Batched>& inputs, Args call);

/// An output of the graph, with a row for each sample of the call.
Tensor rows_of(const Batched& output, const Args& call);

}  // namespace tarn::onnx
