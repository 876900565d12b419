// What the commands do with .onnx files that others have made.
#include <iostream>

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

}  // namespace tarn::command
