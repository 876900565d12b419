// Batch norm, group norm and instance norm.
#include <cmath>

#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// Gives dx the layout of x, and adds up the gradients of all cells of a channel.
Normalizer::Gradients by_channel(Normalizer::Gradients by_cell, const Array& x) {
  if (by_cell.x.defined()) by_cell.x = by_cell.x.in_layout(x.nearest_layout());
  if (by_cell.weight.numel() == x.shape()[1]) return by_cell;
  for (Array* sums : {&by_cell.weight, &by_cell.bias})
    *sums = reduce(Reduce::sum, sums->reshape(x.shape().sub(0, 2)), {0}).reshape({-1});
  return by_cell;
}

}  // namespace

Moments channel_moments(const Array& x, Index groups) {
  const Index channels = x.shape()[1];
  const Index cells = groups > 0 ? x.shape()[0] * channels : channels;
  const Index width = groups > 0 ? channels / groups : 1;
  return (has_simd() ? fast::channel_moments : reference::channel_moments)(x, cells, width);
}

void blend_into(const Array& running, const Array& value, double share, double factor) {
  dispatch_floating(running.dtype(), [&]<class T>() {
    T* out = running.writable<T>();
    const T* in = value.data<T>();
    for (Index c = 0; c < running.numel(); ++c, out += running.strides()[0]) {
      *out = static_cast<T>((1 - share) * *out + share * factor * in[c]);
    }
  });
}

Normalizer::Normalizer(const Moments& moments, const Array& weight, const Array& bias, double eps, bool relu)
    : constants_{Array::empty({4, moments.mean.numel()}, moments.mean.dtype()), moments.width, relu} {
  dispatch_floating(constants_.rows.dtype(), [&]<class T>() {
    const Index cells = moments.mean.numel();
    T* mean = constants_.rows.writable<T>();
    T* scale = mean + cells;
    T* shift = scale + cells;
    T* inverse = shift + cells;
    const auto fetch = [&](const Array& from, T* to, T otherwise) {
      if (!from.defined()) return std::fill(to, to + cells, otherwise);
      const Array values = from.contiguous();
      for (Index cell = 0; cell < cells; cell += values.numel())
        std::copy_n(values.data<T>(), values.numel(), to + cell);
    };
    fetch(moments.mean, mean, 0);
    fetch(moments.variance, inverse, 1);
    fetch(weight, scale, 1);
    fetch(bias, shift, 0);
    for (Index c = 0; c < cells; ++c) {
      inverse[c] = 1 / std::sqrt(inverse[c] + static_cast<T>(eps));
      scale[c] *= inverse[c];
    }
  });
}

bool Normalizer::is_increasing() const {
  return dispatch_floating(constants_.rows.dtype(), [&]<class T>() {
    const Index cells = constants_.rows.shape()[1];
    const T* scale = constants_.rows.data<T>() + cells;
    return std::all_of(scale, scale + cells, [](T factor) { return factor > 0 && std::isfinite(factor); });
  });
}

Epilogue Normalizer::as_epilogue(const Array& bias) const {
  const Index channels = constants_.rows.shape()[1];
  Epilogue result{constants_.rows.strided({channels}, {1}, channels), Array::empty({channels}, constants_.rows.dtype()),
                  constants_.relu};
  dispatch_floating(constants_.rows.dtype(), [&]<class T>() {
    const T* mean = constants_.rows.data<T>();
    const T* scale = mean + channels;
    const T* offset = bias.defined() ? bias.data<T>() : nullptr;
    T* shift = result.shift.writable<T>();
    for (Index c = 0; c < channels; ++c)
      shift[c] = ((offset ? offset[c] : 0) - mean[c]) * scale[c] + scale[channels + c];
  });
  return result;
}

Array Normalizer::apply(const Array& x, const NormTail& tail) const {
  if (has_simd()) return fast::normalize(constants_, x, tail).in_layout(x.nearest_layout());
  Array y = reference::normalize(constants_, x);
  if (tail.addend.defined()) y = binary(Binary::add, y, tail.addend);
  if (tail.activation) y = map(*tail.activation, {y}, y.dtype());
  return y.in_layout(x.nearest_layout());
}

Normalizer::Gradients Normalizer::backward(const Array& x, const Array& grad, const Backward& how) const {
  if (has_simd()) return by_channel(fast::normalize_backward(constants_, x, grad, how), x);
  Array inner = grad;  // Of the activation's input.
  if (const std::optional<Formula>& activation = how.tail.activation) {
    const bool uses_y = gradient_uses(static_cast<Unary>(activation->row)) == Uses::y;
    const Array used = how.y.defined() ? how.y : apply(x, uses_y ? how.tail : NormTail{how.tail.addend});
    inner = map(activation->with(Formula::x_grad), {used, grad}, x.dtype());
  }
  Gradients result = by_channel(reference::normalize_backward(constants_, x, inner, how.from_batch), x);
  if (how.wants_addend) result.addend = inner;
  return result;
}

Normalizer::Gradients Normalizer::backward_from_few(const Array& x, const Array& grad, bool from_batch,
                                                    const Array& few_x, const Array& few_grads) const {
  if (!has_simd()) return backward(x, grad, {from_batch});
  return by_channel(fast::normalize_backward_from_few(constants_, x, grad, from_batch, few_x, few_grads), x);
}

}  // namespace tarn::core
