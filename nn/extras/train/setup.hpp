#pragma once

#include <tarn/core/finally.hpp>

#include "../tasks/task.hpp"
#include "duration.hpp"
#include "mirroring.hpp"
#include "record.hpp"
#include "splits.hpp"
#include "survey.hpp"

namespace tarn::training {

/// All that is settled before the first step: the data is checked and split, the model fits it, and the recipe is
/// whole.
struct Setup {
  /// `resumed` is the path of the checkpoint to go on from, or empty.
  Setup(const nn::AnyModel& whole, data::Source given, nn::FitOptions wanted, const std::filesystem::path& resumed);

  Setup(const Setup&) = delete;  // Its task refers to its `about`.
  Setup& operator=(const Setup&) = delete;

  data::Loader make_loader() const;
  Workload workload() const;
  /// Whether each example has one class, which reaches the loss as it is.
  bool can_doubt_labels() const;
  /// What the loss and the metric get of a training batch.
  TensorList outputs_of(const nn::AnyModel& network, const data::Example& batch) const;
  /// Chooses those that the task has of itself on the validation part, and scores that part by them.
  void choose_thresholds(nn::Scores& validation);
  /// What training makes small.
  Tensor loss(const TensorList& outputs, const TensorList& targets) const;
  /// The name of what is reported beside the loss, or nothing.
  std::string metric_name() const;
  /// The metric, or else the loss, as in "accuracy 92.50%".
  std::string headline(const nn::Scores& scores) const;
  /// The recipe in words, as pairs of a subject and a sentence.
  std::vector<std::pair<std::string, std::string>> describe() const;

  nn::AnyModel model;
  data::Source source;
  nn::FitOptions options;
  std::optional<nn::Checkpoint> saved;  ///< Until the run has been resumed from it.
  Record record;
  nn::Checkpoint about;          ///< All but the weights and the training state.
  std::string layers;            ///< As a table.
  std::size_t eval_outputs = 1;  ///< How many the model gives in eval mode. Any further ones are auxiliary.
  std::unique_ptr<Task> task;
  Tensor labels;         ///< Of the training examples, if each has one class.
  Tensor class_weights;  ///< If the classes are balanced.
  /// The model that learns, and its examples. With `freeze` they are the head and its features.
  struct {
    nn::AnyModel model;
    data::Part train, validation;
    nn::Checkpoint about;
  } trained{model, {}, {}, {}};

 private:
  void take_stored_recipe(const std::filesystem::path& file);
  void gather_parts();
  void settle_task();
  data::Part as_trained(data::Part part) const;
  void measure_normalization();
  void try_model(const data::Example& first, const Survey& survey);
  void name_classes(Index outputs, const Survey& survey);
  DataOutline outline_of(const Survey& survey);
  void choose_missing_settings(const nn::FitOptions& asked, const DataOutline& outline);
  Index epochs_in_time(double seconds_left) const;
  void split_off_fold();
  void split_off_validation();
  void check_threshold() const;
  void sort_into_buckets(const Survey& survey);
  void check_unchanged(const Survey& survey) const;
  void try_augmentation(const data::Example& first);
  void try_small_pictures(const Tensor& picture) const;
  void hold_layers(Index count);
  void freeze();

  std::string name_;  // Of the data.
  Tensor buckets_;    // If the training examples differ in size.
  std::optional<Mirroring> mirroring_;
  std::optional<core::Finally<std::function<void()>>> release_layers_;
};

/// A batch of pictures, with this share of their height and width.
Tensor shrunk(const Tensor& pictures, double scale);

}  // namespace tarn::training
