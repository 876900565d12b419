// From labels as the files spell them to classes or tags, and their numbers.
#pragma once

#include "readers.hpp"

namespace tarn::data {

/// Finds a class by its exact name, or else by a name that only it resembles.
class ClassNumbers {
 public:
  ClassNumbers(const Strings& other_names, const Strings& classes);

  /// Throws, naming the label's place in the part, if it is no class.
  Index of(const RawPart& part, const Labels::Distinct& entry) const;

 private:
  const Strings& classes_;
  std::map<std::string, Index> exact_;
  std::map<std::string, std::set<Index>> similar_;
};

/// Those of all parts, in their order.
Strings classes_of(const Reading& reading);
/// The same for labels that are lists of tags. It settles what stands between the tags.
Strings tags_of(Reading& reading);

/// A part's targets: int64 (N), or float32 (N, tags).
Tensor class_numbers(const RawPart& part, const Reading& reading, const Strings& classes);
Tensor tag_matrix(const RawPart& part, const Reading& reading, const Strings& tags);

}  // namespace tarn::data
