#include "classifier.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/tape.hpp>

#include "../train/conventions.hpp"
#include "../train/upgrade.hpp"

namespace tarn::onnx {
namespace {

// An exported file has this. It normalises its inputs itself.
constexpr const char* data_key = "tarn.data";

// A small file can claim any size.
constexpr Index largest_example = Index{1} << 26;

}  // namespace

bool is_onnx(const std::filesystem::path& path) {
  return (path.extension() == ".onnx" || path.extension() == ".ONNX") && !is_directory(path);
}

Metadata metadata_for(nn::Checkpoint about) {
  about.target_normalization = {};  // The graph undoes it.
  nlohmann::json data = data::as_json(about.conventions);
  data.update({{"columns", about.columns},
               {"labels", about.labels},
               {"task", nn::task_as_json(about)},
               {"input_shape", std::vector(about.input_shape.begin(), about.input_shape.end())}});
  return {{"classes", nlohmann::json(about.classes).dump()}, {data_key, data.dump()}};
}

void read_about(const Metadata& metadata, const std::string& path, nn::Checkpoint& about) {
  if (!metadata.contains(data_key)) return;
  const std::string place = path + ": its metadata";
  check(metadata.contains("classes"), place, " lacks the key \"classes\"");
  core::read_value(place, core::parse_json(place, metadata.at("classes")), about.classes);
  const nlohmann::json data = core::parse_json(place, metadata.at(data_key));
  core::read_member(place, data, "columns", about.columns);
  core::read_member(place, data, "labels", about.labels);
  about.conventions = data::conventions_from(place, training::upgrade_conventions(data));
  if (data.contains("input_shape")) about.input_shape = core::read_sizes(place, data, "input_shape");
  if (data.contains("task")) nn::read_task(place, data["task"], about);
}

Shape example_shape(const nn::OnnxModel& model, const std::string& path) {
  const Shape batch = model.inputs()[0].shape.value_or(Shape());
  check(batch.size() > 1 && std::count(batch.begin() + 1, batch.end(), -1) == 0, path, ": the model's input has shape ",
        batch, ", where -1 is any size; give one example's with `shape`, such as 3,224,224");
  check(batch.without(0).numel(path) <= largest_example, path, ": an example of shape ", batch.without(0),
        " is too large; the limit is ", largest_example, " values");
  return batch.without(0);
}

Classifier::Classifier(const std::string& file, const Shape& shape) : path(file), model(*nn::load_onnx(file)) {
  read_about(model.metadata(), path, about);
  if (model.metadata().contains(data_key)) model = model.first_output();  // A second one has its decisions.
  check(model.inputs().size() == 1 && model.outputs().size() == 1, path,
        ": a classifier has one input and one output, but this has ", model.inputs().size(), " and ",
        model.outputs().size());
  model = model.for_examples(shape);
  // Where an exported file leaves sizes free, they stay so, and its metadata has those of training.
  if (!shape.empty() || about.input_shape.empty()) about.input_shape = example_shape(model, path);
}

Logits::Logits(Classifier& classifier, const nn::OnnxPredictorOptions& options)
    : model_(add("model", classifier.model)), is_no_classifier_(classifier.about.task > data::Task::classify) {
  if (is_no_classifier_) return;
  const std::string& path = classifier.path;
  const NoGrad no_grad;
  const Shape shape = model_.output_shape(classifier.about.input_shape.with(0, 1));
  check(shape.numel() > 0 && std::count(shape.begin(), shape.end(), 1) >= shape.size() - 1, path, ": the model gives ",
        shape, " for one example, and not a number for each class");
  const std::optional<bool> known = model_.gives_probabilities();
  // A lone output might as well be a measurement.
  const bool is_from_tarn = model_.metadata().contains(data_key);
  check(options.gives_probabilities || known == true || (is_from_tarn && shape.numel() == 1) ||
            (known == false && shape.numel() > 1),
        path, ": the graph does not show what its outputs are; set `gives_probabilities`");
  has_probabilities = options.gives_probabilities.value_or(known == true);
  std::vector<std::string>& classes = classifier.about.classes;
  const Index count = std::max<Index>(shape.numel(), 2);
  if (!options.classes.empty()) {
    check(std::ssize(options.classes) == count, "`classes` has ", options.classes.size(), " names, but the model has ",
          count, " classes");
    classes = options.classes;
  }
  for (Index label = classes.empty() ? 0 : count; label < count; ++label) classes.push_back(std::to_string(label));
}

// A lone output speaks for the second of two classes.
Tensor Logits::forward(const Tensor& x) const {
  if (is_no_classifier_) return model_(x);
  Tensor y = model_(x).reshape({x.size(0), -1});
  if (y.size(1) == 1) y = cat({has_probabilities ? 1 - y : zeros_like(y), y}, 1);
  return has_probabilities ? log(clamp_min(y, 1e-37)) : y;
}

}  // namespace tarn::onnx
