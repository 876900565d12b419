#include <tarn/autograd/math.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/conv.hpp>
#include <tarn/nn/layers.hpp>
#include <tarn/nn/norm.hpp>

#include <typeinfo>

namespace tarn::nn {
namespace {

// The layer if it is exactly one of these classes. A user's subclass may have a forward of its own.
template <class Base, class... Exact>
const Base* exactly(const Layer* layer) {
  const bool matches = layer != nullptr && ((typeid(*layer) == typeid(Exact)) || ...);
  return matches ? static_cast<const Base*>(layer) : nullptr;
}

}  // namespace

Layer& Sequential::operator[](Index i) const {
  check(i >= -size() && i < size(), "Sequential: there is no layer ", i, " among ", size());
  return *layers_[static_cast<std::size_t>(i < 0 ? i + size() : i)];
}

Tensor Sequential::forward(const Tensor& input) const {
  Tensor x = input;
  const auto at = [&](std::size_t i) { return i < layers_.size() ? layers_[i] : nullptr; };
  const auto norm_at = [&](std::size_t i) { return exactly<BatchNorm, BatchNorm1d, BatchNorm2d, BatchNorm3d>(at(i)); };
  for (std::size_t next = 0; next < layers_.size();) {
    const auto take_relu = [&] { return exactly<ReLU, ReLU>(at(next)) != nullptr && ++next > 0; };
    const std::size_t i = next++;
    if (const Conv* conv = exactly<Conv, Conv1d, Conv2d, Conv3d>(at(i))) {
      const BatchNorm* norm = norm_at(next);
      if (norm != nullptr && !grad_enabled() && norm->folds_into(*conv, x)) {
        ++next;
        x = conv->convolver().normalized(x, conv->weight, conv->bias, norm->normalizer(take_relu()));
      } else {
        x = conv->convolver()(x, conv->weight, conv->bias, take_relu());
      }
    } else if (const BatchNorm* norm = norm_at(i)) {
      x = norm->run(x, take_relu());
    } else {
      x = layers_[i]->forward(x);
    }
  }
  return x;
}

Shape Sequential::output_shape(const Shape& input) const {
  if (exactly<Sequential, Sequential>(this) == nullptr) return Layer::output_shape(input);
  Shape shape = input;
  for (const Layer* layer : layers_) shape = layer->output_shape(shape);
  return shape;
}

Tensor Residual::forward(const Tensor& x) const {
  const Tensor main = body(x);
  const Tensor side = shortcut(x);
  check(main.shape() == side.shape() || core::broadcast("Residual", main.shape(), side.shape()) == main.shape(),
        "Residual: the body gives ", main.shape(), " but the shortcut ", side.shape());
  return main + side;
}

}  // namespace tarn::nn
