#pragma once

#include "support.hpp"

using Strings = std::vector<std::string>;

inline data::Example all_of(const data::Part& part) {
  return data::Loader(part.examples, {.batch_size = 1000}).batch(0);
}
inline std::vector<int> numbers_of(const data::Part& part) { return all_of(part).target.to_vector<int>(); }

/// Whether the description of the data has these words.
inline bool says(const data::Source& source, const std::string& words) {
  const std::string description = data::describe(source);
  UNSCOPED_INFO(description);
  return description.find(words) != std::string::npos;
}

/// What a checkpoint of a model that was trained on it would open other data with.
inline data::OpenOptions as_trained_on(const data::Source& source, bool labelled = true) {
  return {.shape = source.shape,
          .classes = source.classes,
          .columns = source.columns,
          .labelled = labelled,
          .conventions = source.conventions,
          .task = source.task};
}
