// Traces a model, and has each op translated.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/nn/predictor.hpp>

#include <cmath>

#include "identity.hpp"
#include "free_batch.hpp"

namespace tarn::onnx {
namespace {

using graph::Listing;
using graph::Meaning;

// No operator has this name. Such a node stands for an op without ONNX, until it is known whether the output needs it.
constexpr const char* missing = "?";

Listing trace_of(const nn::Layer& model, const Tensor& x, const data::Normalization& normalization) {
  const nn::Rehearsal as_in_eval([](const nn::Layer& layer, const Shape&) {
    check(!nn::Rehearsal::has_hooks(layer), "the model cannot be traced: there is a forward hook on ",
          layer.describe());
  });
  const auto root = std::make_shared<graph::Scope>();
  const auto first_layer = std::make_shared<graph::Scope>(graph::Scope{root, "normalization"});
  const auto whole = [&](const Tensor& input) {
    const auto normalized = [&] {
      const graph::InLayer in_layer(first_layer);
      return normalization(input);
    };
    return model(normalization.mean.empty() && normalization.std.empty() ? input : normalized());
  };
  return graph::list_ops(whole, x);
}

class Translator {
 public:
  Translator(const nn::Layer& model, const Tensor& x, const data::Normalization& normalization)
      : listing_(trace_of(model, x, normalization)), wires_(listing_.variables.size()) {
    for (const auto& [key, tensor] : model.named_tensors()) keys_.emplace(&tensor.array(), printable(key));
    for (const Tensor& tensor : model.parameters()) parameters_.insert(&tensor.array());
    wires_[1] = {&graph, "input", x.dtype()};
    for (const Listing::Step& step : listing_.steps) add(step);
    finish();
  }

  Builder graph;

 private:
  // What repeats along an axis is stored once. Its size there is then a plain number, which can follow the batch.
  Wire constant(const Tensor& value) {
    Tensor distinct = value;
    for (int axis = 0; axis < value.dim(); ++axis) {
      if (value.size(axis) > 1 && (distinct == distinct.slice(axis, 0, 1)).all().item<bool>())
        distinct = distinct.slice(axis, 0, 1);
    }
    return distinct.shape() == value.shape() ? graph.constant(value) : graph.constant(distinct).expand(value.shape());
  }

  Wire wire_of(std::size_t id, bool is_moment) {
    const Tensor& given = listing_.variables[id].given;
    if (!given.defined() || wires_[id].defined()) return wires_[id];
    const auto key = keys_.find(&given.array());
    if (key == keys_.end()) return wires_[id] = constant(given.detach());
    const bool is_weight = is_moment || parameters_.contains(&given.array());
    return wires_[id] =
               is_weight ? graph.weight(key->second, given.detach()) : graph.constant(given.detach(), key->second);
  }

  // Even a dropout that is told to drop in eval mode goes.
  bool skips_dropout(const Listing::Step& step) {
    if (step.formula && step.formula->is(core::Unary::dropout_mask)) return masks_.insert(step.output), true;
    if (step.inputs.size() != 2 || !masks_.contains(step.inputs[1])) return false;
    wires_[step.output] = wire_of(step.inputs[0], false);
    graph.notes.insert(text("dropout", in_layer(step), " drops in eval mode too, but the file leaves it out"));
    return true;
  }

  static std::string in_layer(const Listing::Step& step) { return step.layer.empty() ? "" : " in layer " + step.layer; }

  void add(const Listing::Step& step) {
    graph.layer = printable(step.layer);
    if (skips_dropout(step)) return;
    TracedOp op{listing_, step, graph, {}, {}};
    for (const std::size_t id : step.inputs)
      op.in.push_back(wire_of(id, step.meaning.kind == Meaning::channel_norm && op.in.size() >= 3));
    if (step.meaning.kind == Meaning::fractional_pool) {
      op.samples = samples_for(step.inputs[1]);
      graph.notes.insert(
          text("fractional pooling", in_layer(step), " has fixed regions in the file",
               op.samples.defined() ? "" : ": those of deterministic_eval, where tarn draws them anew in each call"));
    }
    makers_[step.output] = &step;
    std::vector<Wire> outputs = translate(op);
    if (outputs.empty())
      outputs = graph.add(missing, op.in, {{"what", step.name + in_layer(step)}}, {op.dtype(), int64});
    wires_[step.output] = outputs[0];
    if (op.wants_indices()) wires_[step.extra] = outputs.at(1);
  }

  // The layer's own samples, from before it cut and converted them. Undefined if they are drawn.
  Tensor samples_for(std::size_t id) const {
    const Listing::Variable& used = listing_.variables[id];
    while (makers_.contains(id) && !makers_.at(id)->inputs.empty()) id = makers_.at(id)->inputs[0];
    const Tensor& given = listing_.variables[id].given;
    if (!given.defined()) return {};
    return clamp_max(given.slice(1, 0, used.shape[1]).to(used.dtype),
                     used.dtype == float32 ? std::nextafter(1.0F, 0.0F) : 1);
  }

  void finish() {
    Model& model = graph.model;
    const Listing::Variable& result = listing_.variables[listing_.output];
    model.inputs = {{"input", listing_.variables[1].dtype, listing_.variables[1].shape}};
    model.outputs = {{wires_[listing_.output].name, result.dtype, result.shape}};
    drop_unused(model);
    std::vector<std::string> refused;
    for (const Node& node : model.nodes) {
      if (node.op == missing) refused.push_back(std::get<std::string>(node.attributes.at("what")));
    }
    check(refused.empty(), "ONNX has no form for ", joined(refused, "; "));
    const std::string last = std::exchange(model.outputs[0].name, "output");
    if (!model.nodes.empty() && model.nodes.back().outputs[0] == last) {
      model.nodes.back().outputs[0] = "output";
    } else {
      model.nodes.push_back({"Identity", {last}, {"output"}, {}, "output"});
    }
  }

  Listing listing_;
  std::vector<Wire> wires_;
  std::map<const Array*, std::string> keys_;
  std::set<const Array*> parameters_;
  std::set<std::size_t> masks_;
  std::map<std::size_t, const Listing::Step*> makers_;
};

Builder graph_of(const nn::Layer& model, const Tensor& example, const data::Normalization& normalization) {
  try {
    check(example.dim() > 0 && example.size(0) > 0, "the example has no samples");
    const auto for_batch = [&](Index size) {
      return Translator(model, stack(std::vector(static_cast<std::size_t>(size), example[0])), normalization).graph;
    };
    Builder graph = for_batch(trial_batches[0]);
    free_batch(graph, for_batch(trial_batches[1]).model, for_batch(trial_batches[2]).model);
    return graph;
  } catch (const Error& error) {
    // If the batch size was not the cause, this throws too.
    Builder graph = Translator(model, example, normalization).graph;
    graph.notes.insert(text("the file takes only inputs of shape ", example.shape(),
                            ", as the batch size cannot be free: ", error.what()));
    return graph;
  }
}

}  // namespace
}  // namespace tarn::onnx

namespace tarn::nn {

std::vector<std::string> save_onnx(const std::filesystem::path& path, const Layer& model, const Tensor& example,
                                   const OnnxOptions& options) {
  onnx::Builder graph;
  try {
    const NoGrad no_grad;
    graph = onnx::graph_of(model, example.detach(), options.normalization);
  } catch (const Error& error) {
    fail("save_onnx: ", error.what());
  }
  graph.model.source = path.string();
  graph.model.producer = "tarn";
  graph.model.doc = printable(joined(graph.notes, "\n"), "\n");
  graph.model.metadata = options.metadata;
  core::write_file(path, onnx::write_model(graph.model));
  return {graph.notes.begin(), graph.notes.end()};
}

}  // namespace tarn::nn
