#pragma once

#include <tarn/data/augment.hpp>

namespace tarn::data {

/// What the shapes of a batch show of its targets, when its inputs are moved.
enum class Targets {
  unmoved,  ///< There are none, or one class number for each example.
  maps,     ///< They have a value for each place of the input.
  unknown,  ///< They may be coordinates, coarser maps, or values that hold wherever the input lies.
};

inline Targets targets_of(const Example& batch) {
  const Tensor& target = batch.target;
  if (!target.defined()) return Targets::unmoved;
  const Shape spatial = batch.input.shape().sub(2, batch.input.dim());
  if (target.dim() > spatial.size() && target.shape().sub(target.dim() - spatial.size(), target.dim()) == spatial)
    return Targets::maps;
  return target.numel() == target.size(0) && !is_floating(target.dtype()) ? Targets::unmoved : Targets::unknown;
}

/// Whether an augmentation changes where things are.
inline bool moves(const Augmentation& a) {
  return a.shift > 0 || a.flip || a.rotate > 0 || a.scale > 0 || a.crop_area < 1;
}

}  // namespace tarn::data
