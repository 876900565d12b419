#pragma once

#include "record.hpp"
#include "survey.hpp"

namespace tarn::training {

/// All that is settled before the first step: the data is checked and split, the model fits it, and the recipe is
/// whole.
struct Setup {
  /// `saved` is the checkpoint of the run that is resumed, and `file` its path.
  Setup(nn::Layer& model, data::Source given, nn::FitOptions wanted, const std::optional<nn::Checkpoint>& saved,
        const std::filesystem::path& file);

  Index steps_per_epoch() const { return make_loader().size(); }
  data::Loader make_loader() const;
  /// The name of what is reported beside the loss, or nothing.
  std::string metric_name() const;
  /// The recipe in words, as pairs of a subject and a sentence.
  std::vector<std::pair<std::string, std::string>> describe() const;

  data::Source source;
  nn::FitOptions options;
  Record record;
  nn::Checkpoint about;  ///< All but the weights and the training state.
  std::string layers;    ///< As a table.
  bool classifies = false;
  Tensor labels;         ///< Of the training examples, if each has one class.
  Tensor class_weights;  ///< If the classes are balanced.
  /// The layer that learns, and its examples. With `freeze` they are the head and its features.
  struct {
    nn::Layer* layer = nullptr;
    data::Part train, validation;
    nn::Checkpoint about;
  } trained;

 private:
  void freeze(nn::Layer& model);
  void gather_parts();
  void try_model(nn::Layer& model, const Survey& survey);
  void try_augmentation(const data::Example& first, bool resumes);
  void name_classes(Index outputs, const Survey& survey);
  void take_stored_recipe(const nn::Checkpoint& saved, const std::filesystem::path& file);
  void split_off_validation();
  data::Augmentation augmentation() const;

  std::string name_;  // Of the data.
};

/// A subset of a part, with the names that its examples have in the whole.
data::Part named(const data::Subset& subset, const data::Part& whole);

}  // namespace tarn::training
