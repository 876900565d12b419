// Step 4: layers and a loss. Read "Modules" and "A loss" in chapter 3.
#include <algorithm>
#include <cmath>

#include "pond/pond.hpp"

namespace pond {

Linear::Linear(Index inputs, Index outputs) {
  // Both are parameters. The bias starts at 0, and the weight is random, with a standard deviation of sqrt(2 /
  // inputs). Chapter 6 says where the 2 comes from.
  todo("Linear::Linear");
}

Tensor Linear::forward(const Tensor& x, bool /*training*/) {
  // Two ops of step 3. The tape then knows the gradient.
  todo("Linear::forward");
}

Tensor Flatten::forward(const Tensor& x, bool /*training*/) {
  // Keep the first axis.
  todo("Flatten::forward");
}

Tensor Sequential::forward(const Tensor& x, bool training) {
  // Each layer gets the output of the one before, and is told whether this is training.
  todo("Sequential::forward");
}

std::vector<Tensor> Sequential::parameters() const {
  // Those of all layers, in order.
  todo("Sequential::parameters");
}

Tensor cross_entropy(const Tensor& logits, const std::vector<Index>& labels) {
  // This is one op with a gradient of its own, so work on arrays and end with `record`. For each row, subtract its
  // largest logit first, or exp overflows. The loss is the mean over the rows, so the slopes from chapter 3 are
  // divided by N. In the backward function, `grad` is a single number to multiply them by.
  todo("cross_entropy");
}

}  // namespace pond
