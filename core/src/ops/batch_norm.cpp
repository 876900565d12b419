#include <tarn/core/norm.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>

#include "ops/product_args.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// A channels-last array as rows of channels, in chunks that fit the first-level cache. Their size does not depend on
// the thread count, and their sums are added up in order in float64.
struct Chunks {
  explicit Chunks(const Array& x)
      : channels(x.shape()[1]),
        rows(x.shape().without(1).numel()),
        height(std::clamp<Index>(4096 / std::max<Index>(channels, 1), 32, 256)),
        count(ceil_div(rows, height)) {}

  Index height_of(Index chunk) const { return std::min(height, rows - chunk * height); }

  // Calls body(chunk, offset of its first element) in parallel.
  void each(Callback<Index, Index> body) const {
    parallel_for(count, height * channels, [&](Index begin, Index end) {
      for (Index chunk = begin; chunk < end; ++chunk) body(chunk, chunk * height * channels);
    });
  }

  Index channels, rows, height, count;
};

template <class T>
kernels::NormRows<T> norm_rows(const T* x, const T* grad, Index rows, const Array& constants, bool relu) {
  const Index channels = constants.shape()[1];
  const T* mean = constants.data<T>();
  return {x, grad, rows, channels, mean, mean + channels, mean + 2 * channels, relu};
}

}  // namespace

Moments channel_moments(const Array& x) {
  if (!kernels::table<float>().vectorised()) return reference::channel_moments(x);
  const Array rows = x.in_layout(Layout::channels_last);
  const Chunks chunks(x);
  const Index channels = chunks.channels;
  Moments result{Array::empty({channels}, x.dtype()), Array::empty({channels}, x.dtype())};
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Buffer<T> parts(chunks.count * 2 * channels);
    chunks.each([&](Index chunk, Index at) {
      T* part = &parts[chunk * 2 * channels];
      kernels::table<T>().moments(rows.data<T>() + at, chunks.height_of(chunk), channels, part, part + channels);
    });
    // Distances are taken from the first chunk's mean, which is near enough for nothing to cancel.
    const Buffer<double> sums(2 * channels);
    std::fill_n(sums.data(), 2 * channels, 0.0);
    for (Index chunk = 0; chunk < chunks.count; ++chunk) {
      const T* part = &parts[chunk * 2 * channels];
      const auto weight = static_cast<double>(chunks.height_of(chunk));
      for (Index c = 0; c < channels; ++c) {
        const double distance = double{part[c]} - parts[c];
        sums[c] += weight * distance;
        sums[channels + c] += part[channels + c] + weight * distance * distance;
      }
    }
    T* mean = result.mean.mutable_data<T>();
    T* variance = result.variance.mutable_data<T>();
    for (Index c = 0; c < channels; ++c) {
      const double distance = sums[c] / static_cast<double>(chunks.rows);
      mean[c] = static_cast<T>(parts[c] + distance);
      variance[c] = static_cast<T>(sums[channels + c] / static_cast<double>(chunks.rows) - distance * distance);
    }
  });
  return result;
}

void blend_into(const Array& running, const Array& value, double share, double factor) {
  dispatch_floating(running.dtype(), [&]<class T>() {
    T* out = running.mutable_data<T>();
    const T* in = value.data<T>();
    for (Index c = 0; c < running.numel(); ++c, out += running.strides()[0]) {
      *out = static_cast<T>((1 - share) * *out + share * factor * in[c]);
    }
  });
}

Normalizer::Normalizer(const Moments& moments, const Array& weight, const Array& bias, double eps, bool relu)
    : constants_(Array::empty({4, moments.mean.numel()}, moments.mean.dtype())), relu_(relu) {
  dispatch_floating(constants_.dtype(), [&]<class T>() {
    const Index channels = moments.mean.numel();
    T* mean = constants_.mutable_data<T>();
    T* scale = mean + channels;
    T* shift = scale + channels;
    T* inverse = shift + channels;
    const auto fetch = [&](const Array& from, T* to, T otherwise) {
      if (!from.defined()) return std::fill_n(to, channels, otherwise);
      return std::copy_n(from.contiguous().data<T>(), channels, to);
    };
    fetch(moments.mean, mean, 0);
    fetch(moments.variance, inverse, 1);
    fetch(weight, scale, 1);
    fetch(bias, shift, 0);
    for (Index c = 0; c < channels; ++c) {
      inverse[c] = 1 / std::sqrt(inverse[c] + static_cast<T>(eps));
      scale[c] *= inverse[c];
    }
  });
}

Array Normalizer::apply(const Array& x) const {
  if (!kernels::table<float>().vectorised()) return reference::normalize(x, constants_, relu_);
  const Array rows = x.in_layout(Layout::channels_last);
  const Array y = Array::empty(x.shape(), x.dtype(), Layout::channels_last);
  const Chunks chunks(x);
  dispatch_floating(x.dtype(), [&]<class T>() {
    T* out = y.mutable_data<T>();
    chunks.each([&](Index chunk, Index at) {
      kernels::table<T>().normalize(
          norm_rows<T>(rows.data<T>() + at, nullptr, chunks.height_of(chunk), constants_, relu_), out + at);
    });
  });
  return y.in_layout(x.nearest_layout());
}

Epilogue Normalizer::as_epilogue(const Array& bias) const {
  const Index channels = constants_.shape()[1];
  Epilogue result{constants_.strided({channels}, {1}, channels), Array::empty({channels}, constants_.dtype()), relu_};
  dispatch_floating(constants_.dtype(), [&]<class T>() {
    const auto norm = norm_rows<T>(nullptr, nullptr, 0, constants_, relu_);
    const T* offset = data_or_null<T>(bias);
    T* shift = result.shift.mutable_data<T>();
    for (Index c = 0; c < channels; ++c)
      shift[c] = ((offset ? offset[c] : 0) - norm.mean[c]) * norm.scale[c] + norm.shift[c];
  });
  return result;
}

Normalizer::Gradients Normalizer::backward(const Array& x, const Array& grad, bool from_batch, bool wants_x) const {
  if (!kernels::table<float>().vectorised())
    return reference::normalize_backward(x, grad, constants_, relu_, from_batch);
  const Array rows = x.in_layout(Layout::channels_last);
  const Array grads = grad.in_layout(Layout::channels_last);
  const Chunks chunks(x);
  const Index channels = chunks.channels;
  Gradients result{{}, Array::empty({channels}, x.dtype()), Array::empty({channels}, x.dtype())};
  dispatch_floating(x.dtype(), [&]<class T>() {
    const auto chunk_at = [&](Index chunk, Index at) {
      return norm_rows<T>(rows.data<T>() + at, grads.data<T>() + at, chunks.height_of(chunk), constants_, relu_);
    };
    const Buffer<T> parts(chunks.count * 2 * channels);
    chunks.each([&](Index chunk, Index at) {
      kernels::table<T>().norm_sums(chunk_at(chunk, at), &parts[chunk * 2 * channels],
                                    &parts[(chunk * 2 + 1) * channels]);
    });
    const Buffer<double> sums(2 * channels);
    std::fill_n(sums.data(), 2 * channels, 0.0);
    for (Index chunk = 0; chunk < chunks.count; ++chunk) {
      for (Index c = 0; c < 2 * channels; ++c) sums[c] += parts[chunk * 2 * channels + c];
    }

    const Buffer<T> slope(channels);
    const Buffer<T> offset(channels);
    const T* scale = constants_.data<T>() + channels;
    const T* inverse = scale + 2 * channels;
    T* weight_grad = result.weight.mutable_data<T>();
    T* bias_grad = result.bias.mutable_data<T>();
    for (Index c = 0; c < channels; ++c) {
      bias_grad[c] = static_cast<T>(sums[c]);
      weight_grad[c] = static_cast<T>(sums[channels + c] * inverse[c]);
      const T share = -scale[c] / static_cast<T>(chunks.rows);
      slope[c] = from_batch ? share * weight_grad[c] * inverse[c] : 0;
      offset[c] = from_batch ? share * bias_grad[c] : 0;
    }
    if (!wants_x) return;
    const Array dx = Array::empty(x.shape(), x.dtype(), Layout::channels_last);
    T* out = dx.mutable_data<T>();
    chunks.each([&](Index chunk, Index at) {
      kernels::table<T>().norm_grad(chunk_at(chunk, at), slope.data(), offset.data(), out + at);
    });
    result.x = dx.in_layout(x.nearest_layout());
  });
  return result;
}

}  // namespace tarn::core
