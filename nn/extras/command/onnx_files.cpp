// What the commands do with .onnx files: export, and the classifiers that others have made.
#include <iostream>

#include "../tasks/task.hpp"
#include "commands.hpp"

namespace tarn::command {

data::Normalization pixel_normalization(const onnx::Classifier& classifier) {
  if (const auto known = classifier.model.normalization_for(nn::OnnxData::pixels)) return *known;
  fail(classifier.path,
       ": the file does not say how the model wants its pixels; add --normalize imagenet, as for most models of "
       "torchvision and timm, or --normalize 0..1, -1..1 or none (0 to 255), or give --mean and --std");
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
  nn::Checkpoint about;
  onnx::read_about(whole->metadata(), flags.checkpoint, about);
  if (whole->inputs().size() != 1 || (whole->outputs().size() != 1 && about.classes.empty())) return;
  const onnx::Classifier classifier(flags.checkpoint, flags.shape);
  std::cout << classifier.model.table(classifier.about.input_shape.with(0, 1));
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
  const std::vector<Tensor> weights = stored.model().parameters();
  const Tensor example = zeros(shape.with(0, 1), weights.empty() ? float32 : weights[0].dtype());
  const nn::AnyModel model(stored.model());
  const bool decides = !about.thresholds.empty();
  const nn::Forward forward = [&](const std::vector<Tensor>& x) -> std::vector<Tensor> {
    TensorList outputs = about.mirror ? TensorList(nn::mirror_average(model, x[0])) : model(x);
    outputs[0] = about.in_target_units(outputs[0]);
    if (decides) outputs.push_back(training::Task::of(about)->decide(outputs[0]));
    return outputs;
  };
  nn::Checkpoint exported = about;
  exported.input_shape = shape;
  nn::OnnxOptions options{
      .normalization = about.normalization,
      .metadata = onnx::metadata_for(exported),
      .any_size = flags.any_size || about.conventions.resizing.keep_aspect || about.input_shape.empty()};
  if (decides) options.output_names = {"output", "decision"};
  std::vector<std::string> notes = nn::save_onnx(path, stored.model(), forward, {example}, options);
  const auto limits_sizes = [](const std::string& note) { return note.starts_with("the input's sizes"); };
  if (about.conventions.resizing.keep_aspect && std::ranges::any_of(notes, limits_sizes)) {
    exported.conventions.resizing.keep_aspect = false;
    options.metadata = onnx::metadata_for(exported);
    nn::save_onnx(path, stored.model(), forward, {example}, options);
    notes.emplace_back("so its pictures are stretched to one shape, where the run's keep their proportions");
  }
  for (const std::string& note : notes) std::cout << "note: " << printable(note) << '\n';
  if (decides) std::cout << "note: a second output, \"decision\", has what the run's thresholds decide\n";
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
