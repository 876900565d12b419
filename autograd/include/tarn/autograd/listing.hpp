// The ops that a function ran, for a writer of another format to read.
#pragma once

#include <tarn/autograd/meaning.hpp>
#include <tarn/autograd/replay.hpp>
#include <tarn/core/elementwise.hpp>

namespace tarn::graph {

/// Variables go by their positions. The first stands for a tensor that is left out, and the second is the input.
struct Listing {
  struct Variable {
    Shape shape;
    DType dtype;
    Tensor given;  ///< Defined for a weight or a constant.
  };
  struct Step {
    std::string name, layer;
    Meaning meaning;
    std::optional<core::Formula> formula;
    std::vector<std::size_t> inputs;
    std::size_t output, extra;
    std::shared_ptr<const void> op;  ///< What the meaning points into.
  };

  std::vector<Variable> variables;
  std::vector<Step> steps;
  std::size_t output = 0;
};

/// Runs `function` on `x`. Throws, with the reason, if it does anything that a list of ops cannot.
Listing list_ops(const Function& function, const Tensor& x);

}  // namespace tarn::graph
