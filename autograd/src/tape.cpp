#include <tarn/autograd/profile.hpp>
#include <tarn/core/elementwise.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>
#include <map>

#include "node.hpp"

namespace tarn {
namespace {

std::atomic<std::uint64_t> next_sequence = 0;

// What a dying node holds that may own other nodes.
struct Remains {
  std::vector<std::shared_ptr<Node>> inputs;
  Backward backward;
};
thread_local std::vector<Remains>* graveyard = nullptr;

bool has_nan(const Tensor& tensor) {
  if (!tensor.defined() || !is_floating(tensor.dtype())) return false;
  const std::vector<double> values = tensor.to_vector<double>();
  return std::any_of(values.begin(), values.end(), [](double v) { return std::isnan(v); });
}

// The ops inside a backward function are not the user's, and may pass through NaN on the way.
std::vector<Tensor> call_unwatched(const Backward& backward, const Tensor& grad) {
  const DetectAnomaly restore;
  core::modes().detect_anomaly = false;
  return backward(grad);
}

Tensor through_hooks(const Node& node, Tensor grad) {
  for (const auto& hook : node.hooks.alive()) {
    // The gradient may be shared with other nodes, and a hook may change it in place.
    grad = grad.clone();
    const Tensor given = (*hook)(grad);
    if (!given.defined()) continue;
    check(given.shape() == node.shape, "register_hook: the hook gave a gradient of shape ", given.shape(),
          " for a tensor of shape ", node.shape);
    grad = given.detach().to(node.dtype);
  }
  return grad;
}

void check_runnable(const Node& node) {
  check(node.backward != nullptr, node.name, ": backward has already run through this op of shape ", node.shape,
        " and freed it; compute it again, or pass {.retain_graph = true} the first time");
  for (const auto& [array, version] : node.saved) {
    const std::uint64_t now = array.storage()->version;
    check(now == version, node.name, ": a tensor of shape ", array.shape(),
          " that backward needs was changed in place (version ", now, ", saved at ", version,
          "); clone() it before changing it");
  }
}

// Runs one node's backward function, and checks what it gives.
std::vector<Tensor> run(Node& node, const Tensor& grad) {
  const OpTimer timer(node.name, OpTimer::Pass::backward);
  std::vector<Tensor> grads = call_unwatched(node.backward, grad);
  check(grads.size() == node.inputs.size(), node.name, ": backward gave ", grads.size(), " gradients for ",
        node.inputs.size(), " inputs");
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (node.inputs[i] == nullptr || !grads[i].defined()) continue;
    check(grads[i].shape() == node.inputs[i]->shape, node.name, ": backward gave a gradient of shape ",
          grads[i].shape(), " for input ", i, " of shape ", node.inputs[i]->shape);
    check(!core::modes().detect_anomaly || !has_nan(grads[i]), node.name,
          ": backward gave NaN in the gradient of input ", i, ", of shape ", grads[i].shape());
    grads[i] = grads[i].to(node.inputs[i]->dtype);
  }
  return grads;
}

}  // namespace

bool is_leaf(const Tensor& tensor) { return !tensor.requires_grad() || tensor.node()->is_leaf(); }

bool grad_enabled() { return core::modes().record; }

NoGrad::NoGrad() : was_enabled_(std::exchange(core::modes().record, false)) {}

NoGrad::~NoGrad() { core::modes().record = was_enabled_; }

DetectAnomaly::DetectAnomaly() : was_detecting_(std::exchange(core::modes().detect_anomaly, true)) {}

DetectAnomaly::~DetectAnomaly() { core::modes().detect_anomaly = was_detecting_; }

Node::Node(std::string_view op, const Array& value)
    : name(op), sequence(next_sequence++), shape(value.shape()), dtype(value.dtype()) {}

// Were each node to destroy its inputs, a long chain would overflow the stack. So the first to die works off a list.
Node::~Node() {
  if (graveyard != nullptr) {
    try {
      graveyard->push_back({std::move(inputs), std::move(backward)});
    } catch (const std::bad_alloc&) {
      // With no memory for the list, they were destroyed here after all.
    }
    return;
  }
  std::vector<Remains> list;
  graveyard = &list;
  inputs.clear();
  backward = nullptr;
  while (!list.empty()) {
    const Remains last = std::move(list.back());
    list.pop_back();
  }
  graveyard = nullptr;
}

Tensor Node::attach(const Array& value, std::shared_ptr<Node> node) {
  Tensor result(value);
  result.state_->node = std::move(node);
  return result;
}

bool Node::owns_data(const Tensor& tensor) {
  return tensor.state_.use_count() == 1 && !tensor.requires_grad() && tensor.array().storage().use_count() == 1 &&
         tensor.array().is_dense();
}

Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value,
              const std::vector<Tensor>& saved, Backward backward) {
  check(value.defined() && backward != nullptr, name, ": record needs a value and a backward function");
  if (core::modes().detect_anomaly && has_nan(value)) {
    const auto tainted = std::find_if(inputs.begin(), inputs.end(), has_nan);
    fail(name, ": its value, of shape ", value.shape(), ", holds NaN",
         tainted == inputs.end() ? "" : text(", as its input ", tainted - inputs.begin(), " does"));
  }
  if (std::none_of(inputs.begin(), inputs.end(), needs_grad) || !is_floating(value.dtype())) {
    return value.requires_grad() ? value.detach() : value;
  }
  auto node = std::make_shared<Node>(name, value.array());
  node->backward = std::move(backward);
  node->inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) node->inputs.push_back(input.defined() ? input.node() : nullptr);
  for (const Tensor& tensor : saved) {
    if (tensor.defined()) node->saved.push_back({tensor.array(), tensor.array().storage()->version});
  }
  return Node::attach(value.array(), std::move(node));
}

Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value, Backward backward) {
  std::vector<Tensor> saved = inputs;
  saved.push_back(value);
  return record(name, inputs, value, saved, std::move(backward));
}

void accumulate(Tensor& total, const Tensor& more) {
  if (!total.defined()) {
    total = more;
  } else if (Node::owns_data(total)) {
    core::binary_in_place(core::Binary::add, total.array(), more.array());
  } else {
    total = Tensor(core::binary(core::Binary::add, total.array(), more.array()));
  }
}

std::vector<Arrival> propagate(const Tensor& output, const Tensor& seed, bool retain_graph) {
  const NoGrad no_grad;
  // By the time that a node is the latest one waiting, all that used it have sent their gradients.
  std::map<std::uint64_t, Arrival, std::greater<>> waiting;
  waiting[output.node()->sequence] = {output.node(), seed.detach().to(output.dtype())};
  std::vector<Arrival> kept;
  while (!waiting.empty()) {
    Arrival next = std::move(waiting.extract(waiting.begin()).mapped());
    Node& node = *next.node;
    next.grad = through_hooks(node, std::move(next.grad));
    if (node.keeps_grad) kept.push_back(next);
    if (node.is_leaf()) continue;

    check_runnable(node);
    std::vector<Tensor> grads;
    const auto total = node.add_to ? waiting.find(node.inputs[0]->sequence) : waiting.end();
    if (total != waiting.end() && Node::owns_data(total->second.grad) && !core::modes().detect_anomaly) {
      const OpTimer timer(node.name, OpTimer::Pass::backward);
      node.add_to(next.grad, total->second.grad.array());
    } else {
      grads = run(node, std::exchange(next.grad, {}));
    }
    if (!retain_graph) {
      node.backward = nullptr;
      node.add_to = nullptr;
      node.saved.clear();
    }
    const OpTimer timer("sum of gradients", OpTimer::Pass::backward);
    for (std::size_t i = 0; i < grads.size(); ++i) {
      if (node.inputs[i] == nullptr || !grads[i].defined()) continue;
      Arrival& arrival = waiting[node.inputs[i]->sequence];
      arrival.node = node.inputs[i];
      accumulate(arrival.grad, std::exchange(grads[i], {}));
    }
  }
  return kept;
}

}  // namespace tarn
