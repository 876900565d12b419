// Tensor's members that concern its gradient, and the tensor itself.
#include <tarn/core/parallel.hpp>

#include <cstdio>
#include <cstring>

#include "node.hpp"

namespace tarn {
namespace {

std::shared_ptr<Node> make_leaf(const Array& value) {
  core::check_floating("requires_grad", value.dtype());
  return std::make_shared<Node>("leaf", value);
}

}  // namespace

Tensor::Tensor(Array value) {
  if (value.defined()) state_ = std::make_shared<State>(std::move(value));
}

void Tensor::compute(const char* reason) const {
  check(!core::modes().replays || core::modes().deferred != nullptr, "compile: an op's value uses a tensor of shape ",
        shape(), " that is not among its inputs; give that to `apply`, and do not keep it in the struct");
  core::Deferred::finish_numbered(state_->capture, reason);
  check(!is_pending(), "tensor: the one of shape ", shape(),
        " has no values, as the compiled model that made it failed");
}

void Tensor::refuse_undefined() {
  fail(
      "tensor: it is undefined, as a gradient is before backward, after zero_grad, and for the result of an op without "
      "retain_grad; or as an input is that an op's `reads` leaves out");
}

std::string Tensor::describe() const {
  if (!defined()) return "undefined";
  const std::string history = !requires_grad()    ? "no history"
                              : node()->is_leaf() ? "leaf"
                                                  : "result of " + node()->name;
  const bool has_grad = gradient_holder() != nullptr && gradient_holder()->grad.defined();
  return text(dtype(), ' ', shape(), ", strides ", strides(), ", ", history, has_grad ? ", has a gradient" : "");
}

Array Tensor::in_order_as(DType dtype) const { return array().to(dtype).contiguous(); }

void Tensor::read_item(DType dtype, void* value) const {
  check(numel() == 1, "item: needs a tensor of one element, got shape ", shape());
  std::memcpy(value, array().to(dtype).bytes(), static_cast<std::size_t>(size_of(dtype)));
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

Node* Tensor::gradient_holder() const { return node() != nullptr ? node().get() : state().frozen.get(); }

Tensor Tensor::grad() const {
  static std::atomic<bool> has_warned = false;
  if (!is_leaf(*this) && !node()->keeps_grad && !node()->grad.defined() && !has_warned.exchange(true))
    std::fputs("tarn: warning: the result of an op keeps no gradient; call retain_grad() on it before backward\n",
               stderr);
  return gradient_holder() != nullptr ? gradient_holder()->grad : Tensor();
}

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
  array().writable_bytes();  // To ops that saved this tensor, it has changed.
  state().value = value;
}

Tensor Operand::promoted_for(const Operand& partner) const {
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
