#pragma once

#include "train.hpp"

namespace classifier {

/// How far a run is, beyond what a TrainingState says. It is kept in that state's notes.
struct Record {
  Recipe recipe;
  json history = json::array();  ///< The metrics of each finished epoch.
  double loss_sum = 0;           ///< These three are of the epoch under way.
  Index right = 0, seen = 0;
  Index examples = 0;  ///< For training.

  std::string notes() const;
  static Record from_notes(const std::string& notes, const fs::path& source);
};

/// The folder that a run writes to: `--out`, or the next runs/run-N; when resuming, the latest.
/// Throws if it holds an earlier run that the user did not ask to resume or overwrite.
fs::path choose_folder(const TrainOptions& options);

/// Makes the folder, and removes the files of an earlier run.
void prepare_folder(const fs::path& folder);

/// The recipe of a run that is resumed. The data may have moved; any other flag must agree with it.
Recipe resumed_recipe(const Recipe& stored, const TrainOptions& options);

}  // namespace classifier
