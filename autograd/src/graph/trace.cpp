// Replays a graph, and knows when that would be wrong.
#include <tarn/core/random.hpp>
#include <tarn/core/ready.hpp>
#include <tarn/core/simd.hpp>

#include "program.hpp"

namespace tarn::graph {
namespace {

std::size_t hash_of(const Array& array) {
  const Array values = array.contiguous();
  const auto size = static_cast<std::size_t>(values.numel() * size_of(values.dtype()));
  return std::hash<std::string_view>()({static_cast<const char*>(values.bytes()), size});
}

std::size_t fingerprint_of(const Graph& graph) {
  std::string all;
  for (const Step& step : graph.steps) {
    all += graph.describe(step);
    if (const auto formula = step.op->formula()) all += text(std::hexfloat, formula->a, formula->b);
  }
  for (const auto& [id, constant] : graph.constants) all += std::to_string(hash_of(constant));
  return std::hash<std::string>()(all);
}

}  // namespace

struct Trace::Parts {
  // The ops go onto the tape as they would have, though there are fewer.
  Tensor through_tape(const Tensor& x) const {
    std::vector<Tensor> values = graph.given_tensors();
    values[input_variable] = x;
    std::vector<Tensor> inputs;
    for (std::size_t s = 0; s < graph.steps.size(); ++s) {
      const Step& step = graph.steps[s];
      std::optional<NoGrad> no_grad;
      if (!step.records) no_grad.emplace();
      for (const Id id : step.inputs) inputs.push_back(values[id]);
      Tensor* const extra = step.extra != no_variable ? &values[step.extra] : nullptr;
      step.in_layer([&] { values[step.output] = apply_again(step.op, {inputs}, extra); });
      inputs.clear();
      for (const Id id : last_uses[s]) values[id] = {};
    }
    return values[graph.output];
  }

  // Each tensor that a replay changes in place, with a copy of its values.
  std::vector<std::pair<Array, Array>> back_up() const {
    const std::vector<Tensor> given = graph.given_tensors();
    std::vector<std::pair<Array, Array>> copies;
    for (const Step& step : graph.steps) {
      for (std::size_t i = 0; i < step.inputs.size(); ++i) {
        const Tensor& input = given[step.inputs[i]];
        if (input.defined() && step.op->changes(i)) copies.emplace_back(input.array(), input.array().clone());
      }
    }
    return copies;
  }

  std::shared_ptr<const Program> current_program() {
    const std::lock_guard lock(mutex);
    if (program != nullptr && !program->is_current()) program = nullptr;
    if (program == nullptr) program = std::make_shared<Program>(graph);
    return program;
  }

  bool records = grad_enabled();
  int threads = num_threads();
  std::string level = simd_level();
  Graph graph;
  std::string refusal;
  std::size_t fingerprint = 0;
  std::vector<std::vector<Id>> last_uses;
  bool has_program = false, differs = false;

  std::mutex mutex;
  std::shared_ptr<const Program> program;
};

Trace::Trace(const Function& function, const Tensor& x, Tensor& result, const Trace* earlier)
    : parts_(std::make_unique<Parts>()) {
  const RandomState start = random_state();
  Recording recording = record_graph(function, x);
  Graph& graph = parts_->graph;
  parts_->refusal = recording.refusal;
  if (!recording.refusal.empty()) {
    graph.add(recording.graph.variables[input_variable]);
    result = recording.result;
    return;
  }
  recording.result = {};
  graph = std::move(recording.graph);
  parts_->fingerprint = fingerprint_of(graph);
  const auto is_empty = [](const Variable& variable) { return variable.shape.numel() == 0; };
  if (core::can_make_ready() && std::none_of(graph.variables.begin(), graph.variables.end(), is_empty)) {
    parts_->has_program = graph.is_pure();
    improve(graph);
  }
  parts_->last_uses = graph.last_uses();
  // Fused ops round in their own way. The first call must give the bits that later ones do, or a run that is resumed
  // would part from one that was not. So it is done again, with the same random numbers.
  const auto replay = [&](const Trace& trace) {
    const RandomScope again(start);
    return trace(x);
  };
  // An op's attributes, such as the bounds of a slice, show only in what it gives.
  std::optional<std::size_t> earlier_result;
  if (earlier != nullptr && earlier->refusal().empty() && earlier->fits(x)) {
    const auto copies = earlier->parts_->back_up();
    earlier_result = hash_of(replay(*earlier).array());
    for (const auto& [changed, before] : copies) changed.copy_from(before);
  }
  result = replay(*this);
  parts_->differs = earlier_result &&
                    (*earlier_result != hash_of(result.array()) || earlier->parts_->fingerprint != parts_->fingerprint);
}

Trace::~Trace() = default;

bool Trace::fits(const Tensor& x) const {
  const Graph& graph = parts_->graph;
  const auto is_unchanged = [&](const auto& weight) {
    return graph.variables[weight.first].describes(Node::lock(weight.second));
  };
  return graph.variables[input_variable].describes(x) && parts_->records == grad_enabled() &&
         parts_->threads == num_threads() && parts_->level == simd_level() &&
         std::all_of(graph.weights.begin(), graph.weights.end(), is_unchanged);
}

const std::string& Trace::refusal() const { return parts_->refusal; }

bool Trace::differs_from_earlier() const { return parts_->differs; }

Tensor Trace::operator()(const Tensor& x) const {
  return parts_->has_program ? Tensor(parts_->current_program()->run(x.array())) : parts_->through_tape(x);
}

std::string Trace::describe() const {
  const std::lock_guard lock(parts_->mutex);
  if (parts_->program != nullptr) return parts_->program->describe();
  std::string lines;
  for (const Step& step : parts_->graph.steps) lines += parts_->graph.describe(step);
  return lines;
}

}  // namespace tarn::graph
