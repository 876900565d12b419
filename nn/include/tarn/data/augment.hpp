#pragma once

#include <tarn/autograd/resize.hpp>
#include <tarn/data/dataset.hpp>

namespace tarn::data {

/// Random changes to each example of a batch (N, C, spatial...), for `LoaderOptions::transform`. All are off by
/// default. They draw from the stream that `manual_seed` or a loader sets, and work in the data's own units.
struct Augmentation {
  /// The changed batch. The one given stays as it is. It must have one input, and may have several targets.
  Example operator()(const Example& batch) const;
  /// Throws if a member is out of its range.
  void validate() const;
  /// Whether all members are equal.
  bool operator==(const Augmentation&) const = default;

  Index shift = 0;        ///< Move by up to so many whole pixels along each axis.
  bool flip = false;      ///< Reverse the last axis of half the examples.
  double rotate = 0;      ///< Turn an image by up to so many degrees, either way.
  double scale = 0;       ///< Zoom an image or a signal by a factor within 1 - scale and 1 + scale.
  double crop_area = 1;   ///< Random resized crop: stretch a part with at least this share of the area over the whole.
  double brightness = 0;  ///< Multiply by a factor within 1 - brightness and 1 + brightness.
  double contrast = 0;    ///< The same for the distance from the example's mean.
  double erase = 0;       ///< With this probability, fill a box of up to a third of the area with each channel's mean.
  double mixup = 0;       ///< Blend pairs of examples and their targets, by shares drawn from Beta(mixup, mixup).
  Index classes = 0;      ///< Mixup turns class numbers into probabilities, and needs their count.
  PadMode padding_mode = PadMode::zeros;  ///< What comes in at the edges: `zeros`, `replicate` or `reflect`.
  /// Targets whose shape ends in the inputs' spatial sizes, as masks do, move with their inputs, and a class number
  /// stays. To move inputs with any other targets is an error, unless this is false, which says that all targets stay.
  bool move_targets = true;
};

}  // namespace tarn::data
