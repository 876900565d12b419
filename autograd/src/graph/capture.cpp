#include "capture.hpp"

#include <tarn/core/finally.hpp>

namespace tarn::graph {
namespace {

thread_local const InLayer* innermost_layer = nullptr;

// No capture has this number, so such a tensor stays pending, and asking for its values throws.
constexpr std::uint64_t failed = UINT64_MAX;

// So that a long forward takes little more memory than it would eagerly. The first bounds what a plan derives from
// weights and keeps, and the second the tensors that the function has let go of, but that a piece still needs.
constexpr Index most_fixed_bytes = 4 << 20, most_held_bytes = 64 << 20;

bool is_watched(const core::Storage& storage) { return storage.is_lent() || storage.readers > 0; }

}  // namespace

std::vector<const Scope*> Scope::upwards() const {
  std::vector<const Scope*> line{this};
  // A module may hold a copy of itself.
  for (auto above = parent.lock(); above != nullptr && std::ranges::count(line, above.get()) == 0;
       above = above->parent.lock())
    line.push_back(above.get());
  return line;
}

std::string Scope::key() const {
  std::string path;
  for (const Scope* at : upwards()) {
    if (!at->parent.expired()) path.insert(0, path.empty() ? at->name : at->name + ".");
  }
  return path;
}

InLayer::InLayer(std::shared_ptr<const Scope> layer)
    : layer_(std::move(layer)), outer_(std::exchange(innermost_layer, this)) {}

InLayer::~InLayer() { innermost_layer = outer_; }

std::shared_ptr<const Scope> InLayer::current() {
  return innermost_layer != nullptr ? innermost_layer->layer_ : nullptr;
}

bool is_capturing() { return Capture::current() != nullptr; }

Capture* Capture::current() { return static_cast<Capture*>(core::modes().deferred); }

std::string Capture::in_current_layer(const std::string& reason) {
  const std::string key = reason.empty() || InLayer::current() == nullptr ? "" : InLayer::current()->key();
  return key.empty() ? reason : text(reason, ", in layer ", key);
}

void Capture::reserve(std::size_t variables, std::size_t steps) {
  graph_.variables.reserve(variables);
  graph_.steps.reserve(steps);
  pending_.reserve(variables);
}

void Capture::call(std::span<const Tensor> arguments, core::Callback<> function) {
  for (const Tensor& x : arguments) arguments_.push_back(x.defined() ? x.array().storage().get() : nullptr);
  graph_.arguments.resize(arguments.size());
  enlist();
  Deferred* const outer = std::exchange(core::modes().deferred, this);
  const core::Finally leave([&] {
    core::modes().deferred = outer;
    delist();
  });
  try {
    function();
  } catch (...) {
    finish("forward throws");  // What it has done so far stays done, as it would without a capture.
    throw;
  }
  finish("");
}

std::size_t Capture::argument_with(const Array& array) const {
  return static_cast<std::size_t>(std::ranges::find(arguments_, array.storage().get()) - arguments_.begin());
}

// Weights stay as they are from call to call, and so do most plain numbers. What is derived from them can be kept.
bool Capture::varies(const Array& array) const {
  return is_argument(array) || (is_new(array) && array.rank() > 0 && !is_trace_);
}

// Sums of a few numbers, such as sizes, are not worth a graph, and are often read right away.
bool Capture::is_constant(const Tensor& tensor) const {
  if (!tensor.defined()) return true;
  if (tensor.is_pending() || tensor.requires_grad() || is_argument(tensor.array())) return false;
  return tensor.numel() <= max_rank || (is_trace_ && is_new(tensor.array()));
}

bool Capture::can_wait(const Op& op, const Inputs& in, const Inferred& result) const {
  if (is_trace_) return true;
  if (result.checks_values || result.output.numel() == 0 || core::modes().detect_anomaly) return false;
  if (result.is_view && !in.tensors[0].is_pending()) return false;
  for (std::size_t i = 0; i < in.tensors.size(); ++i) {
    const Tensor& input = in.tensors[i];
    if (!input.defined()) continue;
    if (input.numel() == 0) return false;
    if (op.changes(i) && (input.is_pending() || is_watched(*input.array().storage()))) return false;
  }
  return true;
}

Tensor Capture::note(Op& op, const Inputs& in, Tensor* extra) {
  const auto all = [&](auto holds) { return std::all_of(in.tensors.begin(), in.tensors.end(), holds); };
  if (!in.tensors.empty() && all([&](const Tensor& tensor) { return is_constant(tensor); })) return {};

  // Fused ops run in another order, which must not matter. So what this op conflicts with runs first.
  for (std::size_t i = 0; i < in.tensors.size(); ++i) {
    const Tensor& input = in.tensors[i];
    if (input.defined() && input.state_->capture != number) input.array().storage()->settle(op.changes(i));
  }

  const std::lock_guard lock(mutex_);
  const core::ModesScope scope;
  core::modes().deferred = nullptr;  // The op's `infer` may call others.
  if (held_bytes_ > most_held_bytes && !is_trace_) run_piece("forward makes many large tensors other than by ops");
  const std::optional<Inferred> result = op.infer(in);
  if (!result || !can_wait(op, in, *result)) {
    if (is_trace_ || !all([](const Tensor& tensor) { return !Node::is_pending(tensor); }))
      run_piece(text("forward calls ", op.name(), ", which must run at once", result ? "" : " as it has no `infer`"));
    return {};
  }
  has_checks_ = has_checks_ || result->checks_values;
  add_step(op, in, *result, extra != nullptr);
  if (extra != nullptr) *extra = pending(graph_.steps.back().extra);
  return pending(graph_.steps.back().output);
}

void Capture::add_step(Op& op, const Inputs& in, const Inferred& result, bool has_extra) {
  Step step{.op = nullptr, .inputs = {}, .records = grad_enabled(), .layer = InLayer::current()};
  Variable output{.array = result.output, .varies = in.tensors.empty()};
  if (!result.is_view && !output.array.is_dense()) output.array = outline_like(output.array);
  step.inputs.reserve(in.tensors.size());
  for (const Tensor& tensor : in.tensors) {
    const Id id = !tensor.defined()     ? no_variable
                  : tensor.is_pending() ? tensor.state_->variable
                                        : add_input(tensor, !result.is_view);
    if (id != no_variable && op.changes(step.inputs.size()) && graph_.variables[id].is_input) {
      ++graph_.variables[id].array.storage()->deferred_writes;
      changed_inputs_.push_back(id);
    }
    step.inputs.push_back(id);
    output.varies |= graph_.variables[id].varies;
    output.requires_grad |= graph_.variables[id].requires_grad && step.records && is_floating(output.dtype());
  }
  if (!output.varies && !result.is_view && !is_trace_) {
    fixed_bytes_ += output.bytes();
    output.varies = fixed_bytes_ > most_fixed_bytes;
  }
  step.output = graph_.add(std::move(output));
  if (result.is_view) graph_.variables[step.output].base = graph_.variables[step.inputs[0]].base;
  if (has_extra) {
    const Array indices = Array::outline(result.output.shape(), int64, result.output.memory_order());
    step.extra = graph_.add({.array = indices, .varies = graph_.variables[step.output].varies});
  }
  if (graph_.variables[step.output].requires_grad) {
    const Reads reads = op.reads(in);
    const auto save = [&](Id id) { graph_.variables[graph_.variables[id].base].is_saved = true; };
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (reads.input(i)) save(step.inputs[i]);
    }
    if (reads.output) save(step.output);
  }
  step.op = op.move_to_heap();
  graph_.steps.push_back(std::move(step));
}

// The variable has the tensor's array and history as they are now, whatever the tensor is made to stand for later.
Id Capture::add_input(const Tensor& tensor, bool may_copy) {
  Variable input{
      .array = tensor.array(), .node = tensor.node(), .is_input = true, .requires_grad = tensor.requires_grad()};
  // A write through an accessor would go unnoticed, and one to a constant should not end a trace.
  if (may_copy && (input.array.storage()->is_lent() || (is_trace_ && is_new(input.array)))) {
    const core::ModesScope scope;
    core::modes().replays = true;
    input.array = input.array.clone();
  }
  input.varies = varies(input.array);
  if (input.varies) {
    // A fused op reads an input once, however many of its parts do.
    constexpr std::ptrdiff_t worth_searching = 8;
    const auto recent = data_inputs_.end() - std::min(std::ssize(data_inputs_), worth_searching);
    const auto same = std::find_if(recent, data_inputs_.end(), [&](Id id) {
      return graph_.variables[id].array.is(input.array) && graph_.variables[id].node == input.node;
    });
    if (same != data_inputs_.end()) return *same;
    // The first few are the function's data, however large that is.
    if (std::ssize(data_inputs_) >= worth_searching) held_bytes_ += input.bytes();
    data_inputs_.push_back(graph_.variables.size());
    if (const std::size_t i = argument_with(input.array); i < arguments_.size() && graph_.arguments[i] == no_variable)
      graph_.arguments[i] = data_inputs_.back();
  }
  const Id id = graph_.add(std::move(input));
  ++graph_.variables[id].array.storage()->deferred_reads;
  return id;
}

Tensor Capture::pending(Id id) {
  const Variable& variable = graph_.variables[id];
  Tensor tensor(variable.array);
  tensor.state_->variable = id;
  tensor.state_->will_require_grad = variable.requires_grad;
  tensor.state_->capture.store(number, std::memory_order_release);
  pending_.resize(graph_.variables.size());
  pending_[id] = tensor.state_;
  return tensor;
}

// Null unless the function still has a tensor for the variable.
std::shared_ptr<Tensor::State> Capture::holder_of(Id id) const {
  std::shared_ptr<Tensor::State> state = pending_[id].lock();
  return state != nullptr && state->variable == id ? state : nullptr;
}

bool Capture::is_private(const Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  if (!tensor.is_pending()) {
    // The function may have a pointer to its memory, which only a trace can do without.
    const auto& storage = tensor.array().storage();
    return is_trace_ && is_new(tensor.array()) && tensor.array().is_dense() && !storage->is_lent() &&
           storage.use_count() - storage->deferred_reads == 1 && tensor.gradient_holder() == nullptr;
  }
  const Id id = tensor.state_->variable;
  if (tensor.state_->capture != number || graph_.variables[id].base != id || graph_.variables[id].is_input)
    return false;
  for (Id later = id + 1; later < pending_.size(); ++later) {
    if (graph_.variables[later].base == id && holder_of(later) != nullptr) return false;
  }
  return true;
}

void Capture::replace(const Tensor& tensor, const Tensor& result) {
  std::unique_lock lock(mutex_);
  if (!result.is_pending()) {
    lock.unlock();
    return Node::replace(tensor, result);
  }
  Tensor::State& state = *tensor.state_;
  state.value = result.state_->value;
  state.variable = result.state_->variable;
  state.will_require_grad = result.state_->will_require_grad;
  state.capture = number;
  pending_[state.variable] = tensor.state_;
}

void Capture::finish(const char* reason) {
  const std::lock_guard lock(mutex_);
  run_piece(reason);
}

void Capture::finish_if_using(const core::Storage& storage) {
  const std::lock_guard lock(mutex_);
  const auto uses = [&](const Variable& variable) { return variable.array.storage().get() == &storage; };
  if (std::any_of(graph_.variables.begin(), graph_.variables.end(), uses))
    run_piece("forward uses a tensor that it also changes in place");
}

// The outputs are the results that the function still holds.
void Capture::run_piece(const std::string& reason) {
  if (graph_.variables.size() == 1 && !is_trace_) return;
  std::vector<std::shared_ptr<Tensor::State>> holders;
  for (Id id = 0; id < pending_.size(); ++id) {
    if (auto holder = holder_of(id)) {
      holders.push_back(std::move(holder));
      graph_.outputs.push_back(id);
      graph_.variables[graph_.variables[id].base].is_held = true;
    }
  }
  const core::Finally start_anew([&] {
    for (const auto& holder : holders) {
      if (holder->capture == number) holder->capture = failed;
    }
    for (const Id id : changed_inputs_) --graph_.variables[id].array.storage()->deferred_writes;
    for (const Variable& variable : graph_.variables) {
      if (variable.is_input) --variable.array.storage()->deferred_reads;
    }
    graph_.variables.resize(1);
    graph_.steps.clear();
    graph_.outputs.clear();
    std::ranges::fill(graph_.arguments, no_variable);
    pending_.clear();
    data_inputs_.clear();
    changed_inputs_.clear();
    fixed_bytes_ = held_bytes_ = 0;
  });
  const core::ModesScope scope;
  core::modes() = {.alone = scope.outer.alone, .replays = true};
  const std::vector<Tensor> results = run(graph_, reason);
  for (std::size_t i = 0; i < holders.size(); ++i) {
    Tensor::State& state = *holders[i];
    for (int axis = 0; axis < state.value.rank(); ++axis) {
      check(state.value.shape()[axis] < 2 || state.value.numel() == 0 ||
                results[i].strides()[axis] == state.value.strides()[axis],
            "compile: a view has strides ", results[i].strides(), ", but its op's `infer` says ",
            state.value.strides());
    }
    state.value.fill_in(results[i].array());
    state.node = results[i].node();
    state.capture.store(0, std::memory_order_release);
  }
}

}  // namespace tarn::graph
