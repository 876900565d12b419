// Running the tape backward.
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/parallel.hpp>

#include <map>
#include <set>

#include "node.hpp"

namespace tarn {
namespace {

using Nodes = std::set<const Node*>;

// A node, and the gradient that has reached it so far.
struct Arrival {
  std::shared_ptr<Node> node;
  Tensor grad;
};

// total += more, where `total` may be undefined. It copies only data that others can see.
void accumulate(Tensor& total, const Tensor& more) {
  if (!total.defined()) {
    total = more;
  } else if (Node::owns_data(total) && !needs_grad(more)) {
    core::binary_in_place(core::Binary::add, total.array(), more.array());
  } else {
    total = total + more;
  }
}

// The targets that the outputs depend on, and all nodes on the way there.
Nodes leading_to(const Nodes& targets, const std::vector<Tensor>& outputs) {
  std::map<std::uint64_t, const Node*> reached;
  std::vector<const Node*> unvisited;
  unvisited.reserve(outputs.size());
  for (const Tensor& output : outputs) unvisited.push_back(output.node().get());
  std::uint64_t earliest = UINT64_MAX;
  for (const Node* target : targets) earliest = std::min(earliest, target->sequence);
  while (!unvisited.empty()) {
    const Node* node = unvisited.back();
    unvisited.pop_back();
    if (node == nullptr || node->sequence < earliest || !reached.emplace(node->sequence, node).second) continue;
    for (const auto& input : node->inputs) unvisited.push_back(input.get());
  }
  Nodes leading;
  const auto leads = [&](const std::shared_ptr<Node>& input) { return leading.contains(input.get()); };
  for (const auto& [sequence, node] : reached) {
    if (targets.contains(node) || std::any_of(node->inputs.begin(), node->inputs.end(), leads)) leading.insert(node);
  }
  return leading;
}

Tensor through_hooks(const Node& node, Tensor grad) {
  for (const auto& hook : node.hooks.alive()) {
    // The gradient may be shared with other nodes, and a hook may change it in place.
    grad = grad.clone();
    const Tensor given = (*hook)(grad);
    if (!given.defined()) continue;
    check(given.shape() == node.shape, "register_hook: the hook gave a gradient of shape ", given.shape(),
          " for a tensor of shape ", node.shape);
    grad = given.to(node.dtype);
  }
  return grad;
}

// A gradient is a function of all that the outputs were, even where it is a constant one, as that of ReLU is. This op
// says so, and passes nothing back to them.
struct GradientOf {
  static constexpr const char* name = "gradient";
  static Value value(const Inputs& in) { return in[0]; }
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) { return {b.grad}; }
};

// One pass backward. While it exists, this thread records only under create_graph.
class BackwardPass {
 public:
  BackwardPass(const char* op, const std::vector<Tensor>& outputs, const std::vector<Tensor>& seeds, bool retain_graph,
               bool create_graph)
      : outputs_(outputs), retain_graph_(retain_graph) {
    // The ops inside a gradient are not the user's, and may pass through NaN on the way.
    core::modes() = {.record = create_graph, .detect_anomaly = false};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& output = outputs[i];
      const Tensor seed = i < seeds.size() ? seeds[i] : Tensor();
      check(output.requires_grad(), op, ": the tensor of shape ", output.shape(),
            " has no history; no input requires a gradient, it was computed under NoGrad, or it is a gradient made "
            "without create_graph");
      check(seed.defined() || output.numel() == 1, op, ": a tensor of shape ", output.shape(),
            " needs a seed of that shape, or reduce it to one number");
      if (seed.defined())
        check(seed.shape() == output.shape(), op, ": the seed has shape ", seed.shape(), ", but the tensor ",
              output.shape());
      send(output.node(), seed.defined() ? seed : Tensor(Array::full(output.shape(), 1, output.dtype())));
    }
  }

  // Gives the gradients of `targets`, through the nodes of `path` alone. Without those, of each node that keeps one.
  std::vector<Arrival> run(const Nodes* targets = nullptr, const Nodes* path = nullptr) {
    const auto is_wanted = [&](const std::shared_ptr<Node>& node) {
      return node != nullptr && (path != nullptr ? path->contains(node.get()) : node->keeps_grad || !node->is_leaf());
    };
    std::vector<Arrival> kept;
    std::vector<bool> wanted;
    while (!waiting_.empty()) {
      auto [node, grad] = std::move(waiting_.extract(waiting_.begin()).mapped());
      grad = through_hooks(*node, std::move(grad));
      if (targets != nullptr ? targets->contains(node.get()) : node->keeps_grad) kept.push_back({node, grad});
      wanted.clear();
      std::transform(node->inputs.begin(), node->inputs.end(), std::back_inserter(wanted), is_wanted);
      if (std::find(wanted.begin(), wanted.end(), true) != wanted.end()) pass_back(node, std::move(grad), wanted);
    }
    return kept;
  }

  // A gradient as the user gets it: with data of its own.
  Tensor handed_over(Tensor grad, const Node& node) const {
    if (!Node::owns_data(grad)) grad = ops::copy_in_order(grad, node.order);
    if (!grad_enabled()) return grad;
    std::vector<Tensor> inputs = outputs_;
    inputs.insert(inputs.begin(), grad);
    return apply(GradientOf(), Inputs{inputs});
  }

 private:
  void send(const std::shared_ptr<Node>& node, const Tensor& grad) {
    Arrival& arrival = waiting_[node->sequence];
    arrival.node = node;
    accumulate(arrival.grad, grad.to(node->dtype));
  }

  // Runs one op's gradient, with the checks on either side, and sends the results to its inputs.
  void pass_back(const std::shared_ptr<Node>& node, Tensor grad, const std::vector<bool>& wanted) {
    check(node->step != nullptr, node->name, ": backward has already run through this op of shape ", node->shape,
          " and freed it; compute it again, or pass {.retain_graph = true} the first time");
    for (const Saved& saved : node->step->inputs) saved.check_unchanged(node->name);
    for (const Saved* saved : {&node->step->output, &node->step->extra}) saved->check_unchanged(node->name);
    // With a history of its own, it shows whether the op's gradient is made of ops.
    if (grad_enabled() && !grad.requires_grad())
      grad = Node::attach(grad.array(), std::make_shared<Node>("seed", grad.array()));
    Grads grads = gradients_of(*node, Backprop(std::move(grad), node, wanted));
    check(grads.size() <= wanted.size(), node->name, ": backward gave ", grads.size(), " gradients for ", wanted.size(),
          " inputs");
    if (!retain_graph_) node->step = nullptr;

    const OpTimer timer("sum of gradients", OpTimer::Pass::backward);
    for (std::size_t i = 0; i < grads.size(); ++i) {
      if (!wanted[i] || !grads[i].defined()) continue;
      check(grads[i].shape() == node->inputs[i]->shape, node->name, ": backward gave a gradient of shape ",
            grads[i].shape(), " for input ", i, " of shape ", node->inputs[i]->shape);
      check(!grad_enabled() || grads[i].requires_grad() || !grads[i].any().item<bool>(), node->name,
            ": it has no second derivative, as its gradient is not made of ops; write it in ops, or give the op a "
            "`formula` that has that gradient");
      check(!modes_.outer.detect_anomaly || !has_nan(grads[i]), node->name,
            ": backward gave NaN in the gradient of input ", i, ", of shape ", grads[i].shape());
      send(node->inputs[i], std::exchange(grads[i], {}));
    }
  }

  // The op may add its first gradient straight to what waits at that input.
  Grads gradients_of(const Node& node, const Backprop& backprop) {
    const OpTimer timer(node.name, OpTimer::Pass::backward);
    const bool may_add = backprop.wants(0) && !grad_enabled() && !modes_.outer.detect_anomaly;
    const auto total = may_add ? waiting_.find(node.inputs[0]->sequence) : waiting_.end();
    const bool can_add = total != waiting_.end() && Node::owns_data(total->second.grad);
    const Saved shared(Node::owns_data(backprop.grad) ? Array() : backprop.grad.array(), false);
    const Op& op = *node.step->op;
    Grads grads = can_add ? op.add_gradient(backprop, total->second.grad.array()) : op.gradient(backprop);
    check(!shared.has_changed(), node.name,
          ": its backward function changed in place a gradient that other ops share; write g * 2, and not g *= 2");
    return grads;
  }

  core::ModesScope modes_;
  const std::vector<Tensor>& outputs_;
  bool retain_graph_;
  // Latest first. By the time that a node is the latest one waiting, all that used it have sent their gradients.
  std::map<std::uint64_t, Arrival, std::greater<>> waiting_;
};

}  // namespace

void Tensor::backward(const Tensor& seed, const BackwardOptions& options) const {
  const std::vector<Tensor> outputs{*this};
  BackwardPass pass("backward", outputs, {seed}, options.retain_graph || options.create_graph, options.create_graph);
  std::vector<Arrival> arrivals = pass.run();
  std::vector<const Node*> leaves(arrivals.size());
  std::ranges::transform(arrivals, leaves.rbegin(), [](const Arrival& arrival) { return arrival.node.get(); });
  check_none_forgotten(leaves);
  // All that can fail, as an allocation can, comes before any gradient changes.
  for (auto& [leaf, total] : arrivals) {
    if (leaf->grad.defined()) accumulate(total, leaf->grad);
    total = pass.handed_over(std::move(total), *leaf);
  }
  for (auto& [leaf, total] : arrivals) leaf->grad = std::move(total);
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  check(!outputs.empty() && !inputs.empty(), "grad: needs outputs and inputs, got ", outputs.size(), " and ",
        inputs.size());
  check(options.grad_outputs.empty() || options.grad_outputs.size() == outputs.size(), "grad: got ",
        options.grad_outputs.size(), " grad_outputs for ", outputs.size(), " outputs");
  BackwardPass pass("grad", outputs, options.grad_outputs, options.retain_graph.value_or(options.create_graph),
                    options.create_graph);
  Nodes targets;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check(inputs[i].requires_grad(), "grad: input ", i, ", of shape ", inputs[i].shape(),
          ", does not require a gradient");
    targets.insert(inputs[i].node().get());
  }
  const Nodes path = leading_to(targets, outputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check(path.contains(inputs[i].node().get()) || options.allow_unused || options.materialize_grads, "grad: input ", i,
          ", of shape ", inputs[i].shape(),
          ", was not used to compute the outputs; pass {.allow_unused = true} if that is meant");
  }

  std::map<const Node*, Tensor> found;
  for (auto& [node, total] : pass.run(&targets, &path)) found[node.get()] = pass.handed_over(std::move(total), *node);
  std::vector<Tensor> grads;
  for (const Tensor& input : inputs) {
    Tensor& total = found[input.node().get()];
    if (!total.defined() && (path.contains(input.node().get()) || options.materialize_grads))
      total = pass.handed_over(Tensor(Array::full(input.shape(), 0, input.dtype())), *input.node());
    grads.push_back(total);
  }
  return grads;
}

std::vector<Tensor> grad(const Tensor& output, const std::vector<Tensor>& inputs, const GradOptions& options) {
  return grad(std::vector{output}, inputs, options);
}

bool is_leaf(const Tensor& tensor) {
  return !tensor.requires_grad() || (!Node::is_pending(tensor) && tensor.node()->is_leaf());
}

bool grad_enabled() { return core::modes().record; }

NoGrad::NoGrad() : was_enabled_(std::exchange(core::modes().record, false)) { ++core::modes().no_grads; }

NoGrad::~NoGrad() {
  core::modes().record = was_enabled_;
  --core::modes().no_grads;
}

DetectAnomaly::DetectAnomaly() : was_detecting_(std::exchange(core::modes().detect_anomaly, true)) {}

DetectAnomaly::~DetectAnomaly() { core::modes().detect_anomaly = was_detecting_; }

}  // namespace tarn
