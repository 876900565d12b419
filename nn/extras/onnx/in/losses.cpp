// The two losses that ONNX has operators for.
#include <tarn/autograd/losses.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

template <bool TakesLogits>
Kernel class_loss(Settings& settings) {
  const std::string name = settings.choice("reduction", {"mean", "sum", "none"});
  const Reduction reduction = name == "mean" ? Reduction::mean : name == "sum" ? Reduction::sum : Reduction::none;
  return [reduction, ignored = settings.integer("ignore_index", -100)](const Args& in) {
    const Tensor log_probabilities = TakesLogits ? log_softmax(in[0], 1) : in[0];
    return std::vector{nll_loss(log_probabilities, in[1], {in[2], ignored, reduction}), log_probabilities};
  };
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", {"xs|s", class_loss<false>}},
      {"SoftmaxCrossEntropyLoss", {"xs|s", class_loss<true>, 2}},
  };
}

}  // namespace tarn::onnx
