#include "stages.hpp"

#include "fused_ops.hpp"

namespace tarn::graph {
namespace {

constexpr Index cached_bytes = 256 << 10;  // Of one step's data: half of a small second-level cache.
constexpr Index least_parts = 8;
constexpr Index least_rows = 24;  // Of a matrix product, to fill its tiles.

// The samples of a step are what lies along the first axis of its result.
Index batch_size(const Graph& graph, const Step& step) {
  const Shape& shape = graph.variables[step.output].shape();
  return shape.empty() ? 1 : shape[0];
}

bool is_product(const Step& step) { return step.op->as<FusedProduct>() != nullptr; }

// How many samples a micro-batch should have.
struct Bounds {
  Index least = 1, most;
};

Bounds bounds_of(const Graph& graph, const Step& step, const std::vector<bool>& cut) {
  const Index batch = batch_size(graph, step);
  const auto bytes = [&](Id id) { return graph.variables[id].bytes(); };
  Index sample_bytes = bytes(step.output) / batch;
  for (std::size_t i = 0; i < cut.size(); ++i) sample_bytes += cut[i] ? bytes(step.inputs[i]) / batch : 0;
  Index least = 1;
  if (is_product(step)) {
    // Each micro-batch fetches all weights again.
    const Shape& shape = graph.variables[step.output].shape();
    least = std::max(2 * bytes(step.inputs[1]) / sample_bytes, least_rows / shape.sub(2, shape.size()).numel());
    least = std::clamp<Index>(least, 1, batch / 2);
  }
  return {least, std::max(least, std::min(cached_bytes / sample_bytes, batch / least_parts))};
}

Index count_parts(Index batch, const Bounds& bounds) {
  Index samples = std::max(bounds.least, bounds.most);
  while (batch % samples != 0) --samples;
  return 2 * samples < bounds.least ? 1 : batch / samples;
}

}  // namespace

std::vector<bool> cut_inputs(const Graph& graph, const Step& step) {
  const Index batch = batch_size(graph, step);
  const Shape& result = graph.variables[step.output].shape();
  if (batch < 2 || step.inputs.empty() || step.extra != no_variable) return {};
  // A view that the function holds must stay one.
  const Id base = graph.variables[step.output].base;
  if (base != step.output && graph.variables[base].is_held) return {};
  if (const auto* formula = step.op->as<FormulaOp>()) return formula->region.cut_inputs();
  const bool is_lowered = is_product(step) || step.op->as<Reshape>() != nullptr;
  const Samples rule =
      is_lowered ? Samples::first_input : step.op->samples(graph.variables[step.inputs[0]].shape().size());
  if (rule == Samples::mixed) return {};
  std::vector<bool> cut;
  for (const Id id : step.inputs) {
    const Shape& shape = graph.variables[id].shape();
    const bool has_samples = !shape.empty() && shape[0] == batch;
    const bool broadcasts = rule == Samples::broadcast || (is_product(step) && cut.size() >= FusedProduct::addend);
    const bool is_cut =
        broadcasts ? has_samples && shape.size() == result.size() : cut.empty() || rule == Samples::all_inputs;
    if (is_cut && !has_samples) return {};
    // Data for each sample, such as labels, would no longer line up.
    if (!is_cut && !broadcasts && has_samples && graph.variables[id].varies) return {};
    cut.push_back(is_cut);
  }
  const auto* product = step.op->as<FusedProduct>();
  if (product == nullptr || product->afterwards == nullptr) return cut;
  const std::vector<bool> of_formula = product->afterwards->as<FormulaOp>()->region.cut_inputs();
  if (of_formula.empty()) return {};
  for (std::size_t i = 0, at = product->first_of_formula(); i < of_formula.size(); ++i, ++at)
    cut[at] = of_formula[i] && step.inputs[at] != no_variable;
  return cut;
}

std::vector<Stage> plan_stages(const Graph& graph, std::size_t first) {
  std::vector<Stage> stages;
  std::vector<std::size_t> made_in(graph.variables.size());  // The number of stages that there were by then.
  std::optional<Bounds> open;                                // Of the last stage, if that has micro-batches.
  for (std::size_t s = first; s < graph.steps.size(); ++s) {
    const Step& step = graph.steps[s];
    const std::vector<bool> cut = cut_inputs(graph, step);
    const Index batch = batch_size(graph, step);
    std::optional<Bounds> own;
    if (!cut.empty()) own = bounds_of(graph, step, cut);
    bool joins = open && own && batch == batch_size(graph, graph.steps[s - 1]);
    for (std::size_t i = 0; i < cut.size(); ++i) joins = joins && (cut[i] || made_in[step.inputs[i]] < stages.size());
    if (joins) {
      const Bounds both{std::max(open->least, own->least), std::min(open->most, own->most)};
      joins = both.least <= 2 * both.most || !is_product(step);
      if (joins) own = both;
    }
    if (!joins) stages.push_back({s, s});
    open = own;
    stages.back().end = s + 1;
    stages.back().parts = open ? count_parts(batch, *open) : 1;
    made_in[step.output] = stages.size();
  }
  return stages;
}

}  // namespace tarn::graph
