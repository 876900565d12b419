#pragma once

#include <tarn/data/dataset.hpp>

namespace tarn::training {

struct Mirroring {
  bool keeps_classes;
  std::string reason;  ///< In words.
};

/// Whether pictures may be mirrored. A mirrored cat is a cat, but a mirrored 2 is no digit, and a mirrored b is a d. So
/// a small network learns for a moment to tell each class's pictures from their mirror images. Only if it then fails
/// on held-out pictures are the two alike.
Mirroring try_mirroring(const data::Dataset& pictures, const Tensor& labels, const std::vector<std::string>& classes,
                        std::ostream* progress = nullptr);

}  // namespace tarn::training
