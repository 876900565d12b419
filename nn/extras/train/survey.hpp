#pragma once

#include <tarn/data/open.hpp>

namespace tarn::training {

/// An example, with the same random numbers each time.
data::Example repeatable_example(const data::Part& part, Index i);

/// What one pass over all examples finds, before any time goes into training.
struct Survey {
  /// Reads on all threads. Throws, naming the example, if one cannot be read, holds a value too large to compute with,
  /// or is unlike the first: in its counts of inputs and targets, or in their kinds. `name` is that of the data.
  Survey(const data::Source& source, const std::string& name, bool quiet);

  data::Example first;         ///< Of the training part.
  Tensor labels;               ///< Of the training part, if each example has one integer as its target.
  Index largest_label = -1;    ///< In any part.
  std::string largest_at;      ///< The example that has it.
  bool shapes_differ = false;  ///< Among the inputs of all parts.
  std::map<std::string, data::Example> other_sizes;  ///< By name, an example of each of the first few further sizes.
  /// Of the training and validation parts' inputs and targets, in their order. A dataset that gives other values each
  /// time has none.
  std::optional<std::uint64_t> fingerprint = 0;
};

}  // namespace tarn::training
