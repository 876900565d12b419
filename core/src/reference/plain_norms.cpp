// Batch norm. Group norm needs no loops, as it is written in other ops.
#include "planes.hpp"
#include "reference.hpp"

namespace tarn::core::reference {
namespace {

// A floating array as planes of float64.
struct Doubles {
  explicit Doubles(const Array& x) : array(x.to(float64).contiguous()), at(array, Layout::planar) {}

  Array array;
  Planes<const double> at;
};

// Calls body(plane, pixel) for each element of channel c.
template <class Body>
void for_each_in_channel(const Doubles& x, Index c, Body body) {
  for (Index plane = c; plane < x.array.size(0) * x.at.channels; plane += x.at.channels) {
    for (Index i = 0; i < x.at.pixels; ++i) body(plane, i);
  }
}

struct ChannelConstants {
  ChannelConstants(const Array& constants, Index c) {
    const Array column = constants.slice(1, c, c + 1).to(float64).contiguous();
    const auto* rows = column.data<double>();
    mean = rows[0], scale = rows[1], shift = rows[2], inverse_deviation = rows[3];
  }
  double output(double x) const { return (x - mean) * scale + shift; }

  double mean, scale, shift, inverse_deviation;
};

}  // namespace

Moments channel_moments(const Array& x) {
  const Doubles in(x);
  const auto count = static_cast<double>(x.shape().without(1).numel());
  const Array mean = Array::empty({x.size(1)}, float64);
  const Array variance = Array::empty({x.size(1)}, float64);
  for (Index c = 0; c < x.size(1); ++c) {
    const double first = in.at(c, 0);  // About it, the mean of a constant is exact.
    double sum = 0;
    double squares = 0;
    for_each_in_channel(in, c, [&](Index plane, Index i) { sum += in.at(plane, i) - first; });
    const double centre = mean.mutable_data<double>()[c] = first + sum / count;
    for_each_in_channel(
        in, c, [&](Index plane, Index i) { squares += (in.at(plane, i) - centre) * (in.at(plane, i) - centre); });
    variance.mutable_data<double>()[c] = squares / count;
  }
  return {mean.to(x.dtype()), variance.to(x.dtype())};
}

Array normalize(const Array& x, const Array& constants, bool relu) {
  const Doubles in(x);
  const Array y = Array::empty(x.shape(), float64, x.nearest_layout());
  const Planes<double> out(y, x.nearest_layout());
  for (Index c = 0; c < x.size(1); ++c) {
    const ChannelConstants channel(constants, c);
    for_each_in_channel(in, c, [&](Index plane, Index i) {
      const double value = channel.output(in.at(plane, i));
      out(plane, i) = relu && value < 0 ? 0 : value;
    });
  }
  return y.to(x.dtype());
}

// With n the normalised input, dx = scale * (grad - mean of grad - n * mean of grad * n). The two means are how the
// batch's own mean and variance move with x.
Normalizer::Gradients normalize_backward(const Array& x, const Array& grad, const Array& constants, bool relu,
                                         bool from_batch) {
  const Doubles in(x);
  const Doubles grads(grad);
  const auto count = static_cast<double>(x.shape().without(1).numel());
  const Array dx = Array::empty(x.shape(), float64, x.nearest_layout());
  const Array weight_grad = Array::full({x.size(1)}, 0, float64);
  const Array bias_grad = Array::full({x.size(1)}, 0, float64);
  const Planes<double> out(dx, x.nearest_layout());
  for (Index c = 0; c < x.size(1); ++c) {
    const ChannelConstants channel(constants, c);
    const auto g = [&](Index plane, Index i) {
      return relu && channel.output(in.at(plane, i)) <= 0 ? 0 : grads.at(plane, i);
    };
    const auto n = [&](Index plane, Index i) { return (in.at(plane, i) - channel.mean) * channel.inverse_deviation; };
    double& sum = bias_grad.mutable_data<double>()[c];
    double& dot = weight_grad.mutable_data<double>()[c];
    for_each_in_channel(in, c, [&](Index plane, Index i) {
      sum += g(plane, i);
      dot += g(plane, i) * n(plane, i);
    });
    for_each_in_channel(in, c, [&](Index plane, Index i) {
      out(plane, i) = channel.scale * (g(plane, i) - (from_batch ? (sum + n(plane, i) * dot) / count : 0));
    });
  }
  return {dx.to(x.dtype()), weight_grad.to(x.dtype()), bias_grad.to(x.dtype())};
}

}  // namespace tarn::core::reference
