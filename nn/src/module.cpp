// The tree of modules, and the tensors that it lists.
#include <tarn/autograd/owners.hpp>
#include <tarn/autograd/slot.hpp>
#include <tarn/core/compiler.hpp>

#include <cstdlib>
#include <set>

#include "outsiders.hpp"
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

template <class M>
void list_modules(const std::string& key, M* module, std::set<M*>& seen,
                  std::vector<std::pair<std::string, M*>>& into) {
  if (!seen.insert(module).second) return;
  into.emplace_back(key, module);
  const std::string prefix = key.empty() ? key : key + ".";
  for (const auto& [name, child] : module->children()) list_modules<M>(prefix + name, child.get(), seen, into);
}

template <class M>
std::vector<std::pair<std::string, M*>> modules_from(M* root) {
  std::set<M*> seen;
  std::vector<std::pair<std::string, M*>> all;
  list_modules("", root, seen, all);
  return all;
}

std::shared_ptr<const void> new_lifetime() { return std::make_shared<char>(); }

}  // namespace

std::uint64_t Module::next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Module::Module() : shared_(std::make_shared<SharedState>()), lifetime_(new_lifetime()), is_original_(true) {}

Module::Module(const Module& other)
    : shared_(other.shared_),
      lifetime_(new_lifetime()),
      children_(other.children_),
      names_(other.names_),
      replaced_(other.replaced_),
      told_to_train_(other.told_to_train_) {
  copy_members(other);
}

Module::Module(Module&& other) noexcept
    : lifetime_(new_lifetime()),
      children_(std::move(other.children_)),
      names_(std::move(other.names_)),
      replaced_(std::move(other.replaced_)),
      told_to_train_(other.told_to_train_) {
  shared_ = other.shared_;  // What was moved from can still be assigned to.
  move_members(other);
}

Module::~Module() = default;

Module& Module::operator=(const Module& other) {
  if (this == &other) return *this;
  assign_tree(other);
  copy_members(other);
  return *this;
}

Module& Module::operator=(Module&& other) {  // NOLINT(performance-noexcept-move-constructor)
  if (this == &other) return *this;
  assign_tree(other);
  move_members(other);
  return *this;
}

void Module::assign_tree(const Module& other) {
  if (is_child_ && !can_become(other)) {
    fail("layer ", shared_->key(), ": ", describe(), " cannot be assigned ", other.describe(),
         ", which is of another class; keep it in a Sequential or ModuleList, and call replace");
  }
  ModelCall::forget_members();
  serial_ = next_serial();
  names_ = other.names_;
  // `other` may be one of the old children, whose members are still to be copied.
  for (const auto& entry : children_) {
    for (const auto& [name, module] : entry.second->named_modules()) {
      if (module == &other) replaced_.push_back(entry.second);
    }
  }
  children_ = other.children_;
  if (!is_child_) {
    shared_ = other.shared_;
    told_to_train_ = other.told_to_train_;
    return;
  }
  for (const auto& entry : children_) entry.second->shared_->parent = shared_;
  train(shared_->training);
}

bool Module::can_become(const Module& other) const { return typeid(*this) == typeid(other); }

void Module::copy_members(const Module& other) {
  members_ = other.members_;
  for (auto& slot : members_) slot = detail::Slot::duplicate(slot, shared_.get());
}

void Module::move_members(Module& other) {
  other.lifetime_ = new_lifetime();
  other.serial_ = next_serial();
  members_ = std::exchange(other.members_, {});
  for (const auto& slot : members_) slot->expect_move(&other, this);
}

std::shared_ptr<Module> Module::owning(Module* module) { return std::shared_ptr<Module>(module); }

void Module::check_new_name(const std::string& name) const {
  check(!name.empty() && name.find('.') == std::string::npos, "Module: a name must not be empty or hold a dot, got '",
        name, "'");
  check(!names_.contains(name), "Module: the name '", name, "' is already in use");
}

Tensor Module::add_member(const std::string& name, bool trained, const Tensor& value) {
  check_new_name(name);
  names_[name] = members_.size();
  members_.push_back(std::make_shared<detail::Slot>(value, name, trained, shared_.get()));
  return detail::Slot::home_of(members_.back());
}

Tensor Module::parameter(const std::string& name, const Tensor& value) {
  if (!value.defined()) return add_member(name, true, value);
  const Tensor leaf = (is_leaf(value) ? value : value.detach()).requires_grad_();
  detail::note_owner(leaf, shared_, forgotten(name, leaf, "a " + Module::describe()));
  return add_member(name, true, leaf);
}

Tensor Module::buffer(const std::string& name, const Tensor& value) {
  return add_member(name, false, value.defined() ? value.detach() : value);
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
  ModelCall::forget_members();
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

// Parameters, buffers, or both in that order.
void Module::collect(const std::string& prefix, std::optional<bool> trained, NamedTensors& into) const {
  for (const bool kind : {true, false}) {
    for (const auto& slot : members_) {
      if (slot->trained == kind && trained.value_or(kind) == kind && slot->value().defined())
        into.emplace_back(prefix + slot->name, slot->value());
    }
  }
  for (const auto& [name, child] : children()) child->collect(prefix + name + ".", trained, into);
}

NamedTensors Module::named_parameters() const {
  NamedTensors all;
  collect("", true, all);
  for (const auto& entry : all) detail::note_claimed(entry.second, true);
  return each_once(all);
}

NamedTensors Module::named_buffers() const {
  NamedTensors all;
  collect("", false, all);
  return each_once(all);
}

NamedTensors Module::named_tensors() const {
  NamedTensors all;
  collect("", std::nullopt, all);
  return all;
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const auto& entry : named_parameters()) tensors.push_back(entry.second);
  return tensors;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() { return modules_from(this); }

std::vector<std::pair<std::string, const Module*>> Module::named_modules() const { return modules_from(this); }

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
  for (const auto& slot : members_) detail::note_claimed(slot->value());
  for (const auto& child : children()) child.second->train(on);
}

void Module::eval_until_fit() {
  eval();
  shared_->is_eval_until_fit = true;
}

bool Module::is_eval_until_fit() const { return shared_->is_eval_until_fit; }

bool Module::is_training() const {
  const Module& owner = mode_owner();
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

std::string Module::describe() const {
  const std::unique_ptr<char, void (*)(void*)> full(TARN_DEMANGLE(typeid(*this).name()), std::free);
  const std::string name = full != nullptr ? full.get() : "Module";
  return name.substr(name.rfind(':', name.find('<')) + 1);
}

}  // namespace tarn::nn
