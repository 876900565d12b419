// Connectionist temporal classification (Graves et al., 2006). A path has a class for each step, and spells the target
// once its repeats are merged and its blanks dropped. Paths go through states: the labels, with blanks all around.
#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>

#include "ops/losses.hpp"

namespace tarn {
namespace {

constexpr double impossible = -HUGE_VAL;

double log_of_sum(double a, double b, double c) {
  const double top = std::max({a, b, c});
  if (top == impossible) return a + b + c;
  return top + std::log(std::exp(a - top) + std::exp(b - top) + std::exp(c - top));
}

// One sample's paths. All probabilities are logarithms.
struct Paths {
  // Of all paths that reach each state, given those of the step before, without the step's own class. A path stays,
  // moves on by one, or skips the blank between two labels that differ. `way` is 1 from the start, and -1 from the end.
  void arrive(const double* before, Index way, double* now) const {
    const Index count = std::ssize(states);
    const auto exists = [&](Index s) { return s >= 0 && s < count; };
    for (Index s = 0; s < count; ++s) {
      double moved = impossible, skipped = impossible;
      if (exists(s - way)) moved = before[s - way];
      if (exists(s - 2 * way) && states.data()[s - 2 * way] != states.data()[s]) skipped = before[s - 2 * way];
      now[s] = log_of_sum(before[s], moved, skipped);
    }
  }

  // Sums over all paths in one direction, and gives their probability. visit(t, arrivals) sees each step.
  template <class Visit>
  double sweep(const double* log_probs, Index pitch, Index way, Visit visit) const {
    std::vector<double> before(states.size(), impossible), now(states.size());
    (way > 0 ? before.front() : before.back()) = 0;
    for (Index i = 0; i < steps; ++i) {
      const Index t = way > 0 ? i : steps - 1 - i;
      arrive(before.data(), way, now.data());
      visit(t, now);
      for (std::size_t s = 0; s < states.size(); ++s) before[s] = now[s] + log_probs[t * pitch + states[s]];
    }
    arrive(before.data(), way, now.data());
    return way > 0 ? now.back() : now.front();
  }

  // The loss. If there are `slopes`, they get its gradient as PyTorch has it: each class's probability, less the share
  // of the paths that take it. The first term cancels in the gradient of log_softmax.
  double loss(const double* log_probs, Index pitch, Index classes, double* slopes) const {
    std::vector<std::vector<double>> alphas;
    const double total = sweep(log_probs, pitch, 1, [&](Index, const std::vector<double>& alpha) {
      if (slopes != nullptr) alphas.push_back(alpha);
    });
    if (total == impossible && zero_infinity) return 0;
    if (slopes == nullptr) return -total;
    sweep(log_probs, pitch, -1, [&](Index t, const std::vector<double>& beta) {
      const double* row = log_probs + t * pitch;
      for (Index c = 0; c < classes; ++c) slopes[t * pitch + c] = total == impossible ? std::nan("") : std::exp(row[c]);
      for (std::size_t s = 0; s < states.size(); ++s)
        slopes[t * pitch + states[s]] -= std::exp(alphas.data()[t][s] + row[states[s]] + beta[s] - total);
    });
    return -total;
  }

  Index steps;
  bool zero_infinity;
  std::vector<Index> states;
};

// It gives each sample's loss, and keeps their gradients as its extra.
struct CtcLosses {
  static constexpr const char* name = "ctc_loss";
  std::vector<Paths> paths;

  Value value(const Inputs& in) const {
    const Array x = in[0].to(float64).contiguous();
    const Index batch = x.size(1), classes = x.size(2);
    const Array losses = Array::empty({batch}, float64);
    const Array slopes = needs_grad(in.tensor(0)) ? Array::full(x.shape(), 0, float64) : Array();
    double* all_slopes = slopes.defined() ? slopes.writable<double>() : nullptr;
    core::parallel_for(batch, 64 * x.size(0) * classes, [&, out = losses.writable<double>()](Index n, Index end) {
      for (; n < end; ++n) {
        out[n] = paths.data()[n].loss(x.data<double>() + n * classes, batch * classes, classes,
                                      all_slopes != nullptr ? all_slopes + n * classes : nullptr);
      }
    });
    return {losses.to(in[0].dtype()), slopes.defined() ? slopes.to(in[0].dtype()) : slopes};
  }
  static Reads reads(const Outlines&) { return {}; }
  static Grads gradient(const Backprop& b) {
    check(!b.creates_graph(), "ctc_loss: it has no second derivative, so create_graph cannot pass through it");
    return {Tensor(b.extra()) * b.grad.unsqueeze(1)};
  }
};

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossOptions& options) {
  const char* op = "ctc_loss";
  core::check_floating(op, log_probs.dtype());
  if (log_probs.dim() == 2) {
    return ctc_loss(log_probs.unsqueeze(1), targets.dim() == 1 ? targets.unsqueeze(0) : targets, input_lengths,
                    target_lengths, options)
        .squeeze();
  }
  check(log_probs.dim() == 3, op, ": log_probs must have shape (T, N, C) or (T, C), got ", log_probs.shape());
  const Index batch = log_probs.size(1), classes = log_probs.size(2);
  check(options.blank >= 0 && options.blank < classes, op, ": blank must lie in [0, ", classes, "), got ",
        options.blank);
  const bool is_padded = targets.dim() == 2 && targets.size(0) == batch;
  check((targets.dtype() == int64 || targets.dtype() == uint8) && (is_padded || targets.dim() == 1), op,
        ": the targets must be integers, in ", batch, " padded rows or one after another, got ", targets.dtype(), ' ',
        targets.shape());
  ops::check_lengths("ctc_loss: input_lengths", input_lengths.flatten(), batch, 0, log_probs.size(0));
  ops::check_lengths("ctc_loss: target_lengths", target_lengths.flatten(), batch, 0, targets.size(-1));
  const Index all_labels = target_lengths.sum().item<Index>();
  check(is_padded || all_labels == targets.numel(), op, ": the target_lengths add up to ", all_labels,
        ", but there are ", targets.numel(), " targets");

  const std::vector labels = targets.to_vector<Index>(), steps = input_lengths.to_vector<Index>();
  CtcLosses each;
  const Index* first = labels.data();
  for (const Index length : target_lengths.to_vector<Index>()) {
    Paths paths{steps[each.paths.size()], options.zero_infinity, {options.blank}};
    for (const Index label : std::span(first, first + length)) {
      check(label >= 0 && label < classes, op, ": a target must lie in [0, ", classes, "), got ", label);
      paths.states.insert(paths.states.end(), {label, options.blank});
    }
    each.paths.push_back(std::move(paths));
    first += is_padded ? targets.size(1) : length;
  }
  Tensor losses = apply(std::move(each), {log_probs});
  if (options.reduction == Reduction::mean) losses = losses / clamp_min(target_lengths.flatten(), 1);
  return reduced(op, losses, options.reduction, static_cast<double>(batch));
}

}  // namespace tarn
