#include <tarn/autograd/create.hpp>
#include <tarn/autograd/tape.hpp>
#include <tarn/core/finally.hpp>
#include <tarn/nn/module.hpp>

#include <cxxabi.h>
#include <cstdlib>
#include <set>

namespace tarn::nn {
namespace {

// Set while a layer runs only to show its output shape, when it must not change its statistics.
thread_local bool rehearsing = false;

}  // namespace

void Module::check_new_name(const std::string& name) const {
  const auto taken = [&](const auto& list) {
    return std::any_of(list.begin(), list.end(), [&](const auto& entry) { return entry.first == name; });
  };
  check(!name.empty() && name.find('.') == std::string::npos, "Module: a name must not be empty or hold a dot, got '",
        name, "'");
  check(!taken(parameters_) && !taken(buffers_) && !taken(children_), "Module: the name '", name,
        "' is already in use");
}

Tensor Module::parameter(const std::string& name, const Tensor& value) {
  check_new_name(name);
  const Tensor leaf = is_leaf(value) ? value : value.detach();
  return parameters_.emplace_back(name, leaf.requires_grad_()).second;
}

Tensor Module::buffer(const std::string& name, const Tensor& value) {
  check_new_name(name);
  return buffers_.emplace_back(name, value.detach()).second;
}

void Module::adopt(const std::string& name, std::shared_ptr<Module> child) {
  check_new_name(name);
  check(child != nullptr, "Module: the child '", name, "' is null");
  children_.emplace_back(name, std::move(child));
}

void Module::collect(const std::string& prefix, bool with_buffers, NamedTensors& into) const {
  for (const auto& [name, tensor] : parameters_) into.emplace_back(prefix + name, tensor);
  for (const auto& [name, tensor] : buffers_) {
    if (with_buffers) into.emplace_back(prefix + name, tensor);
  }
  for (const auto& [name, child] : children_) child->collect(prefix + name + ".", with_buffers, into);
}

NamedTensors Module::named_parameters() const {
  NamedTensors all;
  collect("", false, all);
  std::set<const Array*> seen;  // Copies of a tensor share one Array.
  NamedTensors distinct;
  for (const auto& entry : all) {
    if (seen.insert(&entry.second.array()).second) distinct.push_back(entry);
  }
  return distinct;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const auto& entry : named_parameters()) tensors.push_back(entry.second);
  return tensors;
}

NamedTensors Module::named_tensors() const {
  NamedTensors all;
  collect("", true, all);
  return all;
}

TensorMap Module::state_dict() const {
  TensorMap state;
  for (const auto& [name, tensor] : named_tensors()) state[name] = tensor.detach();
  return state;
}

void Module::train(bool on) {
  training_ = on;
  for (const auto& child : children_) child.second->train(on);
}

bool Module::is_training() const { return training_ && !rehearsing; }

void Module::to(DType dtype) {
  core::check_floating("Module::to", dtype);
  for (const auto& [name, tensor] : named_tensors()) {
    if (is_floating(tensor.dtype()) && tensor.dtype() != dtype) tensor.set_data(tensor.array().to(dtype));
  }
}

void Module::zero_grad() const {
  for (const Tensor& tensor : parameters()) tensor.zero_grad();
}

void Module::requires_grad_(bool on) const {
  for (const Tensor& tensor : parameters()) tensor.requires_grad_(on);
}

std::string Module::describe() const {
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(typeid(*this).name(), nullptr, nullptr, nullptr), std::free);
  const std::string name = full != nullptr ? full.get() : "Module";
  return name.substr(name.rfind(':', name.find('<')) + 1);
}

Shape Layer::output_shape(const Shape& input) const {
  const NoGrad no_grad;
  const core::Finally restore([was = std::exchange(rehearsing, true)] { rehearsing = was; });
  const TensorMap state = state_dict();
  const bool doubles =
      std::any_of(state.begin(), state.end(), [](const auto& entry) { return entry.second.dtype() == float64; });
  return forward(zeros(input, doubles ? float64 : float32)).shape();
}

}  // namespace tarn::nn
