// How long a run takes, and how long it may be to end in time.
#pragma once

#include "recipe.hpp"

namespace tarn::training {

/// A run's work, counted in training steps on whole examples.
class Workload {
 public:
  /// For options that are all set, and so many steps in an epoch, validation examples and test examples.
  Workload(const nn::FitOptions& options, Index steps, Index validation, Index test);

  /// Of the first so many steps, and of what is done between their epochs.
  double until(Index steps) const;
  /// With the scoring at the end.
  double total() const { return until(epochs * steps_per_epoch) + 2 * validation_ + test_; }

  Index epochs, steps_per_epoch;

 private:
  bool is_progressive_;
  double validation_, test_;
};

/// Times training steps for about `seconds`, and then gives the model its weights back. `loss` gets the model to run
/// and the step's number.
double seconds_per_step(const nn::AnyModel& model, const nn::FitOptions& options, double seconds,
                        const std::function<Tensor(const nn::AnyModel&, Index)>& loss);

/// About what it takes to save the checkpoints of so many epochs.
double seconds_of_saving(const nn::Module& model, Index epochs);

/// The `width` of the default model that makes the best of `options.minutes`. More time goes to a wider model and to
/// more epochs alike.
double width_for(const nn::FitOptions& options, const data::Source& source);

/// Such as "2 min 30 s".
std::string duration_in_words(double seconds);

}  // namespace tarn::training
