// Operators that work along axes: reductions, softmax, the norms and the losses.
#include <tarn/autograd/distances.hpp>
#include <tarn/autograd/losses.hpp>
#include <tarn/autograd/norm.hpp>
#include <tarn/autograd/pooling.hpp>

#include <cmath>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

using Reducer = Tensor (*)(const Tensor&, const Axes&, bool keepdim);

Tensor as_real(const Tensor& x) { return is_floating(x.dtype()) ? x : x.to(float64); }

Tensor product(const Tensor& x, const Axes& axes, bool keepdim) {
  Tensor y = x;
  for (const Index axis : axes.list) {
    // Halves are multiplied, so a long axis takes few steps.
    while (y.size(axis) != 1) {
      const Index half = y.size(axis) / 2;
      Shape one = y.shape();
      one[axis] = 1;
      const Tensor rest = half == 0 ? ones(one, y.dtype()) : y.slice(axis, 2 * half, y.size(axis));
      y = cat({y.slice(axis, 0, half) * y.slice(axis, half, 2 * half), rest}, axis);
    }
  }
  return y.sum(axes, keepdim);
}

// Of nothing, it is the other end of the numbers.
template <bool Largest>
Tensor extreme(const Tensor& x, const Axes& axes, bool keepdim) {
  if (x.numel() == 0 && is_floating(x.dtype())) return x.sum(axes, keepdim) + (Largest ? -HUGE_VAL : HUGE_VAL);
  return Largest ? x.amax(axes, keepdim) : x.amin(axes, keepdim);
}

Kernel reduction(Settings& settings, Reducer reduce) {
  const Ints listed = settings.ints("axes");
  const bool keepdim = settings.flag("keepdims", true);
  const bool none_means_none = settings.flag("noop_with_empty_axes");
  return [=](const Args& in) {
    const Tensor x = in[0];
    Shape axes;
    for (const Index axis : in.ints(1, listed)) axes.push_back(axis_of(x, axis));
    if (axes.empty() && none_means_none) return reduce(x.unsqueeze(0), 0, false).to(x.dtype());
    return reduce(x, axes.empty() ? axes_from(x, 0) : axes, keepdim).to(x.dtype());
  };
}

template <bool Largest>
Kernel arg_extreme(Settings& settings) {
  const Index axis = settings.integer("axis", 0);
  const bool keepdim = settings.flag("keepdims", true);
  return [=, takes_last = settings.flag("select_last_index")](const Args& in) {
    const Tensor x = takes_last ? flip(in[0], axis) : in[0];
    const Tensor position = Largest ? x.argmax(axis, keepdim) : x.argmin(axis, keepdim);
    return takes_last ? x.size(axis) - 1 - position : position;
  };
}

Kernel top_k(Settings& settings) {
  settings.accept({"sorted"});  // Any order will do for one that is not.
  const Index axis = settings.integer("axis", -1);
  return [=, k = settings.integer("k", -1), largest = settings.flag("largest", true)](const Args& in) {
    const auto [values, indices] = topk(in[0], in[1].defined() ? in[1].item<Index>() : k, axis, largest);
    return std::vector{values, indices};
  };
}

Kernel running_sum(Settings& settings) {
  return [exclusive = settings.flag("exclusive"), reverse = settings.flag("reverse")](const Args& in) {
    const auto axis = in[1].item<Index>();
    Tensor sums = cumsum(reverse ? flip(in[0], axis) : in[0], axis);
    if (exclusive) sums = cat({zeros_like(sums.slice(axis, 0, 1)), sums.slice(axis, 0, -1)}, axis);
    return reverse ? flip(sums, axis) : sums;
  };
}

Tensor hardmax(const Tensor& x, Index axis) {
  return (x.argmax(axis, true) == positions_along(x.shape(), axis_of(x, axis))).to(x.dtype());
}

// Before opset 13, all axes from the given one on counted as one.
template <Tensor (*Function)(const Tensor&, Index)>
Kernel along_axis(Settings& settings) {
  const bool merges = settings.opset < 13;
  return [merges, axis = settings.integer("axis", merges ? 1 : -1)](const Args& in) {
    return merges ? Function(in[0].flatten(axis), -1).reshape(in[0].shape()) : Function(in[0], axis);
  };
}

// ONNX's momentum is the share that the running moments keep.
Kernel batch_normalization(Settings& settings) {
  settings.accept({"is_test"});
  settings.within("spatial", 1, 1, 1);
  const bool always_measures = settings.flag("training_mode");
  const double momentum = 1 - settings.real("momentum", 0.9);
  return [=, eps = settings.real("epsilon", 1e-5)](const Args& in) {
    if (always_measures) return batch_norm(in[0], {}, {}, in[1], in[2], {.training = true, .eps = eps});
    return batch_norm(in[0], in[3], in[4], in[1], in[2], {in.training, momentum, eps});
  };
}

Kernel instance_normalization(Settings& settings) {
  return [eps = settings.real("epsilon", 1e-5)](const Args& in) {
    return group_norm(in[0], in[0].size(1), in[1], in[2], eps);
  };
}

// Before opset 21, there was a weight for each group.
Kernel group_normalization(Settings& settings) {
  settings.accept({"stash_type"});
  return [groups = settings.within("num_groups", 0, 1), eps = settings.real("epsilon", 1e-5)](const Args& in) {
    const auto by_channel = [&](const Tensor& v) {
      return v.numel() == groups ? v.reshape({groups, 1}).expand({groups, in[0].size(1) / groups}).flatten() : v;
    };
    return group_norm(in[0], groups, by_channel(in[1]), by_channel(in[2]), eps);
  };
}

Kernel layer_normalization(Settings& settings) {
  settings.accept({"stash_type"});
  return [axis = settings.integer("axis", -1), eps = settings.real("epsilon", 1e-5)](const Args& in) {
    const Shape sizes = in[0].shape().sub(axis_of(in[0], axis), in[0].dim());
    if (in[1].shape() == sizes && (!in[2].defined() || in[2].shape() == sizes))
      return layer_norm(in[0], sizes, in[1], in[2], eps);
    const Tensor scaled = layer_norm(in[0], sizes, {}, {}, eps) * in[1];
    return in[2].defined() ? scaled + in[2] : scaled;
  };
}

Kernel rms_normalization(Settings& settings) {
  settings.accept({"stash_type"});
  return [axis = settings.integer("axis", -1), eps = settings.real("epsilon", 1e-5)](const Args& in) {
    const Tensor x = in[0];
    return x / sqrt((x * x).mean(axes_from(x, axis_of(x, axis)), true) + eps) * in[1];
  };
}

Kernel lp_normalization(Settings& settings) {
  return [axis = settings.integer("axis", -1), p = settings.within("p", 2, 1, 2)](const Args& in) {
    const Tensor length = vector_norm(in[0], static_cast<double>(p), axis, true);
    return in[0] / where(length == 0, 1, length);
  };
}

Kernel mean_variance_normalization(Settings& settings) {
  return [axes = settings.get("axes", Ints{0, 2, 3}), eps = settings.real("epsilon", 1e-9)](const Args& in) {
    return (in[0] - in[0].mean(Shape(axes), true)) / (in[0].std(Shape(axes), {0, true}) + eps);
  };
}

// Each value is divided by a power of the mean square over nearby channels.
Kernel local_response_normalization(Settings& settings) {
  const Index size = settings.within("size", 0, 1);
  const double alpha = settings.real("alpha", 1e-4);
  return [=, beta = settings.real("beta", 0.75), bias = settings.real("bias", 1)](const Args& in) {
    const Tensor x = in[0];
    const Tensor squares = (x * x).reshape({x.size(0), 1, x.size(1), -1});
    const Tensor means =
        avg_pool2d(squares, {size, 1}, {.stride = 1, .padding = sides({(size - 1) / 2, 0}, {size / 2, 0})});
    return x / pow(bias + alpha * means.reshape(x.shape()), beta);
  };
}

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

#define TARN_REDUCTION(name, formula)                                                                 \
  {                                                                                                   \
    name, {                                                                                           \
      "x|s", [](Settings& s) {                                                                        \
        return reduction(s, [](const Tensor& x, const Axes& axes, bool keepdim) { return formula; }); \
      }                                                                                               \
    }                                                                                                 \
  }

Operators reducing_operators() {
  return {
      TARN_REDUCTION("ReduceSum", x.sum(axes, keepdim)),
      TARN_REDUCTION("ReduceMean", as_real(x).mean(axes, keepdim)),
      TARN_REDUCTION("ReduceMax", extreme<true>(x, axes, keepdim)),
      TARN_REDUCTION("ReduceMin", extreme<false>(x, axes, keepdim)),
      TARN_REDUCTION("ReduceProd", product(x, axes, keepdim)),
      TARN_REDUCTION("ReduceL1", abs(x).sum(axes, keepdim)),
      TARN_REDUCTION("ReduceL2", vector_norm(as_real(x), 2, axes, keepdim)),
      TARN_REDUCTION("ReduceSumSquare", (x * x).sum(axes, keepdim)),
      TARN_REDUCTION("ReduceLogSum", log(as_real(x).sum(axes, keepdim))),
      TARN_REDUCTION("ReduceLogSumExp", as_real(x).logsumexp(axes, keepdim)),
      {"ArgMax", {"s", arg_extreme<true>}},
      {"ArgMin", {"s", arg_extreme<false>}},
      {"TopK", {"x|s", top_k, 2}},
      {"CumSum", {"xs", running_sum}},
      {"Softmax", {"x", along_axis<softmax>}},
      {"LogSoftmax", {"x", along_axis<log_softmax>}},
      {"Hardmax", {"s", along_axis<hardmax>}},
      {"BatchNormalization", {"xwwrr", batch_normalization}},
      {"InstanceNormalization", {"xxx", instance_normalization}},
      {"GroupNormalization", {"xww", group_normalization}},
      {"LayerNormalization", {"xx|x", layer_normalization}},
      {"RMSNormalization", {"xx", rms_normalization}},
      {"LpNormalization", {"x", lp_normalization}},
      {"MeanVarianceNormalization", {"x", mean_variance_normalization}},
      {"LRN", {"x", local_response_normalization}},
      {"NegativeLogLikelihoodLoss", {"xs|s", class_loss<false>}},
      {"SoftmaxCrossEntropyLoss", {"xs|s", class_loss<true>, 2}},
  };
}

#undef TARN_REDUCTION

}  // namespace tarn::onnx
