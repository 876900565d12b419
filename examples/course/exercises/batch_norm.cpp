// Step 8: batch normalisation. Read "Normalisation" in chapter 6, which has all the formulas.
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Array channel_mean(const Array& x) {
  // `sum_to` does most of it.
  todo("channel_mean");
}

BatchNorm2d::BatchNorm2d(Index channels) {
  // The weight and the running variance start at 1, and the other two at 0.
  todo("BatchNorm2d::BatchNorm2d");
}

Tensor BatchNorm2d::forward(const Tensor& x, bool training) {
  // Work out the normalised values on arrays, and `record` them as one op of x. When it is not training, the mean and
  // the variance are constants, and the gradient is only divided by the deviation. Then scale and shift with
  // `multiply` and `add`, and the tape finds the gradients of the weight and the bias.
  todo("BatchNorm2d::forward");
}

}  // namespace pond
