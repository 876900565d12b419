// What the names of folders, files, arrays and columns say.
#pragma once

#include <array>

#include "text.hpp"

namespace tarn::data {

/// Parts are numbered as in this list.
inline constexpr std::array part_names{"training", "validation", "test"};

/// In lower case, parted at punctuation, capitals and digits: `trainX_2` has train, x and 2.
Strings words_of(const std::string& name);

/// A name such as `X_train`, `Validation` or `kmnist-test-labels`, taken apart.
struct Name {
  enum Role { unknown, inputs, labels };

  explicit Name(const std::string& name);

  std::optional<std::size_t> part;
  Role role = unknown;
  Strings other_words;
};

/// Which of some names hold a part's inputs and its labels.
struct Pair {
  std::optional<std::size_t> inputs, labels;
};

/// Sorts names into parts. The plainest name for a place wins, and a tie throws. A name with no part is for training.
std::array<Pair, 3> pair_up(const std::string& source, const Strings& names);

/// Whether a column's name says that it has the labels, or that it only tells the rows apart.
bool names_labels(const std::string& column);
bool names_ids(const std::string& column);

}  // namespace tarn::data
