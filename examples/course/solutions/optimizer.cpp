// Step 5: two optimisers. Read "An optimiser" in chapter 3.
//
// Both work on a parameter's `value` directly, so nothing goes on the tape. You can use your own arithmetic, or `flat`
// from pond/flat.hpp, with which xtensor makes one loop of each formula. A gradient need not be contiguous.
#include <cmath>

#include "pond/flat.hpp"

namespace pond {

void Optimizer::zero_grad() {
  for (const Tensor& each : parameters) each->grad = Array();
}

SGD::SGD(const std::vector<Tensor>& trained, float learning_rate) : Optimizer(trained, learning_rate) {
  for (const Tensor& each : parameters) velocities.push_back(zeros(each->value.shape));
}

void SGD::step() {
  for (Index i = 0; i < std::ssize(parameters); ++i) {
    if (parameters[i]->grad.data == nullptr) continue;
    const Array grad = contiguous(parameters[i]->grad);
    auto velocity = flat(velocities[i]);
    velocity = 0.9F * velocity + flat(grad);
    flat(parameters[i]->value) -= rate * velocity;
  }
}

Adam::Adam(const std::vector<Tensor>& trained, float learning_rate) : Optimizer(trained, learning_rate) {
  for (const Tensor& each : parameters) {
    means.push_back(zeros(each->value.shape));
    squares.push_back(zeros(each->value.shape));
  }
}

void Adam::step() {
  ++steps;
  const auto mean_share = static_cast<float>(1 - std::pow(0.9, steps));
  const auto square_share = static_cast<float>(1 - std::pow(0.999, steps));
  for (Index i = 0; i < std::ssize(parameters); ++i) {
    if (parameters[i]->grad.data == nullptr) continue;
    const Array grad = contiguous(parameters[i]->grad);
    auto mean = flat(means[i]), square = flat(squares[i]);
    mean = 0.9F * mean + 0.1F * flat(grad);
    square = 0.999F * square + 0.001F * flat(grad) * flat(grad);
    flat(parameters[i]->value) -= rate * (mean / mean_share) / (xt::sqrt(square / square_share) + 1e-8F);
  }
}

}  // namespace pond
