#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/json.hpp>
#include <tarn/core/stored.hpp>
#include <tarn/nn/checkpoint.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/json.hpp>
#include <tarn/nn/onnx.hpp>

#include "conventions.hpp"
#include "upgrade.hpp"

namespace tarn::nn {
namespace {

using nlohmann::json;

// No key of a model can start with a dot.
constexpr std::string_view optimizer_prefix = ".optimizer.", training_prefix = ".training.";
constexpr const char* onnx_key = ".onnx";

json as_json(const Shape& shape) { return std::vector(shape.begin(), shape.end()); }

void read_metadata(const Metadata& metadata, std::string_view source, Checkpoint& into) {
  const auto place = [&](const char* key) { return text(source, ": the checkpoint's ", key); };
  const auto text_of = [&](const char* key) -> const std::string& {
    check(metadata.contains(key), source, ": the checkpoint lacks its ", key);
    return metadata.at(key);
  };
  const auto parsed = [&](const char* key) { return core::parse_json(place(key), text_of(key)); };
  const auto read = [&](const char* key, auto& value) { core::read_value(place(key), parsed(key), value); };
  const auto read_member = [&](const char* key, const char* member, auto& value) {
    core::read_member(place(key), parsed(key), member, value);
  };
  const auto shape_in = [&](const char* key, const json& sizes) {
    return core::read_sizes(source, {{key, sizes}}, key);
  };
  into.model = text_of("tarn.model");
  read("tarn.classes", into.classes);
  read("tarn.labels", into.labels);
  read("tarn.columns", into.columns);
  read("tarn.batch_size", into.batch_size);
  if (metadata.contains("tarn.mirror")) read("tarn.mirror", into.mirror);
  into.input_shape = shape_in("tarn.input_shape", parsed("tarn.input_shape"));
  std::vector<json> more_shapes;
  read("tarn.more_input_shapes", more_shapes);
  for (const json& sizes : more_shapes) into.more_input_shapes.push_back(shape_in("tarn.more_input_shapes", sizes));
  read_member("tarn.normalization", "mean", into.normalization.mean);
  read_member("tarn.normalization", "std", into.normalization.std);
  into.conventions = data::conventions_from(place("tarn.conventions"), parsed("tarn.conventions"));
  if (metadata.contains("tarn.task")) read_task(place("tarn.task"), parsed("tarn.task"), into);
  if (!metadata.contains("tarn.training")) return;
  TrainingState& state = into.training.emplace();
  read_member("tarn.training", "step", state.step);
  read_member("tarn.training", "random_seed", state.random.seed);
  read_member("tarn.training", "random_position", state.random.position);
  read_member("tarn.training", "notes", state.notes);
}

}  // namespace

void Checkpoint::save(const std::filesystem::path& path) const {
  Metadata metadata{{"format", "pt"}, {"tarn.format_version", "3"}, {"tarn.model", model}};
  TensorMap tensors = weights;
  if (!onnx.empty())
    tensors[onnx_key] =
        Tensor(core::decode(onnx_key, onnx, {std::ssize(onnx)}, {core::StoredType::unsigned_integer, 1}));
  try {
    metadata["tarn.classes"] = json(classes).dump();
    metadata["tarn.columns"] = json(columns).dump();
    metadata["tarn.input_shape"] = as_json(input_shape).dump();
    json more_shapes = json::array();
    for (const Shape& shape : more_input_shapes) more_shapes.push_back(as_json(shape));
    metadata["tarn.more_input_shapes"] = more_shapes.dump();
    metadata["tarn.normalization"] = json{{"mean", normalization.mean}, {"std", normalization.std}}.dump();
    metadata["tarn.batch_size"] = std::to_string(std::max<Index>(batch_size, 0));
    if (mirror) metadata["tarn.mirror"] = "true";
    if (task != data::Task::automatic || !thresholds.empty()) metadata["tarn.task"] = task_as_json(*this).dump();
    metadata["tarn.labels"] = json(labels).dump();
    metadata["tarn.conventions"] = data::as_json(conventions).dump();
    if (training) {
      metadata["tarn.training"] = json{
          {"step", training->step},
          {"random_seed", training->random.seed},
          {"random_position", training->random.position},
          {"notes", training->notes}}.dump();
      for (const auto& [key, tensor] : training->optimizer) tensors[text(optimizer_prefix, key)] = tensor;
      for (const auto& [key, tensor] : training->tensors) tensors[text(training_prefix, key)] = tensor;
    }
  } catch (const json::type_error&) {
    fail(path.string(), ": class and column names must be UTF-8; save the data in that encoding");
  }
  save_safetensors(path, tensors, metadata);
}

Checkpoint Checkpoint::parse(std::string_view bytes, std::string_view source) {
  Metadata metadata;
  TensorMap tensors = parse_safetensors(bytes, &metadata, source);
  check(metadata.contains("tarn.format_version") || !metadata.contains("tarn.model"), source,
        ": the checkpoint lacks its tarn.format_version");
  check(metadata.contains("tarn.format_version"), source,
        ": the file has weights only, and is not a tarn checkpoint; read it with load_safetensors, or start from it "
        "with tarn train --weights");
  const std::string& version = metadata["tarn.format_version"];
  check(version == "1" || version == "2" || version == "3", source, ": the checkpoint has format version ",
        version.substr(0, 20), ", but this tarn reads versions 1 to 3; upgrade tarn");
  if (version != "3") tarn::training::upgrade_checkpoint(metadata, tensors, source);
  Checkpoint checkpoint;
  read_metadata(metadata, source, checkpoint);
  if (tensors.contains(onnx_key)) checkpoint.onnx = core::bytes_of(tensors.extract(onnx_key).mapped().array());
  for (const auto& [key, tensor] : tensors) {
    if (checkpoint.training && key.starts_with(optimizer_prefix))
      checkpoint.training->optimizer[key.substr(optimizer_prefix.size())] = tensor;
    else if (checkpoint.training && key.starts_with(training_prefix))
      checkpoint.training->tensors[key.substr(training_prefix.size())] = tensor;
    else
      checkpoint.weights[key] = tensor;
  }
  return checkpoint;
}

Checkpoint Checkpoint::load(const std::filesystem::path& path) { return parse(core::read_file(path), path.string()); }

data::OpenOptions Checkpoint::open_options() const {
  return {.shape = input_shape,
          .classes = classes,
          .columns = columns,
          .labels = labels,
          .conventions = conventions,
          .task = task == data::Task::automatic && !classes.empty() ? data::Task::classify : task};
}

Tensor Checkpoint::in_target_units(const Tensor& output) const {
  if (target_normalization.empty()) return output;
  const auto row = [&](const std::vector<double>& each) {
    return from_vector(each, {std::ssize(each)}).to(output.dtype());
  };
  return output * row(target_normalization.std) + row(target_normalization.mean);
}

std::unique_ptr<Layer> Checkpoint::build() const {
  check(!model.empty(),
        "the checkpoint has no JSON model; make the model in C++, and give it to nn::Predictor or load the weights "
        "into it");
  const RandomScope own({});  // Initial weights that are overwritten at once should cost no draws.
  std::unique_ptr<Layer> layer = from_json(model, "the checkpoint's model");
  if (!onnx.empty())
    layer = std::make_unique<Sequential>(OnnxModel::from_outline(onnx, weights, "0."), std::move(layer));
  if (std::any_of(weights.begin(), weights.end(), [](const auto& entry) { return entry.second.dtype() == float64; }))
    layer->to(float64);
  layer->load_state_dict(weights);
  layer->eval();
  return layer;
}

}  // namespace tarn::nn
