// Which examples a run holds out. A group, such as one speaker's recordings, always stays on one side.
#pragma once

#include "record.hpp"

namespace tarn::training {

/// A part, cut in two.
struct Sides {
  data::Part rest, held;
  Tensor labels;  ///< Of the rest, if the whole has any.
};

/// By the recipe's `validation`. `labels` are defined if each example has one, of so many `classes`.
Sides validation_split(const data::Part& whole, const Record& record, Index classes, const Tensor& labels);
/// Holds out one of some folds that are as alike as can be in their sizes and their classes.
Sides fold_split(const data::Part& whole, const nn::Fold& fold, const Tensor& labels);

/// A subset of a part, with the names and the groups that its examples have in the whole.
data::Part named(const data::Subset& subset, const data::Part& whole);

}  // namespace tarn::training
