// How an op gets onto the tape, and how its gradient gets back what it saved.
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/autograd/owners.hpp>
#include <tarn/core/gather.hpp>
#include <tarn/core/parallel.hpp>

#include "graph/capture.hpp"

namespace tarn {
namespace {

void check_for_nan(std::string_view name, const Inputs& in, const Array& value) {
  if (!has_nan(Tensor(value))) return;
  const auto tainted = std::find_if(in.tensors.begin(), in.tensors.end(), has_nan);
  fail(name, ": its value, of shape ", value.shape(), ", holds NaN",
       tainted == in.tensors.end() ? "" : text(", as its input ", tainted - in.tensors.begin(), " does"));
}

std::shared_ptr<Node> make_node(std::shared_ptr<const Op> op, const Inputs& in, Value& value) {
  auto node = std::make_shared<Node>(op->name(), value.output);
  node->group = current_group();
  const Reads reads = op->reads(in);
  std::vector<Saved> saved;
  node->inputs.reserve(in.tensors.size());
  for (std::size_t i = 0; i < in.tensors.size(); ++i) {
    node->inputs.push_back(in.tensors[i].defined() ? in.tensors[i].node() : nullptr);
    if (!reads.input(i)) continue;
    saved.resize(i);
    saved.emplace_back(in.optional(i));
  }
  node->step = std::make_unique<Node::Step>(Node::Step{std::move(op), std::move(saved),
                                                       Saved(reads.output ? value.output : Array()), Saved(value.extra),
                                                       std::move(value.notes)});
  return node;
}

// A user's op, which cannot be looked into. It comes with its value.
struct Recorded {
  std::string name;
  const Array* given;  // Only until it is recorded, so that the value is not kept alive.
  Backward backward;
  std::size_t input_count;
  bool twice_differentiable;

  Value value(const Inputs&) const { return *given; }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const {
    check(twice_differentiable || !grad_enabled(), name,
          ": it has no second derivative; if its backward function is made of ops on its inputs, give record "
          "{.twice_differentiable = true}");
    Grads grads = backward(b.grad);
    check(grads.size() == input_count, name, ": backward gave ", grads.size(), " gradients for ", input_count,
          " inputs");
    return grads;
  }
};

const Node& node_of_input(const Node& node, std::size_t i) {
  check(i < node.inputs.size() && node.inputs[i] != nullptr, node.name, ": its gradient asks about input ", i,
        ", which is not wanted");
  return *node.inputs[i];
}

// Only an op that says so gives a view, since a graph goes by what `infer` says.
bool needs_copy(const Op& op, const Inputs& in, const Array& output) {
  const auto shares_memory = [&](const Tensor& x) { return x.defined() && x.outline().storage() == output.storage(); };
  if (std::ranges::none_of(in.tensors, shares_memory)) return false;
  const std::optional<Inferred> inferred = op.infer(in);
  return inferred && !inferred->is_view;
}

bool is_borrowed(const Tensor& x) { return x.defined() && x.outline().is_borrowed(); }

// Kernels read past an array's end, so what `from_blob` views is copied for them. A view of it stays one, but not in
// a graph, whose later ops could not tell.
bool reads_borrowed_memory(const Op& op, const Inputs& in) {
  if (std::ranges::none_of(in.tensors, is_borrowed)) return false;
  const std::optional<Inferred> inferred = graph::Capture::current() == nullptr ? op.infer(in) : std::nullopt;
  return !inferred || !inferred->is_view;
}

double largest(const Tensor& x) { return x.defined() && x.numel() > 0 ? abs(x.detach()).max().item<double>() : 0; }

// keep() gives the op for the tape to hold.
template <class Keep>
Tensor compute_and_record(const Op& op, const Inputs& in, Tensor* extra, Keep keep) {
  const OpTimer timer(op.name());
  Value value = op.value(in);
  check(value.output.defined(), op.name(), ": its value is undefined");
  if (needs_copy(op, in, value.output)) value.output = value.output.clone();
  if (extra != nullptr) *extra = Tensor(value.extra);
  if (core::modes().detect_anomaly) check_for_nan(op.name(), in, value.output);
  const bool recorded =
      is_floating(value.output.dtype()) && std::any_of(in.tensors.begin(), in.tensors.end(), needs_grad);
  return recorded ? Node::attach(value.output, make_node(keep(), in, value)) : Tensor(std::move(value.output));
}

}  // namespace

Tensor detail::apply(Op&& op, const Inputs& in, Tensor* extra) {
  RunningModel::report(in.tensors);
  if (reads_borrowed_memory(op, in)) {
    std::vector<Tensor> copies(in.tensors.begin(), in.tensors.end());
    for (Tensor& x : copies) {
      if (is_borrowed(x)) x = Node::attach(x.array().clone(), x.node());
    }
    return apply(std::move(op), Inputs{copies}, extra);
  }
  std::optional<core::ModesScope> scope;
  if (graph::Capture* capture = graph::Capture::current()) {
    if (Tensor result = capture->note(op, in, extra); result.defined()) return result;
    scope.emplace();
    core::modes().deferred = nullptr;  // Nor are the ops that this one is made of put off.
  }
  return compute_and_record(op, in, extra, [&] { return op.move_to_heap(); });
}

Tensor detail::apply_noted(const std::shared_ptr<const Op>& op, const Inputs& in, Tensor* extra) {
  return compute_and_record(*op, in, extra, [&] { return op; });
}

Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value,
              const std::vector<Tensor>& saved, Backward backward, const RecordOptions& options) {
  check(value.defined() && backward != nullptr, name, ": record needs a value and a backward function");
  OpTimer timer(name);
  timer.start_at_last_op();
  // With nothing to record, a value that is made of ops need not end a piece of graph.
  if (Node::is_pending(value) && std::ranges::none_of(inputs, needs_grad)) return value.detach();
  Recorded op{std::string(name), &value.array(), std::move(backward), inputs.size(), options.twice_differentiable};
  Tensor result = apply(std::move(op), Inputs{inputs});
  if (!result.requires_grad()) return result;
  // The function holds these very tensors. The result is another tensor than `value`, though its data is the same.
  for (const Tensor& tensor : saved) {
    if (tensor.defined()) result.node()->step->inputs.emplace_back(tensor.array(), tensor.is(value));
  }
  return result;
}

Tensor record(std::string_view name, const std::vector<Tensor>& inputs, const Tensor& value, Backward backward,
              const RecordOptions& options) {
  std::vector<Tensor> saved = inputs;
  saved.push_back(value);
  return record(name, inputs, value, saved, std::move(backward), options);
}

bool has_nan(const Tensor& tensor) {
  if (!tensor.defined()) return false;
  const Array nans = core::compare(core::Compare::unequal, tensor.array(), tensor.array());
  return core::true_positions(nans).numel() > 0;
}

const Shape& Backprop::shape(std::size_t i) const {
  const std::vector<Saved>& saved = node_->step->inputs;
  return i < saved.size() && saved[i].array().defined() ? saved[i].array().shape() : node_of_input(*node_, i).shape;
}

const Shape& Backprop::order(std::size_t i) const { return node_of_input(*node_, i).order; }

Tensor Backprop::input(std::size_t i) const {
  if (i >= node_->step->inputs.size()) return {};
  const Array& values = node_->step->inputs[i].array();
  return grad_enabled() ? Node::attach(values, node_->inputs[i]) : Tensor(values);
}

// A node that held its own output with its history would own itself.
Tensor Backprop::output() const { return Node::attach(node_->step->output.array(), grad_enabled() ? node_ : nullptr); }

const Array& Backprop::extra() const { return node_->step->extra.array(); }

const std::any& Backprop::notes() const { return node_->step->notes; }

Grads Backprop::through(const OpFormula& formula, const Tensor& seed) const {
  const core::ModesScope scope;
  const bool create_graph = std::exchange(core::modes().record, true);
  std::vector<Tensor> inputs(wanted_.size());
  std::vector<Tensor> targets;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = input(i);
    if (!wants(i)) continue;
    if (!inputs[i].defined())
      inputs[i] = Node::attach(Array::full({}, 0, grad.dtype()).expand(shape(i)), node_->inputs[i]);
    // Views of their own keep the inputs apart, should one have been made from another.
    targets.push_back(inputs[i] = inputs[i].reshape(shape(i)));
  }
  const Tensor output = formula(inputs);
  check(output.shape() == seed.shape(), node_->name, ": its formula gives shape ", output.shape(), ", but its value ",
        seed.shape());
  Grads grads(inputs.size());
  if (!output.requires_grad()) return grads;
  const Grads found =
      tarn::grad(output, targets, {.grad_outputs = {seed}, .create_graph = create_graph, .allow_unused = true});
  for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (wants(i)) grads[i] = found[next++];
  }
  return grads;
}

Grads detail::with_history_of(const OpFormula& formula, Grads own, const Backprop& b) {
  const Grads derived = b.through(formula, b.grad);
  for (std::size_t i = 0; i < std::min(own.size(), derived.size()); ++i) {
    if (!own[i].defined() || !derived[i].defined() || own[i].shape() != derived[i].shape()) continue;
    // They differ on purpose in a straight-through op. A loop's gradient cannot stand, so it gets more leeway.
    const double leeway =
        own[i].requires_grad() ? 1e-4 * largest(own[i]) : 1e-2 * std::max(largest(own[i]), largest(b.grad));
    if (largest(own[i].detach() - derived[i].detach()) < leeway || (!own[i].requires_grad() && leeway == 0))
      own[i] = derived[i];
  }
  return own;
}

Tensor Backprop::unbroadcast(const Tensor& full, std::size_t i) const { return ops::sum_to(full, shape(i)); }

}  // namespace tarn
