#include "node.hpp"

namespace tarn {
namespace {

std::atomic<std::uint64_t> next_sequence = 0;

// What a dying node holds that may own other nodes.
struct Remains {
  std::vector<std::shared_ptr<Node>> inputs;
  std::unique_ptr<Node::Step> step;
};
thread_local std::vector<Remains>* graveyard = nullptr;

}  // namespace

Saved::Saved(const Array& values, bool private_copy) : array_(values), counted_(private_copy) {
  if (!array_.defined()) return;
  version_ = array_.storage()->version;
  if (counted_) ++array_.storage()->saved;
}

Saved::~Saved() { let_go(); }

void Saved::let_go() {
  if (array_.defined() && counted_) --array_.storage()->saved;
  array_ = {};
}

void Saved::allow_changes() {
  if (array_.defined()) snapshot_ = std::make_unique<core::Snapshot>(array_);
  let_go();
}

void Saved::check_unchanged(std::string_view op) const {
  if (!has_changed()) return;
  fail(op, ": a tensor of shape ", array_.shape(), " that backward needs was changed in place (version ",
       array_.storage()->version.load(), ", saved at ", version_, "); clone() it before changing it");
}

Node::Node(std::string_view op, const Array& value)
    : name(op), sequence(next_sequence++), shape(value.shape()), order(value.memory_order()), dtype(value.dtype()) {}

// Were each node to destroy its inputs, a long chain would overflow the stack. So the first to die works off a list.
Node::~Node() {
  if (graveyard != nullptr) {
    try {
      graveyard->push_back({std::move(inputs), std::move(step)});
    } catch (const std::bad_alloc&) {
      // With no memory for the list, they were destroyed here after all.
    }
    return;
  }
  std::vector<Remains> list;
  graveyard = &list;
  inputs.clear();
  step = nullptr;
  while (!list.empty()) {
    const Remains last = std::move(list.back());
    list.pop_back();
  }
  graveyard = nullptr;
}

Tensor Node::attach(const Array& value, std::shared_ptr<Node> node) {
  Tensor result(value);
  if (value.defined()) result.state_->node = std::move(node);
  return result;
}

void Node::replace(const Tensor& tensor, const Tensor& other) {
  tensor.state().value = other.array();
  tensor.state().node = other.node();
}

bool Node::owns_data(const Tensor& tensor) {
  return tensor.state_.use_count() == 1 && !tensor.requires_grad() && tensor.array().storage().use_count() == 1 &&
         tensor.array().is_dense();
}

}  // namespace tarn
