// Layers that a user might invent, as functions of the input and of a parameter of nine numbers. invented.py has the
// same in PyTorch.
#pragma once

#include <tarn/framework.hpp>

#include <map>

namespace invented {

using namespace tarn;
using T = const Tensor&;

inline Tensor wide(T x) { return windows2d(x, 3, {.stride = 2}); }
inline Tensor dense(T x) { return windows2d(x, 3, {.stride = 1, .padding = 1}); }

inline Tensor soft(T x, T) {
  const Tensor w = wide(x);
  return (softmax(w, -1) * w).sum(-1);
}

inline Tensor lip(T x, T p) {
  const Tensor e = wide(exp(p[0] * x));
  return (wide(x) * e).sum(-1) / e.sum(-1);
}

inline Tensor mixed(T x, T p) {
  const Tensor w = wide(x), a = p[0];
  return a * w.amax(-1) + (1 - a) * w.mean(-1);
}

inline Tensor gated(T x, T p) {
  const Tensor w = wide(x), a = sigmoid((w * p).sum(-1));
  return a * w.amax(-1) + (1 - a) * w.mean(-1);
}

inline Tensor log_sum_exp(T x, T) { return log(exp(4 * windows2d(x, 2)).mean(-1)) / 4; }

inline Tensor detail(T x, T p) {
  const Tensor v = windows2d(x, 2), d = v - v.mean(-1, true);
  const Tensor u = p[0] + sqrt(d * d + 1e-3);
  return (u * v).sum(-1) / u.sum(-1);
}

inline Tensor channel_norm(T x, T) { return (x - x.mean(1, true)) / sqrt(x.var(1, {.keepdim = true}) + 1e-5); }

inline Tensor gate(T x, T p) { return x * sigmoid(p[0] * x.mean({2, 3}, true)); }

inline Tensor spread(T x, T p) {
  const Tensor w = windows2d(x, 3, {.stride = 2, .padding = 1});
  return w.mean(-1) + p[0] * sqrt(w.var(-1) + 1e-5);
}

inline Tensor dilation(T x, T p) { return (dense(x) + p).amax(-1); }

inline Tensor above_mean(T x, T p) {
  const Tensor v = windows2d(x, 2);
  return where(v > v.mean(-1, true), v, p[0] * v).mean(-1);
}

inline Tensor neighbours(T x, T p) {
  const Tensor w = dense(x), likeness = (w * x.unsqueeze(-1)).mean(1, true);
  return (softmax(likeness + p, -1) * w).sum(-1);
}

inline Tensor pixel_gate(T x, T p) { return x * sigmoid(p[0] * x.amax(1, true) + p[1] * x.mean(1, true)); }

inline Tensor response_norm(T x, T p) { return maximum(p[0] * x / sqrt((x * x).mean({2, 3}, true) + 1e-6), p[1]); }

inline Tensor soft_plane(T x, T p) {
  const Tensor pixels = x.flatten(2);
  return (softmax(p[0] * pixels, -1) * pixels).sum(-1);
}

inline Tensor smooth_max(T x, T p) { return (p[0] * wide(x)).logsumexp(-1) / p[0]; }

inline const std::map<std::string, Tensor (*)(T, T)> formulas{
    {"soft", soft},
    {"lip", lip},
    {"mixed", mixed},
    {"gated", gated},
    {"log_sum_exp", log_sum_exp},
    {"detail", detail},
    {"channel_norm", channel_norm},
    {"gate", gate},
    {"spread", spread},
    {"dilation", dilation},
    {"above_mean", above_mean},
    {"neighbours", neighbours},
    {"pixel_gate", pixel_gate},
    {"response_norm", response_norm},
    {"soft_plane", soft_plane},
    {"smooth_max", smooth_max},
    {"amax", [](T x, T) { return wide(x).amax(-1); }},
    {"mean", [](T x, T) { return wide(x).mean(-1); }},
    {"max_pool2d", [](T x, T) { return max_pool2d(x, 3, {.stride = 2}); }},
    {"avg_pool2d", [](T x, T) { return avg_pool2d(x, 3, {.stride = 2}); }},
};

}  // namespace invented
