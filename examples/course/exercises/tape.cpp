// Step 3: the tape. Read chapter 2.
#include <algorithm>
#include <map>
#include <set>

#include "pond/pond.hpp"

namespace pond {

Tensor record(const Array& value, const std::vector<Tensor>& inputs, const Backward& backward) {
  // If no input requires a gradient, the result is just `constant(value)`. Otherwise it requires one too, and its Node
  // holds the inputs and the function.
  todo("record");
}

void backward(const Tensor& result, const Array& seed) {
  // First list the nodes that require a gradient, each once and after all of its inputs: a depth-first search does
  // that. Then go through the list from the end, with a std::map from each node to the sum of the shares that it has
  // got so far. A leaf adds that sum to its `grad`, which may not be there yet. Any other node calls its `backward`,
  // and sends the results to its inputs.
  todo("backward");
}

// This op is given, as a pattern for the others. `[=]` lets the function keep a and b.
Tensor add(const Tensor& a, const Tensor& b) {
  return record(a->value + b->value, {a, b}, [=](const Array& grad) {
    return std::vector{sum_to(grad, a->value.shape), sum_to(grad, b->value.shape)};
  });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  // Each factor gets the gradient times the other factor.
  todo("multiply");
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  // Call `matmul_kernel` for all three products. Chapter 2 has the two gradients.
  todo("matmul");
}

Tensor relu(const Tensor& x) {
  // `map` takes a lambda that captures nothing. The slope is 1 where x is above 0, and else 0.
  todo("relu");
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  // The gradient has the new shape, and must get the old one back.
  todo("reshape");
}

}  // namespace pond
