// Which of the values in masks are which classes.
#pragma once

#include "../formats/images/mask.hpp"
#include "readers.hpp"

namespace tarn::data {

/// The values that some masks have.
class MaskCensus {
 public:
  void add(const formats::Mask& mask);
  /// Puts the classes into the reading, unless a trained model or an earlier part has done so.
  void settle_classes(const std::string& source, Reading& reading) const;

 private:
  bool is_by_number() const;
  std::vector<MaskValue> classes_by_number(const std::string& source, Conventions& conventions) const;
  std::vector<MaskValue> classes_by_color() const;

  std::map<std::pair<Index, Index>, Index> pixels_;  // By number and colour.
  bool has_1_beside_255_ = false;
};

/// For each of a mask's values, its class or `ignored_pixel`. Throws, naming `source`, if one is neither.
std::vector<std::uint8_t> classes_of_values(const std::string& source, const std::vector<MaskValue>& values,
                                            const Conventions& conventions);
/// The same for each pixel.
Tensor classes_in(const std::string& source, const formats::Mask& mask, const Conventions& conventions);

}  // namespace tarn::data
