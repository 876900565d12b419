// The tree of modules: what is registered in it, and what it lists.
#include <tarn/autograd/slot.hpp>

#include "shared_state.hpp"

namespace tarn::nn {
namespace {

NamedTensors each_once(const NamedTensors& all) {
  std::set<const Array*> seen;  // Copies of a tensor share one Array.
  NamedTensors distinct;
  for (const auto& entry : all) {
    if (seen.insert(&entry.second.array()).second) distinct.push_back(entry);
  }
  return distinct;
}

void list_modules(const std::string& key, Module& module, std::set<const Module*>& seen,
                  std::vector<std::pair<std::string, Module*>>& into) {
  if (!seen.insert(&module).second) return;
  into.emplace_back(key, &module);
  const std::string prefix = key.empty() ? key : key + ".";
  for (const auto& [name, child] : module.children()) list_modules(prefix + name, *child, seen, into);
}

}  // namespace

std::shared_ptr<Module> Module::owning(Module* module) { return std::shared_ptr<Module>(module); }

void Module::check_new_name(const std::string& name) const {
  check(!name.empty() && name.find('.') == std::string::npos, "Module: a name must not be empty or hold a dot, got '",
        name, "'");
  check(!names_.contains(name), "Module: the name '", name, "' is already in use");
}

Tensor Module::add_slot(const std::string& name, bool is_parameter, const Tensor& value) {
  check_new_name(name);
  names_[name] = slots_.size();
  slots_.push_back(std::make_shared<detail::Slot>(name, is_parameter, value, this));
  return detail::Slot::first_member(slots_.back());
}

Tensor Module::parameter(const std::string& name, const Tensor& value) {
  const Tensor leaf = value.defined() ? (is_leaf(value) ? value : value.detach()).requires_grad_() : value;
  detail::note_owner(leaf, name, shared_, typeid(*this));
  return add_slot(name, true, leaf);
}

Tensor Module::buffer(const std::string& name, const Tensor& value) {
  return add_slot(name, false, value.defined() ? value.detach() : value);
}

void Module::place(const std::string& name, const std::shared_ptr<Module>& child) {
  check(child != nullptr, "Module: the child '", name, "' is null");
  if (child.use_count() > 1) {  // Only then can it be a part of this tree already.
    for (const auto& entry : child->named_modules())
      check(entry.second != this, "Module: the child '", name, "' holds its own parent");
  }
  // Copies of one plain layer that go to several places are layers of their own, each in its own tree's mode.
  if (!child->is_child_ && child->children_.empty() && !child->shared_->parent.expired())
    child->shared_ = std::make_shared<SharedState>(SharedState{{}, child->told_to_train_, child->shared_->hooks});
  child->is_child_ = true;
  child->shared_->parent = shared_;
  child->shared_->name = name;
}

void Module::adopt(const std::string& name, const std::shared_ptr<Module>& child) {
  check_new_name(name);
  place(name, child);
  names_[name] = children_.size();
  children_.emplace_back(name, child);
  if (!shared_->training) child->eval();
}

void Module::replace_child(const std::string& name, const std::shared_ptr<Module>& child) {
  place(name, child);
  ++detail::changes_of_models();
  std::shared_ptr<Module>& entry = children_[names_.at(name)].second;
  child->train(entry->shared_->training);
  replaced_.push_back(std::exchange(entry, child));
}

void Module::share_child(const Module& parent, const std::string& name) {
  names_[name] = children_.size();
  children_.push_back(parent.children_[parent.names_.at(name)]);
  shared_->training = parent.shared_->training;
}

const graph::Scope& Module::scope() const { return *shared_; }

const Module::Children& Module::children() const {
  unwrapped();  // A borrowed child may have ended.
  return children_;
}

// Each module's parameters come before its buffers.
void Module::collect(const std::string& prefix, bool parameters, bool buffers, NamedTensors& into) const {
  const auto append = [&](bool is_parameter) {
    for (const auto& slot : slots_) {
      if (slot->is_parameter == is_parameter && slot->value().defined())
        into.emplace_back(prefix + slot->name, slot->value());
    }
  };
  if (parameters) append(true);
  if (buffers) append(false);
  for (const auto& [name, child] : children()) child->collect(prefix + name + ".", parameters, buffers, into);
}

NamedTensors Module::named_parameters() const {
  NamedTensors all;
  collect("", true, false, all);
  for (const auto& entry : all) detail::note_claimed(entry.second, true);
  return each_once(all);
}

NamedTensors Module::named_buffers() const {
  NamedTensors all;
  collect("", false, true, all);
  return each_once(all);
}

NamedTensors Module::named_tensors() const {
  NamedTensors all;
  collect("", true, true, all);
  return all;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const auto& entry : named_parameters()) tensors.push_back(entry.second);
  return tensors;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  std::set<const Module*> seen;
  std::vector<std::pair<std::string, Module*>> all;
  list_modules("", *this, seen, all);
  return all;
}

std::vector<std::pair<std::string, const Module*>> Module::named_modules() const {
  const auto all = const_cast<Module*>(this)->named_modules();
  return {all.begin(), all.end()};
}

TensorMap Module::state_dict() const {
  ModelCall::check_whole(*this);
  TensorMap state;
  for (const auto& [name, tensor] : named_tensors()) {
    detail::note_claimed(tensor);
    state[name] = tensor.detach();
  }
  return state;
}

void Module::train(bool on) {
  shared_->training = told_to_train_ = on;
  shared_->is_eval_until_fit = false;
  for (const auto& slot : slots_) detail::note_claimed(slot->value());
  for (const auto& child : children()) child.second->train(on);
}

void Module::eval_until_fit() {
  eval();
  shared_->is_eval_until_fit = true;
}

bool Module::is_eval_until_fit() const { return shared_->is_eval_until_fit; }

bool Module::is_training() const {
  const Module& owner = unwrapped();
  if (!owner.shared_->training || DryRun::is_active()) return false;
  if (const ModelCall* call = ModelCall::current()) call->check_mode(owner);
  return true;
}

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

std::string Module::describe() const { return detail::class_name(typeid(*this)); }

}  // namespace tarn::nn
