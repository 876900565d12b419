#pragma once

#include <tarn/nn/fit.hpp>

namespace tarn::training {

/// All that a default may depend on.
struct DataOutline {
  Shape input;                       ///< Of one example.
  Index training, validation, test;  ///< Counts of examples, before any are split off.
  bool has_classes;                  ///< The targets are class numbers,
  bool has_one_label;                ///< and there is one for each example.
};

/// Sets each member of the recipe that is not set.
void choose_recipe(nn::FitOptions& options, const DataOutline& data);

}  // namespace tarn::training
