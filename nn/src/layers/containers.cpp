#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/nn/containers.hpp>

#include <typeinfo>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

Sequential first_of(Sequential& first, const Sequential& second) {
  detail::draw_in_order({&first, &second});
  return std::move(first);
}

}  // namespace

Lambda::Lambda(std::function<Tensor(const Tensor&)> function) : function_(std::move(function)) {
  check(function_ != nullptr, "Lambda: the function is empty");
}

TARN_DEFINE_SPECIAL_MEMBERS(Sequential);

std::size_t Sequential::position(Index i) const {
  check(i >= -size() && i < size(), "Sequential: there is no layer ", i, " among ", size());
  return static_cast<std::size_t>(i < 0 ? i + size() : i);
}

void Sequential::append(const std::shared_ptr<Layer>& layer) {
  layers_.emplace_back(add(std::to_string(first_key_ + size()), layer));
}

void Sequential::put(Index i, const std::shared_ptr<Layer>& layer) {
  replace_child(std::to_string(first_key_ + static_cast<Index>(position(i))), layer);
  layers_[position(i)] = *layer;
}

Sequential Sequential::slice(Index start, Index stop) const {
  const auto bound = [&](Index i) { return std::clamp<Index>(i < 0 ? i + size() : i, 0, size()); };
  Sequential part;
  part.first_key_ = first_key_ + bound(start);
  for (Index i = bound(start); i < bound(stop); ++i) {
    part.share_child(*this, std::to_string(first_key_ + i));
    part.layers_.emplace_back((*this)[i]);
  }
  return part;
}

Tensor Sequential::forward(const Tensor& input) const {
  Tensor x = input;
  for (const Layer& layer : *this) x = layer(x);
  return x;
}

Shape Sequential::output_shape(const Shape& input) const {
  if (typeid(*this) != typeid(Sequential)) return Layer::output_shape(input);  // It may have a forward of its own.
  Shape shape = input;
  for (const Layer& layer : *this) with_key_in_errors(layer, [&] { shape = layer.output_shape(shape); });
  return shape;
}

Residual::Residual(Sequential body_layers, Sequential shortcut_layers)
    : body(add("body", first_of(body_layers, shortcut_layers))),
      shortcut(add("shortcut", std::move(shortcut_layers))) {}

Tensor Residual::forward(const Tensor& x) const {
  const Tensor main = body(x);
  const Tensor side = shortcut(x);
  check(main.shape() == side.shape() || core::broadcast("Residual", main.shape(), side.shape()) == main.shape(),
        "Residual: the body gives ", main.shape(), " but the shortcut ", side.shape());
  return main + side;
}

Branches::Branches(const char* name, Sequential layers) : branches(add("branches", std::move(layers))) {
  check(branches.size() > 0, name, ": needs at least one branch");
}

Tensor Multiply::forward(const Tensor& x) const {
  Tensor product = branches[0](x);
  for (Index i = 1; i < branches.size(); ++i) {
    const Tensor factor = branches[i](x);
    // A gate (N, C) would otherwise line up with the last two axes of (N, C, H, W).
    check(factor.dim() == product.dim(), "Multiply: the branches must give one rank, got ", product.shape(), " and ",
          factor.shape());
    product = product * factor;
  }
  return product;
}

Tensor Concat::forward(const Tensor& x) const {
  std::vector<Tensor> outputs;
  for (const Layer& branch : branches) outputs.push_back(branch(x));
  return cat(outputs, dim);
}

}  // namespace tarn::nn
