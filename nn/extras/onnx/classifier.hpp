// An .onnx file as a trained model: one that `export` wrote, or a classifier from elsewhere.
#pragma once

#include <tarn/nn/onnx.hpp>
#include <tarn/nn/predictor.hpp>

namespace tarn::onnx {

/// By its name.
bool is_onnx(const std::filesystem::path& path);

/// What `export` puts into a file, and what that says of a model.
Metadata metadata_for(nn::Checkpoint about);
void read_about(const Metadata& metadata, const std::string& path, nn::Checkpoint& about);

/// Of the model's input. Throws if that has free sizes.
Shape example_shape(const nn::OnnxModel& model, const std::string& path);

/// The model of a file, for examples with their channels first.
struct Classifier {
  /// An empty shape stands for the model's own.
  Classifier(const std::string& file, const Shape& shape);

  std::string path;
  nn::OnnxModel model;
  nn::Checkpoint about;  ///< The input's shape, and what `export` has put into the file.
};

/// Such a model as a layer that gives a row of logits, or of the logarithms of its own probabilities. One that
/// `export` wrote for another task stays as it is.
class Logits : public nn::Layer {
 public:
  /// It numbers the classes, unless the options or the file name them.
  Logits(Classifier& classifier, const nn::OnnxPredictorOptions& options);
  Tensor forward(const Tensor& x) const override;

  bool has_probabilities = false;

 private:
  nn::OnnxModel& model_;
  bool is_no_classifier_;
};

}  // namespace tarn::onnx
