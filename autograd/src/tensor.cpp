// Tensor's members that concern its gradient, and those that change it in place.
#include <tarn/core/elementwise.hpp>

#include "node.hpp"

namespace tarn {
namespace {

std::shared_ptr<Node> make_leaf(const Array& value) {
  core::check_floating("requires_grad", value.dtype());
  return std::make_shared<Node>("leaf", value);
}

void check_unrecorded(std::string_view op, const Tensor& target, const Tensor& source) {
  if (!needs_grad(target) && !needs_grad(source)) return;
  // NoGrad is right only for an update of a weight. Anywhere else it would drop a part of the gradient.
  const bool updates_weight = needs_grad(target) && is_leaf(target);
  fail(op, ": a change in place is not recorded, but the tensor of shape ",
       needs_grad(target) ? target.shape() : source.shape(), " requires a gradient; ",
       updates_weight ? "to update a weight, use tarn::NoGrad" : "make a new tensor, as in x = x + y");
}

const Tensor& update(std::string_view name, core::Binary op, const Tensor& target, const Operand& other) {
  const Tensor operand = other.beside(target);
  check_unrecorded(name, target, operand);
  core::binary_in_place(op, target.array(), operand.array());
  return target;
}

}  // namespace

Tensor::Tensor(Array value) {
  if (value.defined()) state_ = std::make_shared<State>(State{std::move(value), nullptr});
}

Tensor Tensor::requires_grad_(bool on) const {
  if (on == requires_grad()) return *this;
  if (!on) check(node()->is_leaf(), "requires_grad_: this tensor is the result of ", node()->name, "; use detach()");
  if (state().frozen == nullptr && on) state().frozen = make_leaf(array());
  std::swap(state().node, state().frozen);
  gradient_holder()->keeps_grad = on;
  return *this;
}

void Tensor::retain_grad() const {
  check(requires_grad(), "retain_grad: the tensor of shape ", shape(), " does not require a gradient");
  node()->keeps_grad = true;
}

Node* Tensor::gradient_holder() const { return requires_grad() ? node().get() : state().frozen.get(); }

Tensor Tensor::grad() const { return gradient_holder() != nullptr ? gradient_holder()->grad : Tensor(); }

void Tensor::set_grad(const Tensor& value) const {
  if (!value.defined()) return zero_grad();
  core::check_floating("set_grad", dtype());
  check(value.shape() == shape(), "set_grad: the gradient has shape ", value.shape(), ", but the tensor ", shape());
  const Array copy = Array::empty_like(array(), dtype());
  copy.copy_from(value.array());
  if (gradient_holder() == nullptr) state().frozen = make_leaf(array());
  gradient_holder()->grad = Tensor(copy);
}

HookHandle Tensor::register_hook(std::function<Tensor(const Tensor&)> hook) const {
  check(requires_grad(), "register_hook: the tensor of shape ", shape(), " does not require a gradient");
  check(hook != nullptr, "register_hook: the function is empty");
  return node()->hooks.add(std::move(hook));
}

void Tensor::zero_grad() const {
  if (gradient_holder() != nullptr) gradient_holder()->grad = {};
}

void Tensor::backward(const Tensor& seed, const BackwardOptions& options) const {
  check(requires_grad(), "backward: the tensor of shape ", shape(),
        " has no history; no input requires a gradient, or it was computed under NoGrad");
  check(seed.defined() || numel() == 1, "backward: a tensor of shape ", shape(),
        " needs a seed of that shape, or reduce it to one number");
  if (seed.defined())
    check(seed.shape() == shape(), "backward: the seed has shape ", seed.shape(), ", but the tensor ", shape());
  const Tensor start = seed.defined() ? seed : Tensor(Array::full(shape(), 1, dtype()));
  std::vector<Arrival> arrivals = propagate(*this, start, options.retain_graph);
  // All that can fail, as an allocation can, comes before any gradient changes.
  for (auto& [leaf, total] : arrivals) {
    if (leaf->grad.defined()) accumulate(total, leaf->grad);
    if (!Node::owns_data(total)) total = Tensor(total.array().clone());
  }
  for (auto& [leaf, total] : arrivals) leaf->grad = std::move(total);
}

const Tensor& Tensor::copy_(const Operand& source) const {
  const Tensor& values = source.exact();
  check_unrecorded("copy_", *this, values);
  array().copy_from(values.array());
  return *this;
}

const Tensor& Tensor::operator+=(const Operand& other) const { return update("add_", core::Binary::add, *this, other); }
const Tensor& Tensor::operator-=(const Operand& other) const { return update("sub_", core::Binary::sub, *this, other); }
const Tensor& Tensor::operator*=(const Operand& other) const { return update("mul_", core::Binary::mul, *this, other); }
const Tensor& Tensor::operator/=(const Operand& other) const { return update("div_", core::Binary::div, *this, other); }

void Tensor::set_data(const Array& value) const {
  check(value.defined() && value.shape() == shape(), "set_data: needs an array of shape ", shape(), ", got ",
        value.shape());
  if (!requires_grad() && !is_floating(value.dtype())) state().frozen = nullptr;
  if (Node* leaf = gradient_holder()) {
    check(leaf->is_leaf(), "set_data: this tensor is the result of ", leaf->name);
    core::check_floating("set_data", value.dtype());
    leaf->dtype = value.dtype();
    if (leaf->grad.defined()) leaf->grad = leaf->grad.to(value.dtype());
  }
  array().mutable_bytes();  // To ops that saved this tensor, it has changed.
  state().value = value;
}

Tensor Operand::beside(const Operand& partner) const {
  if (!is_number_) return tensor_;
  const DType own = tensor_.dtype();
  const DType other = partner.tensor_.dtype();
  if (is_floating(other) && !partner.is_number_) return tensor_.to(other);
  return is_floating(own) ? tensor_.to(float32) : tensor_;
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << (tensor.defined() ? tensor.array() : Array());
}

}  // namespace tarn
