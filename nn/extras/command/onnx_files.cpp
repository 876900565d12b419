// What the commands do with .onnx files: export, and the classifiers that others have made.
#include <iostream>

#include "../tasks/task.hpp"
#include "../train/conventions.hpp"
#include "../train/upgrade.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

using nlohmann::json;

// An exported file has this. It normalises its inputs itself.
constexpr const char* data_key = "tarn.data";

// A small file can claim any size.
constexpr Index largest_example = Index{1} << 26;

Shape example_shape(const nn::OnnxModel& model, const std::string& path) {
  const Shape batch = model.inputs()[0].shape.value_or(Shape());
  check(batch.size() > 1 && std::count(batch.begin() + 1, batch.end(), -1) == 0, path, ": the model's input has shape ",
        batch, ", where -1 is any size; give one example's with --shape, such as 3,224,224");
  check(batch.without(0).numel(path) <= largest_example, path, ": an example of shape ", batch.without(0),
        " is too large; the limit is ", largest_example, " values");
  return batch.without(0);
}

void read_metadata(const Metadata& metadata, const std::string& path, nn::Checkpoint& about) {
  if (!metadata.contains(data_key)) return;
  const std::string place = path + ": its metadata";
  check(metadata.contains("classes"), place, " lacks the key \"classes\"");
  core::read_value(place, core::parse_json(place, metadata.at("classes")), about.classes);
  const json data = core::parse_json(place, metadata.at(data_key));
  core::read_member(place, data, "columns", about.columns);
  core::read_member(place, data, "labels", about.labels);
  about.conventions = data::conventions_from(place, training::upgrade_conventions(data));
  if (data.contains("task")) nn::read_task(place, data["task"], about);
}

}  // namespace

bool is_onnx(const std::string& path) {
  const std::filesystem::path ending = std::filesystem::path(path).extension();
  return (ending == ".onnx" || ending == ".ONNX") && !std::filesystem::is_directory(path);
}

OnnxClassifier::OnnxClassifier(const std::string& file, const Shape& shape) : path(file), model(*nn::load_onnx(file)) {
  check(model.inputs().size() == 1 && model.outputs().size() == 1, path,
        ": a classifier has one input and one output, but this has ", model.inputs().size(), " and ",
        model.outputs().size());
  model = model.for_examples(shape);
  about.input_shape = example_shape(model, path);
  read_metadata(model.metadata(), path, about);
}

data::Normalization OnnxClassifier::pixel_normalization() const {
  if (const auto known = model.normalization_for(nn::OnnxData::pixels)) return *known;
  fail(path,
       ": the file does not say how the model wants its pixels; add --normalize imagenet, as for most models of "
       "torchvision and timm, or --normalize 0..1, -1..1 or none (0 to 255), or give --mean and --std");
}

OnnxScores::OnnxScores(OnnxClassifier& classifier, const UseFlags& flags)
    : model_(add("model", classifier.model)), classifies_(classifier.about.task <= data::Task::classify) {
  if (!classifies_) return;
  const std::string& path = classifier.path;
  const NoGrad no_grad;
  const Shape shape = model_.output_shape(classifier.about.input_shape.with(0, 1));
  check(shape.numel() > 0 && std::count(shape.begin(), shape.end(), 1) >= shape.size() - 1, path, ": the model gives ",
        shape, " for one example, and not a number for each class");
  const std::optional<bool> known = model_.gives_probabilities();
  // A lone output might as well be a measurement.
  check(!flags.outputs.empty() || known == true || (known == false && shape.numel() > 1), path,
        ": the graph does not show what its outputs are; add --outputs logits or --outputs probabilities");
  has_probabilities = flags.outputs.empty() ? known == true : flags.outputs == "probabilities";
  std::vector<std::string>& classes = classifier.about.classes;
  const Index count = std::max<Index>(shape.numel(), 2);
  if (!flags.classes.empty()) {
    check(std::ssize(flags.classes) == count, "--classes has ", flags.classes.size(), " names, but the model has ",
          count, " classes");
    classes = flags.classes;
  }
  for (Index label = classes.empty() ? 0 : count; label < count; ++label) classes.push_back(std::to_string(label));
}

// A lone output speaks for the second of two classes.
Tensor OnnxScores::forward(const Tensor& x) const {
  if (!classifies_) return model_(x);
  Tensor y = model_(x).reshape({x.size(0), -1});
  if (y.size(1) == 1) y = cat({has_probabilities ? 1 - y : zeros_like(y), y}, 1);
  return has_probabilities ? log(clamp_min(y, 1e-37)) : y;
}

bool has_pixels(const data::Source& source, const data::Part& part) {
  return source.format == "images" || part.examples->get(0).input.dtype() == uint8;
}

std::optional<data::Normalization> given_normalization(const NormalizationFlags& flags, bool for_pixels) {
  static const std::map<std::string, data::Normalization> usual{
      {"imagenet", {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}}},
      {"0..1", {{0}, {255}}},
      {"-1..1", {{127.5}, {127.5}}},
      {"none", {}}};
  if (usual.contains(flags.name)) return usual.at(flags.name);
  data::Normalization values = flags.values;
  if (values.mean.empty()) return {};
  // torchvision gives them as shares of 255, and a share is never above 1.
  const auto are_shares = [](const std::vector<double>& each) {
    return *std::max_element(each.begin(), each.end()) <= 1;
  };
  if (for_pixels && are_shares(values.mean) && are_shares(values.std)) {
    for (double& value : values.mean) value *= 255;
    for (double& value : values.std) value *= 255;
  }
  return values;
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
  json data = data::as_json(about.conventions);
  nn::Checkpoint exported = about;
  exported.target_normalization = {};  // The graph undoes it.
  data.update({{"columns", about.columns}, {"labels", about.labels}, {"task", nn::task_as_json(exported)}});
  const std::vector<Tensor> weights = stored.model().parameters();
  const Tensor example = zeros(shape.with(0, 1), weights.empty() ? float32 : weights[0].dtype());
  const Metadata metadata{{"classes", json(about.classes).dump()}, {data_key, data.dump()}};
  const nn::AnyModel model(stored.model());
  const nn::Forward forward = [&](const std::vector<Tensor>& x) -> std::vector<Tensor> {
    TensorList outputs = about.mirror ? TensorList(nn::mirror_average(model, x[0])) : model(x);
    outputs[0] = about.in_target_units(outputs[0]);
    return outputs;
  };
  for (const std::string& note :
       nn::save_onnx(path, stored.model(), forward, {example}, {about.normalization, metadata}))
    std::cout << "note: " << printable(note) << '\n';
  const Index rate = about.conventions.sample_rate;
  const std::string units = rate > 0 ? text(" of samples from -1 to 1 at ", rate, " Hz") : " in the data's own units";
  std::cout << printable(text("wrote ", path, "; it takes batches of ", example.dtype(), " ", shape, units,
                              ", and gives ", training::Task::of(about)->outputs_in_words()))
            << '\n';
  const auto is_coded = [](const data::ColumnCoding& coding) { return !coding.words.empty() || coding.marks_gaps; };
  if (std::ranges::any_of(about.conventions.codings, is_coded))
    std::cout << "note: words and empty cells go in as the features that \"codings\" in its metadata lists\n";
}

}  // namespace tarn::command
