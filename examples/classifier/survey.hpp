#pragma once

#include "common.hpp"

namespace classifier {

/// What one pass over all examples finds, before any time goes into training.
struct Survey {
  /// Reads on all threads. Throws, naming the example, if one cannot be read, has another shape than the first for
  /// training, or holds a value too large to compute with. `name` is that of the data.
  Survey(const data::Source& source, const std::string& name);

  /// Throws if just one class has examples, and warns of labels that look like slips or measurements.
  void check_labels(const data::Source& source, const std::string& name) const;

  Shape shape;
  std::vector<Index> counts;      ///< By class, in the training and validation parts.
  std::uint64_t fingerprint = 0;  ///< Of those parts' inputs and labels, in their order.
};

}  // namespace classifier
