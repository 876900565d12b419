// The course's data set. It is drawn on the spot, so that nothing has to be downloaded.
#pragma once

#include <tarn/tarn.hpp>

/// Noisy 16x16 pictures, each of one outline at a random place and size: a square (class 0), a diamond (1), a plus (2)
/// or a cross (3). The inputs are (count, 1, 16, 16), and the targets (count).
inline tarn::data::Example shapes(tarn::Index count, double noise = 0.3) {
  using tarn::Tensor;
  const tarn::Shape each{count, 1, 1, 1};
  const Tensor labels = tarn::randint(0, 4, {count});
  const Tensor radius = tarn::randint(3, 5, each);
  // Each pixel's distance from the centre, along the two axes.
  const Tensor across = tarn::abs(tarn::arange(16) - tarn::randint(4, 12, each));
  const Tensor down = tarn::abs(tarn::arange(16).unsqueeze(1) - tarn::randint(4, 12, each));
  const Tensor far = tarn::maximum(across, down);
  const std::array outlines{far == radius, across + down == radius, (across * down == 0) & (far <= radius),
                            (across == down) & (far <= radius)};
  Tensor images = noise * tarn::randn({count, 1, 16, 16});
  for (std::size_t label = 0; label < outlines.size(); ++label)
    images = images + (outlines[label] & (labels.reshape(each) == label));
  return {images, labels};
}
