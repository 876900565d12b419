// Traces a model, and has each op translated.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/ops/norms.hpp>
#include <tarn/autograd/ops/pooling.hpp>
#include <tarn/nn/inspect.hpp>
#include <tarn/nn/predictor.hpp>

#include <cmath>

#include "free_batch.hpp"
#include "rewriting.hpp"

namespace tarn::onnx {
namespace {

using graph::Id;
using graph::Step;
using Tensors = std::vector<Tensor>;

// No operator has this name. Such a node stands for an op without ONNX, until it is known whether the output needs it.
constexpr const char* missing = "?";

graph::Graph trace_of(const nn::Forward& forward, const Tensors& examples, const data::Normalization& normalization) {
  const nn::DryRun as_in_eval([](const nn::Layer& layer, const Shape&) {
    check(!layer.has_hooks(), "the model cannot be traced: there is a forward hook on ", layer.describe());
  });
  static const auto root = std::make_shared<graph::Scope>();  // A key is known only while its root lives.
  const auto first_layer = std::make_shared<graph::Scope>(graph::Scope{root, normalization_key});
  const auto whole = [&](Tensors inputs) {
    if (!normalization.empty()) {
      const graph::InLayer in_layer(first_layer);
      inputs = normalization.for_model(TensorList(inputs));
    }
    Tensors outputs = forward(inputs);
    while (!outputs.empty() && !outputs.back().defined()) outputs.pop_back();  // Those that are only for training.
    return outputs;
  };
  return graph::trace(whole, examples, has_operator);
}

class Translator {
 public:
  Translator(const nn::Module& model, const nn::Forward& forward, const Tensors& examples,
             const nn::OnnxOptions& options, bool is_for_c = false)
      : trace_(trace_of(forward, examples, options.normalization)), wires_(trace_.variables.size()) {
    graph.any_size = options.any_size;
    graph.is_for_c = is_for_c;
    for (const auto& [key, tensor] : model.named_tensors())
      stored_.insert({tensor.array().storage().get(), {tensor.array(), printable(key)}});
    for (const Tensor& tensor : model.parameters()) find_stored(tensor.array()).is_parameter = true;
    graph.model.inputs = ports("input", trace_.arguments, options.input_names);
    graph.model.outputs = ports("output", trace_.outputs, options.output_names);
    for (std::size_t i = 0; i < examples.size(); ++i)
      wires_[trace_.arguments[i]] = {&graph, graph.model.inputs[i].name, examples[i].dtype()};
    for (const Step& step : trace_.steps) add(step);
    finish();
  }

  Builder graph;

 private:
  // A weight or a constant, which the file holds once however often it is used.
  struct Stored {
    Array values;
    std::string key{};  // If it is the model's.
    bool is_parameter = false;
    Wire wire{};
  };

  Stored& find_stored(const Array& values) {
    const auto [first, last] = stored_.equal_range(values.storage().get());
    const auto known = std::find_if(first, last, [&](const auto& entry) { return entry.second.values.is(values); });
    return (known != last ? known : stored_.insert({values.storage().get(), {values}}))->second;
  }

  std::vector<Port> ports(const std::string& kind, const std::vector<Id>& ids, const std::vector<std::string>& names) {
    check(names.empty() || names.size() == ids.size(), "there are ", names.size(), ' ', kind,
          "_names, but the model has ", ids.size());
    std::vector<Port> all;
    for (const Id id : ids) {
      const std::string name = !names.empty()    ? names[all.size()]
                               : ids.size() == 1 ? kind
                                                 : text(kind, '_', all.size());
      check(!name.empty() && graph.new_name(name) == name, "each input and output needs a name of its own, got '", name,
            "'");
      all.push_back({name, trace_.variables[id].dtype(), trace_.variables[id].shape()});
    }
    return all;
  }

  // What repeats along an axis is stored once. Its size there is then a plain number, which can follow the batch.
  Wire constant(const Tensor& value) {
    const Tensor distinct = without_repeats(value);
    return distinct.shape() == value.shape() ? graph.constant(value) : graph.constant(distinct).expand(value.shape());
  }

  Wire wire_of(Id id, bool is_moment) {
    if (!trace_.variables[id].is_input || wires_[id].defined()) return wires_[id];
    Stored& stored = find_stored(trace_.variables[id].array);
    if (stored.wire.defined()) return stored.wire;
    const Tensor values(stored.values);
    if (stored.key.empty()) return stored.wire = constant(values);
    return stored.wire =
               is_moment || stored.is_parameter ? graph.weight(stored.key, values) : graph.constant(values, stored.key);
  }

  // Even a dropout that is told to drop in eval mode goes.
  bool skips_dropout(const Step& step) {
    if (const auto formula = step.op->elementwise(); formula && formula->is(core::Unary::dropout_mask)) {
      masks_.insert(step.output);
      return true;
    }
    if (step.inputs.size() != 2 || !masks_.contains(step.inputs[1])) return false;
    wires_[step.output] = wire_of(step.inputs[0], false);
    graph.notes.insert(text("dropout", in_layer(step), " drops in eval mode too, but the file leaves it out"));
    return true;
  }

  static std::string layer_of(const Step& step) { return step.layer != nullptr ? step.layer->key() : ""; }
  static std::string in_layer(const Step& step) { return layer_of(step).empty() ? "" : " in layer " + layer_of(step); }

  void add(const Step& step) {
    graph.layer = printable(layer_of(step));
    if (skips_dropout(step)) return;
    TracedOp op{trace_, step, graph, {}, {}};
    const bool is_norm = step.op->as<ops::ChannelNorm>() != nullptr;
    for (const Id id : step.inputs) op.in.push_back(wire_of(id, is_norm && op.in.size() >= 3));
    if (step.op->as<ops::FractionalMaxPoolOp>() != nullptr) {
      op.samples = samples_for(step.inputs[1]);
      graph.notes.insert(
          text("fractional pooling", in_layer(step), " has fixed regions in the file",
               op.samples.defined() ? "" : ": those of deterministic_eval, where tarn draws them anew in each call"));
    }
    makers_[step.output] = &step;
    std::vector<Wire> outputs = translate(op);
    if (!outputs[0].defined())
      outputs = graph.add(missing, op.in, {{"what", text(step.op->name(), in_layer(step))}}, {op.dtype(), int64});
    wires_[step.output] = outputs[0];
    if (op.wants_indices()) wires_[step.extra] = outputs.at(1);
  }

  // The layer's own samples, from before it cut and converted them. Undefined if they are drawn.
  Tensor samples_for(Id id) const {
    const graph::Variable& used = trace_.variables[id];
    while (makers_.contains(id) && !makers_.at(id)->inputs.empty()) id = makers_.at(id)->inputs[0];
    if (!trace_.variables[id].is_input) return {};
    const Tensor given(trace_.variables[id].array);
    return clamp_max(given.slice(1, 0, used.shape()[1]).to(used.dtype()),
                     used.dtype() == float32 ? std::nextafter(1.0F, 0.0F) : 1);
  }

  void finish() {
    Model& model = graph.model;
    for (std::size_t i = 0; i < model.outputs.size(); ++i) {
      const std::string& name = model.outputs[i].name;
      model.nodes.push_back({"Identity", {wires_[trace_.outputs[i]].name}, {name}, {}, name});
    }
    drop_unused(model);
    std::vector<std::string> refused;
    for (const Node& node : model.nodes) {
      if (node.op == missing) refused.push_back(std::get<std::string>(node.attributes.at("what")));
    }
    check(refused.empty(), graph.is_for_c ? "C" : "ONNX", " has no form for ", joined(refused, "; "),
          ". An op of your own needs a `formula`");
    // The node before a single output can give it itself.
    const std::size_t count = model.nodes.size();
    if (model.outputs.size() == 1 && count > 1 && model.nodes[count - 2].outputs[0] == model.nodes.back().inputs[0]) {
      model.nodes.pop_back();
      model.nodes.back().outputs[0] = model.outputs[0].name;
    }
  }

  graph::Graph trace_;
  std::vector<Wire> wires_;
  std::multimap<const core::Storage*, Stored> stored_;
  std::set<Id> masks_;
  std::map<Id, const Step*> makers_;
};

// The inputs whose first axis is as long as that of the first are taken to hold samples.
Tensors with_batch(const Tensors& examples, Index size) {
  check(examples[0].dim() > 0 && examples[0].size(0) > 0, "the example has no samples");
  Tensors resized;
  for (const Tensor& x : examples) {
    const bool has_samples = x.dim() > 0 && x.size(0) == examples[0].size(0);
    Tensors rows;
    for (Index n = 0; has_samples && n < size; ++n) rows.push_back(x[n % x.size(0)]);
    resized.push_back(has_samples ? stack(rows) : x);
  }
  return resized;
}

Builder graph_of(const nn::Module& model, const nn::Forward& forward, const Tensors& examples,
                 const nn::OnnxOptions& options) {
  const auto for_batch = [&](Index size) {
    return Translator(model, forward, with_batch(examples, size), options).graph;
  };
  try {
    Builder graph = for_batch(trial_batches[0]);
    free_batch(graph, for_batch(trial_batches[1]).model, for_batch(trial_batches[2]).model);
    return graph;
  } catch (const Error& error) {
    // If the batch size was not the cause, this throws too.
    Builder graph = Translator(model, forward, examples, options).graph;
    std::vector<Shape> shapes;
    for (const Tensor& x : examples) shapes.push_back(x.shape());
    graph.notes.insert(text("the file takes only inputs of shape ", joined(shapes, " and "),
                            ", as the batch size cannot be free: ", error.what()));
    return graph;
  }
}

// Models that halve a picture and double it again take only sizes that differ by some power of two.
Builder graph_for_any_size(const nn::Module& model, const nn::Forward& forward, const Tensors& examples,
                           nn::OnnxOptions options) {
  check(examples[0].dim() > 2, "`any_size` needs an input (N, C, spatial...), got shape ", examples[0].shape());
  std::string reason;
  for (const Index step : {1, 32}) {
    try {
      Builder graph = graph_of(model, forward, examples, options);
      for (const Index more : step == 1 ? std::vector<Index>{1, 2, 7, 16, 44} : std::vector<Index>{32, 96}) {
        Tensors larger = examples;
        Shape shape = examples[0].shape();
        for (int axis = 2; axis < shape.size(); ++axis) shape[axis] += more + step * (axis - 2);
        larger[0] = rand(shape).to(examples[0].dtype());
        free_sizes_as_in(graph.model, graph_of(model, forward, larger, options).model);
      }
      if (step > 1) {
        refuse_other_sizes(graph, examples[0].shape(), step);
        graph.notes.insert(text("the input's sizes must differ from ", examples[0].shape().sub(2, examples[0].dim()),
                                " by multiples of ", step));
      }
      return graph;
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  options.any_size = false;
  Builder graph = graph_of(model, forward, examples, options);
  graph.notes.insert("the input's sizes stay fixed, as the model takes no others or ONNX cannot follow it: " + reason);
  return graph;
}

// The formulas of users' ops are checked on the examples, and zeros would hide most slips.
Tensors varied(Tensors examples) {
  check(!examples.empty(), "needs an example of each input");
  for (Tensor& x : examples) {
    if (is_floating(x.dtype()) && !x.any().item<bool>()) x = rand_like(x);
  }
  return examples;
}

}  // namespace

Builder graph_for_onnx(const nn::Module& model, const nn::Forward& forward, const Tensors& examples,
                       const nn::OnnxOptions& options) {
  const NoGrad no_grad;
  const RandomScope own_stream(RandomState{});
  Builder graph = options.any_size ? graph_for_any_size(model, forward, varied(examples), options)
                                   : graph_of(model, forward, varied(examples), options);
  if (!options.int8_data.empty()) {
    fold(graph);
    quantize(graph, options.int8_data);
  }
  graph.model.producer = "tarn";
  graph.model.doc = printable(joined(graph.notes, "\n"), "\n");
  graph.model.metadata = options.metadata;
  return graph;
}

Builder graph_for_c(const nn::Module& model, const nn::Forward& forward, const Tensors& examples,
                    const nn::OnnxOptions& options) {
  const NoGrad no_grad;
  const RandomScope own_stream(RandomState{});
  Builder graph = Translator(model, forward, varied(examples), options, true).graph;
  if (examples[0].dim() > 0 && examples[0].size(0) > 1)
    graph.notes.insert(text("a call takes a whole input of shape ", examples[0].shape(),
                            "; for one sample, give an example whose first size is 1"));
  fold(graph);
  if (!options.int8_data.empty()) quantize(graph, options.int8_data);
  return graph;
}

}  // namespace tarn::onnx

namespace tarn::nn {

std::vector<std::string> save_onnx(const std::filesystem::path& path, const Module& model, const Forward& forward,
                                   const std::vector<Tensor>& examples, const OnnxOptions& options) {
  onnx::Builder graph;
  try {
    graph = onnx::graph_for_onnx(model, forward, examples, options);
  } catch (const Error& error) {
    fail("save_onnx: ", error.what());
  }
  graph.model.source = path.string();
  core::write_file(path, onnx::write_model(graph.model));
  return {graph.notes.begin(), graph.notes.end()};
}

}  // namespace tarn::nn
