#include <tarn/core/file.hpp>
#include <tarn/core/json.hpp>
#include <tarn/core/stored.hpp>
#include <tarn/nn/checkpoint.hpp>
#include <tarn/nn/containers.hpp>
#include <tarn/nn/json.hpp>
#include <tarn/nn/onnx.hpp>

#include "conventions.hpp"

namespace tarn::nn {
namespace {

using nlohmann::json;

// No key of a model can start with a dot.
constexpr std::string_view optimizer_prefix = ".optimizer.";
// Version 2 has this tensor, and is written only for that, so that older releases open all other runs.
constexpr const char* onnx_key = ".onnx";

// The JSON under one key of the metadata.
struct Entry {
  template <class T>
  void read(T& into) const {
    core::read_value(place, value, into);
  }
  template <class T>
  void read(const char* key, T& into) const {
    core::read_member(place, value, key, into);
  }

  std::string place;
  json value;
};

data::Conventions read_conventions(const std::optional<Entry>& entry) {
  return entry ? data::conventions_from(entry->place, entry->value) : data::unstated_conventions();
}

TrainingState read_training(const Entry& entry) {
  TrainingState training;
  entry.read("step", training.step);
  entry.read("random_seed", training.random.seed);
  entry.read("random_position", training.random.position);
  entry.read("notes", training.notes);
  return training;
}

void read_metadata(const Metadata& metadata, std::string_view source, Checkpoint& into) {
  const auto text_of = [&](const char* key) -> const std::string& {
    check(metadata.contains(key), source, ": the checkpoint lacks its ", key);
    return metadata.at(key);
  };
  const auto required = [&](const char* key) {
    const std::string place = text(source, ": the checkpoint's ", key);
    return Entry{place, core::parse_json(place, text_of(key))};
  };
  const auto if_there = [&](const char* key) {
    return metadata.contains(key) ? std::optional(required(key)) : std::nullopt;
  };
  into.model = text_of("tarn.model");
  required("tarn.classes").read(into.classes);
  required("tarn.columns").read(into.columns);
  into.input_shape =
      core::read_sizes(source, {{"tarn.input_shape", required("tarn.input_shape").value}}, "tarn.input_shape");
  const Entry normalization = required("tarn.normalization");
  normalization.read("mean", into.normalization.mean);
  normalization.read("std", into.normalization.std);
  if (const auto entry = if_there("tarn.batch_size")) entry->read(into.batch_size);
  if (const auto entry = if_there("tarn.labels")) entry->read(into.labels);
  into.conventions = read_conventions(if_there("tarn.conventions"));
  if (const auto entry = if_there("tarn.training")) into.training = read_training(*entry);
}

}  // namespace

void Checkpoint::save(const std::filesystem::path& path) const {
  Metadata metadata{{"format", "pt"}, {"tarn.format_version", onnx.empty() ? "1" : "2"}, {"tarn.model", model}};
  TensorMap tensors = weights;
  if (!onnx.empty())
    tensors[onnx_key] =
        Tensor(core::decode(onnx_key, onnx, {std::ssize(onnx)}, {core::StoredType::unsigned_integer, 1}));
  try {
    metadata["tarn.classes"] = json(classes).dump();
    metadata["tarn.columns"] = json(columns).dump();
    metadata["tarn.input_shape"] = json(std::vector(input_shape.begin(), input_shape.end())).dump();
    metadata["tarn.normalization"] = json{{"mean", normalization.mean}, {"std", normalization.std}}.dump();
    if (batch_size > 0) metadata["tarn.batch_size"] = std::to_string(batch_size);
    if (!labels.empty()) metadata["tarn.labels"] = json(labels).dump();
    metadata["tarn.conventions"] = data::as_json(conventions).dump();
    if (training) {
      metadata["tarn.training"] = json{
          {"step", training->step},
          {"random_seed", training->random.seed},
          {"random_position", training->random.position},
          {"notes", training->notes}}.dump();
      for (const auto& [key, tensor] : training->optimizer) tensors[text(optimizer_prefix, key)] = tensor;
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
  check(version == "1" || version == "2", source, ": the checkpoint has format version ", version.substr(0, 20),
        ", but this tarn reads versions 1 and 2; upgrade tarn");
  Checkpoint checkpoint;
  read_metadata(metadata, source, checkpoint);
  if (version == "2") {
    check(tensors.contains(onnx_key), source, ": the checkpoint has format version 2, but lacks its ONNX graph");
    checkpoint.onnx = core::bytes_of(tensors.extract(onnx_key).mapped().array());
  }
  for (const auto& [key, tensor] : tensors) {
    const bool remembered = checkpoint.training && key.starts_with(optimizer_prefix);
    (remembered ? checkpoint.training->optimizer[key.substr(optimizer_prefix.size())] : checkpoint.weights[key]) =
        tensor;
  }
  return checkpoint;
}

Checkpoint Checkpoint::load(const std::filesystem::path& path) { return parse(core::read_file(path), path.string()); }

data::OpenOptions Checkpoint::open_options() const {
  return {.shape = input_shape, .classes = classes, .columns = columns, .labels = labels, .conventions = conventions};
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
