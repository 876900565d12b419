#pragma once

#include "../tasks/task.hpp"
#include "commands.hpp"

namespace tarn::command {

/// Data as a model takes it. What is left out goes to stderr, as the results may be for a program.
data::Source open_for(const nn::Checkpoint& about, const UseFlags& flags, const std::string& path, bool labelled);

/// What `eval` and `predict` use: a run's model, or that of an .onnx file, whose normalisation depends on the data.
class TrainedModel {
 public:
  explicit TrainedModel(const UseFlags& flags);

  const nn::Checkpoint& about() const { return predictor_->about(); }
  data::Source open(const std::string& path, bool labelled) const { return open_for(about(), flags_, path, labelled); }
  nn::Predictor for_data(const data::Source& source, const data::Part& part);
  Tensor values(const Tensor& outputs) const { return predictor_->values(outputs); }

 private:
  const UseFlags& flags_;
  std::optional<onnx::Classifier> imported_;
  std::optional<onnx::Logits> scores_;
  std::optional<nn::Predictor> predictor_;
  bool has_said_ = false;
};

/// On stderr.
void list_skipped(const std::vector<std::string>& damaged);

}  // namespace tarn::command
