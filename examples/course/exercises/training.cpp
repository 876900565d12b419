// Step 9: a training loop, and a model for it. Read chapter 7.
#include <algorithm>
#include <numeric>

#include "pond/pond.hpp"

namespace pond {

Dataset take(const Dataset& data, const std::vector<Index>& numbers) {
  // One example is a slice of length 1 along the first axis.
  todo("take");
}

float train_step(Module& model, Optimizer& optimizer, const Dataset& batch) {
  // The four lines of chapter 3. The gradient of the loss itself is scalar(1).
  todo("train_step");
}

void train(Module& model, const Dataset& data, int epochs) {
  // In each epoch, shuffle the examples' numbers with std::shuffle and `generator`, and take 64 at a time; the last
  // batch may be smaller. Let Adam's rate fall in a straight line, from 0.005 at the start of the whole run to 0 at
  // its end.
  todo("train");
}

double accuracy(Module& model, const Dataset& data) {
  // This is not training. Go a batch at a time here too, as 10,000 unfolded pictures would take gigabytes.
  todo("accuracy");
}

Sequential make_model() {
  // Two rounds of a 3x3 convolution with padding 1, max pooling of 2 with stride 2, batch norm and ReLU, with 16 and
  // then 32 channels. Then flatten, and end with a Linear of 128 outputs, a ReLU and a Linear of 10. What size do the
  // maps have by then? Windows are written as in `{.kernel = 3, .padding = 1}`.
  todo("make_model");
}

}  // namespace pond
