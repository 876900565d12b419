#pragma once

#include "train.hpp"

namespace classifier {

/// How far a run is, beyond what a TrainingState says. It is kept in that state's notes.
struct Record {
  Recipe recipe;
  json history = json::array();  ///< The metrics of each finished epoch.
  double loss_sum = 0;           ///< These three are of the epoch under way.
  Index right = 0, seen = 0;
  Index examples = 0;                        ///< For training.
  std::optional<std::uint64_t> fingerprint;  ///< Of the data. Runs of tarn 0.1 have none.

  std::string notes() const;
  /// Throws, naming `source`, unless the notes are whole.
  static Record from_notes(const std::string& notes, const fs::path& source);
};

/// The recipe of a run that is resumed. The data may have moved; any other flag must agree with it.
Recipe resumed_recipe(const Recipe& stored, const TrainOptions& options);

}  // namespace classifier
