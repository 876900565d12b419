#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/math.hpp>

#include "shared.hpp"

namespace tarn {
namespace {

// Checked class targets, as the weight that each loss puts on each log-probability.
class Targets {
 public:
  Targets(std::string_view op, const Tensor& scores, const Tensor& targets, const ClassLossOptions& options)
      : ignored_(options.ignore_index), smoothing_(options.label_smoothing) {
    core::check_floating(op, scores.dtype());
    const int axis = scores.dim() > 1 ? 1 : 0;
    check(scores.dim() > 0 && targets.shape() == scores.shape().without(axis), op, ": scores ", scores.shape(),
          " and targets ", targets.shape(), " do not match; scores (N, C, ...) need targets (N, ...)");
    check(targets.dtype() == int64 || targets.dtype() == uint8, op, ": targets must be int64 class numbers, got ",
          targets.dtype());
    check(smoothing_ >= 0 && smoothing_ <= 1, op, ": label_smoothing must lie in [0, 1], got ", smoothing_);
    classes_ = scores.size(axis);
    pixels_ = scores.shape().sub(axis + 1, scores.dim()).numel();
    if (options.weight.defined()) check_vector(op, scores, "class weight", options.weight.to(scores.dtype()), classes_);
    weights_ = (options.weight.defined() ? options.weight : ones({classes_})).to_vector<double>();
    labels_ = targets.to_vector<Index>();
    for (const Index& label : labels_) {
      if (label == ignored_) continue;
      check(label >= 0 && label < classes_, op, ": label ", label, " at position ", &label - labels_.data(),
            " is outside the ", classes_, " classes; labels count from 0");
      total_weight += weights_.data()[label];
    }
  }

  // Calls body(target's position, score's position, weight) for each pair that has a weight.
  template <class Body>
  void each(Body body) const {
    for (Index i = 0; i < std::ssize(labels_); ++i) {
      const Index label = labels_.data()[i];
      if (label == ignored_) continue;
      const Index first = i / pixels_ * classes_ * pixels_ + i % pixels_;
      body(i, first + label * pixels_, (1 - smoothing_) * weights_.data()[label]);
      for (Index c = 0; c < classes_ && smoothing_ > 0; ++c) {
        body(i, first + c * pixels_, smoothing_ / static_cast<double>(classes_) * weights_.data()[c]);
      }
    }
  }

  double total_weight = 0;

 private:
  Index ignored_, classes_, pixels_;
  double smoothing_;
  std::vector<double> weights_;
  std::vector<Index> labels_;
};

// Each target's loss from the log-probabilities: minus their weighted sum. With `to_scores` it is the same sum the
// other way round, so each is the other's gradient.
struct WeighScores {
  static constexpr const char* name = "nll_loss";
  std::shared_ptr<const Targets> targets;
  Shape shape;  // Of the result.
  bool to_scores = false;

  Value value(const Inputs& in) const {
    const Array source = in[0].contiguous();
    const Array result = Array::full(shape, 0, source.dtype());
    core::dispatch_floating(source.dtype(), [&]<class T>() {
      targets->each(
          [this, from = source.data<T>(), to = result.mutable_data<T>()](Index target, Index score, double weight) {
            if (weight != 0)
              to[to_scores ? score : target] -= static_cast<T>(weight) * from[to_scores ? target : score];
          });
    });
    return result;
  }
  Grads gradient(const Backprop& b) const { return {apply(WeighScores{targets, b.shape(0), !to_scores}, {b.grad})}; }
};

// The mean is over `count`.
Tensor reduced(const Tensor& losses, Reduction reduction, double count) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? losses.sum() : losses.sum() / count;
}

Tensor reduced(const Tensor& losses, Reduction reduction) {
  return reduced(losses, reduction, static_cast<double>(losses.numel()));
}

Tensor class_loss(Targets targets, const Tensor& scores, const Shape& shape, Reduction reduction) {
  const auto shared = std::make_shared<const Targets>(std::move(targets));
  return reduced(apply(WeighScores{shared, shape}, {scores}), reduction, shared->total_weight);
}

void check_pair(std::string_view op, const Tensor& x, const Tensor& target) {
  core::check_floating(op, x.dtype());
  check(x.shape() == target.shape(), op, ": the input ", x.shape(), " and the target ", target.shape(),
        " must have one shape");
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const ClassLossOptions& options) {
  const OpTimer timer("cross_entropy");
  Targets checked("cross_entropy", logits, targets, options);
  return class_loss(std::move(checked), log_softmax(logits, logits.dim() > 1 ? 1 : 0), targets.shape(),
                    options.reduction);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const ClassLossOptions& options) {
  const OpTimer timer("nll_loss");
  return class_loss({"nll_loss", log_probabilities, targets, options}, log_probabilities, targets.shape(),
                    options.reduction);
}

Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  check_pair("mse_loss", x, target);
  const Tensor error = x - target;
  return reduced(error * error, options.reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  check_pair("l1_loss", x, target);
  return reduced(abs(x - target), options.reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, const BinaryLossOptions& options) {
  const char* op = "binary_cross_entropy_with_logits";
  check_pair(op, logits, target);
  const auto scaled = [&](const Tensor& losses, const Tensor& weight) {
    if (!weight.defined()) return losses;
    check(core::broadcast(op, losses.shape(), weight.shape()) == losses.shape(), op, ": a weight of shape ",
          weight.shape(), " does not fit the input ", losses.shape());
    return weighted(losses, weight);
  };
  const Tensor truth = target.to(logits.dtype());
  const Tensor if_false = weighted(logsigmoid(-logits), truth - 1);
  const Tensor if_true = scaled(weighted(logsigmoid(logits), truth), options.pos_weight);
  return reduced(scaled(if_false - if_true, options.weight), options.reduction);
}

}  // namespace tarn
