// Losses of class scores.
#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/reduce.hpp>

#include "losses.hpp"

namespace tarn {

using namespace ops;

namespace {

// Checked scores and options.
class ClassLoss {
 public:
  ClassLoss(const char* op, const Tensor& scores, const ClassLossOptions& options)
      : op_(op), shape_(scores.shape()), dtype_(scores.dtype()), axis_(scores.dim() > 1 ? 1 : 0), options_(options) {
    core::check_floating(op, dtype_);
    check(scores.dim() > 0, op, ": the scores must have shape (C), (N, C) or (N, C, ...), got ", shape_);
    const double smoothing = options.label_smoothing;
    check(smoothing >= 0 && smoothing <= 1, op, ": label_smoothing must lie in [0, 1], got ", smoothing);
    weights_ = options.weight.defined() ? options.weight.detach().to(dtype_) : ones({classes()}, dtype_);
    check_vector(op, scores, "class weight", weights_, classes());
  }

  int axis() const { return axis_; }

  Tensor of_labels(const Tensor& log_probabilities, const Tensor& labels) const {
    check(labels.shape() == shape_.without(axis_), op_, ": scores ", shape_, " and targets ", labels.shape(),
          " do not match; scores (N, C, ...) need labels (N, ...)");
    check(labels.dtype() == int64 || labels.dtype() == uint8, op_, ": targets of shape ", labels.shape(),
          " must be int64 class numbers, got ", labels.dtype());
    check(classes() > 0 || labels.numel() == 0, op_, ": scores ", shape_, " have no classes");
    const Targets targets = look_up(labels.array().to(int64).contiguous());
    Tensor losses =
        weighted(take(op_, log_probabilities, axis_, targets.positions), targets.factors).reshape(labels.shape());
    if (options_.label_smoothing > 0) {
      const Tensor spread = along_classes(weights_) * (-options_.label_smoothing / static_cast<double>(classes()));
      losses = weighted(losses, full({}, 1 - options_.label_smoothing, dtype_)) +
               where(labels.to(int64) == options_.ignore_index, 0, weighted_sum(log_probabilities, spread));
    }
    return reduced(op_, losses, options_.reduction, targets.total_weight);
  }

  Tensor of_probabilities(const Tensor& log_probabilities, const Tensor& probabilities) const {
    check(options_.ignore_index < 0, op_, ": ignore_index is for class numbers, but the targets are probabilities");
    Tensor shares = probabilities.to(dtype_);
    if (const double smoothing = options_.label_smoothing; smoothing > 0)
      shares = shares * (1 - smoothing) + smoothing / static_cast<double>(classes());
    if (options_.weight.defined()) shares = shares * along_classes(weights_);
    const Tensor losses = -weighted_sum(log_probabilities, shares);
    return reduced(op_, losses, options_.reduction, static_cast<double>(losses.numel()));
  }

 private:
  // For each label, the score that it picks and the factor on that score.
  struct Targets {
    Tensor positions, factors;
    double total_weight;
  };

  Targets look_up(const Array& labels) const {
    const Shape shape = labels.shape().with(axis_, 1);
    const Array positions = Array::empty(shape, int64);
    const Array factors = Array::empty(shape, dtype_);
    const Array weights = weights_.array().contiguous();
    core::dispatch_floating(dtype_, [&]<class T>() {
      core::parallel_for(
          labels.numel(), 2,
          [&, position = positions.writable<Index>(), factor = factors.writable<T>(), given = labels.data<Index>(),
           weight = weights.data<T>(), ignored = options_.ignore_index, count = classes()](Index begin, Index end) {
            for (Index i = begin; i < end; ++i) {
              const Index label = given[i];
              const bool counts = label != ignored;
              if (counts && (label < 0 || label >= count))
                fail(op_, ": label ", Index{label}, " at position ", Index{i}, " is outside the ", count,
                     " classes; labels count from 0");
              position[i] = counts ? label : 0;
              factor[i] = counts ? -weight[label] : 0;
            }
          });
    });
    return {
        Tensor(positions), Tensor(factors),
        -Tensor(core::reduce(core::Reduce::sum, factors, core::order_of(Layout::planar, shape.size()))).item<double>()};
  }

  Index classes() const { return shape_[axis_]; }
  Tensor along_classes(const Tensor& vector) const {
    return vector.reshape(Shape::filled(shape_.size() - 1, 1).with(axis_, classes()));
  }
  Tensor weighted_sum(const Tensor& x, const Tensor& weight) const {
    return sum_of(op_, core::Binary::weighted, x, weight, axis_);
  }

  const char* op_;
  Shape shape_;
  DType dtype_;
  int axis_;
  const ClassLossOptions& options_;
  Tensor weights_;
};

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const ClassLossOptions& options) {
  const OpTimer timer("cross_entropy");
  const ClassLoss loss("cross_entropy", logits, options);
  const Tensor log_probabilities = log_softmax(logits, loss.axis());
  const bool is_soft = is_floating(targets.dtype()) && targets.shape() == logits.shape();
  return is_soft ? loss.of_probabilities(log_probabilities, targets) : loss.of_labels(log_probabilities, targets);
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const ClassLossOptions& options) {
  const OpTimer timer("nll_loss");
  return ClassLoss("nll_loss", log_probabilities, options).of_labels(log_probabilities, targets);
}

}  // namespace tarn
