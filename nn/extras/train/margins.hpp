#pragma once

#include <tarn/autograd/safetensors.hpp>

namespace tarn::training {

/// Finds training examples whose label is probably wrong. An example's margin is its label's logit less the largest
/// other. A model learns a wrong label late or never, so the mean margin over the run stays negative even if the label
/// is learnt by heart in the end (Pleiss and others, arXiv 2001.10528).
class Margins {
 public:
  explicit Margins(Index examples);

  /// For the examples at these positions. Labels that are no class, such as -100, are passed over.
  void add(const std::vector<Index>& positions, const Tensor& logits, const Tensor& labels);
  /// The positions of up to `most` examples whose mean margin is negative, from the lowest on.
  std::vector<Index> doubtful(Index most) const;

  /// Adds the sums to a checkpoint's tensors.
  void store_in(TensorMap& tensors) const;
  /// Takes them out again, if they are there.
  void take_from(TensorMap& tensors);

 private:
  std::vector<float> sums_, counts_;
};

}  // namespace tarn::training
