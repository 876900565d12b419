// What the commands do with .onnx files: export, and the classifiers that others have made.
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.hpp"

namespace tarn::command {
namespace {

using nlohmann::json;

// An exported file has this. It normalises its inputs itself.
constexpr const char* data_key = "tarn.data";

Shape example_shape(const nn::OnnxModel& model, const std::string& path) {
  const Shape batch = model.inputs()[0].shape.value_or(Shape());
  check(batch.size() > 1 && std::count(batch.begin() + 1, batch.end(), -1) == 0, path, ": the model's input has shape ",
        batch, ", where -1 is any size; give one example's with --shape, such as 3,224,224");
  return batch.without(0);
}

void read_metadata(const Metadata& metadata, const std::string& path, nn::Checkpoint& about) {
  if (!metadata.contains(data_key)) return;
  try {
    json::parse(metadata.count("classes") > 0 ? metadata.at("classes") : "").get_to(about.classes);
    const json data = json::parse(metadata.at(data_key));
    data.at("columns").get_to(about.columns);
    data.at("labels").get_to(about.labels);
    about.conventions = {data.at("label"), data.at("roles"), data.at("keep_depth")};
  } catch (const json::exception& error) {
    fail(path, ": its metadata is damaged: ", error.what());
  }
}

// Pixels go from 0 to 255, whichever way they are stored.
bool has_pixels(const data::Source& source, const data::Part& part) {
  return source.format == "images" || part.examples->get(0).input.dtype() == uint8;
}

}  // namespace

bool is_onnx(const std::string& path) {
  const std::filesystem::path ending = std::filesystem::path(path).extension();
  return (ending == ".onnx" || ending == ".ONNX") && !std::filesystem::is_directory(path);
}

OnnxClassifier::OnnxClassifier(const std::string& path, const Shape& shape) : model(*nn::load_onnx(path)) {
  check(model.inputs().size() == 1 && model.outputs().size() == 1, path,
        ": a classifier has one input and one output, but this has ", model.inputs().size(), " and ",
        model.outputs().size());
  normalizes_itself = model.metadata().contains(data_key) || model.inputs()[0].dtype == uint8;
  model = model.for_examples(shape).logits();
  about.input_shape = example_shape(model, path);
  read_metadata(model.metadata(), path, about);
}

void OnnxClassifier::name_outputs() {
  const Shape output = model.output_shape(about.input_shape.with(0, 1));
  check(output.size() == 2 && output[1] > 1, "the model gives ", output,
        " for one example, and not a logit for each class");
  for (Index label = about.classes.empty() ? 0 : output[1]; label < output[1]; ++label)
    about.classes.push_back(std::to_string(label));
}

std::optional<data::Normalization> OnnxClassifier::usual_normalization(const data::Source& source,
                                                                       const data::Part& part) const {
  if (normalizes_itself) return data::Normalization();
  if (!has_pixels(source, part)) return {};
  if (about.input_shape.size() == 3 && about.input_shape[0] == 3)
    return data::Normalization{{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}};
  return data::Normalization{{0}, {255}};
}

// torchvision gives them as shares of 255, and a share is never above 1.
std::optional<data::Normalization> given_normalization(data::Normalization flags, const data::Source& source,
                                                       const data::Part& part) {
  if (flags.mean.empty()) return {};
  const auto are_shares = [](const std::vector<double>& values) {
    return *std::max_element(values.begin(), values.end()) <= 1;
  };
  if (has_pixels(source, part) && are_shares(flags.mean) && are_shares(flags.std)) {
    for (double& value : flags.mean) value *= 255;
    for (double& value : flags.std) value *= 255;
  }
  return flags;
}

void summarize_onnx(const UseFlags& flags) {
  const std::unique_ptr<nn::OnnxModel> whole = nn::load_onnx(flags.checkpoint);
  for (const auto& [kind, ports] : {std::pair("input", whole->inputs()), std::pair("output", whole->outputs())}) {
    for (const nn::OnnxPort& port : ports)
      std::cout << printable(text(kind, " '", port.name, "': ", port.dtype, ' ',
                                  port.shape ? text(*port.shape) : "of any shape"))
                << '\n';
  }
  if (whole->inputs().size() != 1 || whole->outputs().size() != 1) return;
  const nn::OnnxModel model = whole->for_examples(flags.shape);
  std::cout << model.table(example_shape(model, flags.checkpoint).with(0, 1));
  nn::Checkpoint about;
  read_metadata(model.metadata(), flags.checkpoint, about);
  if (!about.classes.empty()) print_classes(about);
}

void print_normalization(std::ostream& out, const data::Normalization& normalization) {
  if (normalization.mean.empty()) return;
  out << "normalising with mean " << joined(normalization.mean) << " and std " << joined(normalization.std) << '\n';
}

void export_run(const UseFlags& flags) {
  check(!is_onnx(flags.checkpoint), flags.checkpoint,
        ": this is ONNX already; name the run first, and then the file to write");
  const nn::Predictor stored(flags.checkpoint);
  const nn::Checkpoint& about = stored.about();
  const Shape shape = flags.shape.empty() ? about.input_shape : Shape(flags.shape);
  check(!shape.empty(), flags.checkpoint, ": the checkpoint has no input shape; give --shape");
  const std::string& path = flags.inputs.at(0);
  check(is_onnx(path), path, ": the name of the file to write must end in .onnx");
  const json data{{"columns", about.columns},
                  {"labels", about.labels},
                  {"label", about.conventions.label},
                  {"roles", about.conventions.roles},
                  {"keep_depth", about.conventions.keep_depth}};
  const std::vector<Tensor> weights = stored.model().parameters();
  const Tensor example = zeros(shape.with(0, 1), weights.empty() ? float32 : weights[0].dtype());
  const Metadata metadata{{"classes", json(about.classes).dump()}, {data_key, data.dump()}};
  for (const std::string& note : nn::save_onnx(path, stored.model(), example, {about.normalization, metadata}))
    std::cout << "note: " << printable(note) << '\n';
  std::cout << printable(text("wrote ", path, "; it takes batches of ", example.dtype(), " ", shape,
                              " in the data's own units, and gives logits"))
            << '\n';
}

}  // namespace tarn::command
