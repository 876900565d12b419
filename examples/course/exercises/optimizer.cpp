// Step 5: two optimisers. Read "An optimiser" in chapter 3.
//
// Both work on a parameter's `value` directly, so nothing goes on the tape. You can use your own arithmetic, or `flat`
// from pond/flat.hpp, with which xtensor makes one loop of each formula. A gradient need not be contiguous.
#include <cmath>

#include "pond/flat.hpp"

namespace pond {

void Optimizer::zero_grad() {
  // A gradient that is not there is Array().
  todo("Optimizer::zero_grad");
}

SGD::SGD(const std::vector<Tensor>& trained, float learning_rate) : Optimizer(trained, learning_rate) {
  // Each parameter needs a velocity of its own shape, which starts at 0.
  todo("SGD::SGD");
}

void SGD::step() {
  // velocity = 0.9 * velocity + gradient, and then value -= rate * velocity. Skip a parameter without a gradient.
  todo("SGD::step");
}

Adam::Adam(const std::vector<Tensor>& trained, float learning_rate) : Optimizer(trained, learning_rate) {
  // Two arrays of zeros for each parameter. Copies of one Array would share their memory.
  todo("Adam::Adam");
}

void Adam::step() {
  // Chapter 3 has the three formulas. `steps` is 1 in the first step.
  todo("Adam::step");
}

}  // namespace pond
