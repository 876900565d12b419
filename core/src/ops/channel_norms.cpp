// Batch norm, group norm and instance norm.
#include <tarn/core/norm.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>
#include <numeric>

#include "ops/product_args.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// An array in chunks of pixels, each with all channels. Their size does not depend on the thread count, and their sums
// are added up in order in float64.
struct Chunks {
  Chunks(const Array& x, Index cell_count) : channels(x.shape()[1]), cells(cell_count) {
    const Index plane = x.shape().sub(2, x.rank()).numel();
    layout = plane < 16 || (channels > 1 && x.nearest_layout() == Layout::channels_last) ? Layout::channels_last
                                                                                         : Layout::planar;
    // Channels-last samples that share their cells are one long run of pixels.
    runs = layout == Layout::channels_last && cells == channels ? 1 : x.shape()[0];
    pixels = x.shape().without(1).numel() / runs;
    height = layout == Layout::planar ? 2048 : std::clamp<Index>(4096 / channels, 32, 256);
    per_run = ceil_div(pixels, height);
  }

  Index count() const { return runs * per_run; }
  Index height_of(Index chunk) const { return std::min(height, pixels - chunk % per_run * height); }
  Index first_cell(Index chunk) const { return chunk / per_run * channels % cells; }

  // Some or all channels of a chunk. It starts at `offset` in the array, and its results go to `part`.
  template <class T>
  struct Piece {
    kernels::NormTile<T> tile;
    Index offset, cell, part;
  };

  // Calls body(piece) in parallel. A part is a row of channels for each chunk.
  template <class T, class Body>
  void each(const Array& x, const Array& grad, const Array& constants, bool relu, Body body) const {
    const bool planar = layout == Layout::planar;
    const Index band = planar ? std::clamp<Index>(4096 / height_of(0), 1, channels) : channels;
    const Index bands = ceil_div(channels, band);
    parallel_for(count() * bands, height_of(0) * band, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const Index chunk = task / bands;
        const Index channel = task % bands * band;
        const Index pixel = chunk % per_run * height;
        const Index offset =
            chunk / per_run * pixels * channels + (planar ? channel * pixels + pixel : pixel * channels);
        Piece<T> piece{
            {height_of(chunk), std::min(band, channels - channel), planar ? pixels : 0, x.data<T>() + offset},
            offset,
            first_cell(chunk) + channel,
            chunk * channels + channel};
        if (grad.defined()) piece.tile.grad = grad.data<T>() + offset;
        if (constants.defined()) {
          piece.tile.mean = constants.data<T>() + piece.cell;
          piece.tile.scale = piece.tile.mean + cells;
          piece.tile.shift = piece.tile.scale + cells;
          piece.tile.relu = relu;
        }
        body(piece);
      }
    });
  }

  Index channels, cells, runs, pixels, height, per_run;
  Layout layout;
};

// Gives each of a group's cells the group's total.
void add_up_groups(std::vector<double>& by_cell, Index width) {
  for (auto group = by_cell.begin(); group != by_cell.end() && width > 1; group += width)
    std::fill_n(group, width, std::accumulate(group, group + width, 0.0));
}

}  // namespace

Moments channel_moments(const Array& x, Index groups) {
  const Index channels = x.shape()[1];
  const Index cells = groups > 0 ? x.shape()[0] * channels : channels;
  const Index width = groups > 0 ? channels / groups : 1;
  if (!kernels::table<float>().vectorised()) return reference::channel_moments(x, cells, width);
  const Chunks chunks(x, cells);
  Moments result{Array::empty({cells}, x.dtype()), Array::empty({cells}, x.dtype()), width};
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Buffer<T> means(chunks.count() * channels);
    const Buffer<T> squares(chunks.count() * channels);
    chunks.each<T>(x.in_layout(chunks.layout), {}, {}, false, [&](const Chunks::Piece<T>& piece) {
      kernels::table<T>().moments(piece.tile, &means[piece.part], &squares[piece.part]);
    });
    // Distances are taken from the mean of a group's first chunk, which is near enough for nothing to cancel.
    T* mean = result.mean.mutable_data<T>();
    for (Index cell = 0; cell < cells; cell += width)
      std::fill_n(mean + cell, width, means[cell / channels * chunks.per_run * channels + cell % channels]);
    std::vector<double> distances(static_cast<std::size_t>(cells));
    std::vector<double> spreads(distances.size());
    for (Index chunk = 0; chunk < chunks.count(); ++chunk) {
      const auto weight = static_cast<double>(chunks.height_of(chunk));
      for (Index c = 0, cell = chunks.first_cell(chunk); c < channels; ++c, ++cell) {
        const double distance = double{means[chunk * channels + c]} - mean[cell];
        distances.data()[cell] += weight * distance;
        spreads.data()[cell] += squares[chunk * channels + c] + weight * distance * distance;
      }
    }
    add_up_groups(distances, width);
    add_up_groups(spreads, width);
    const Index count = x.numel() / cells * width;
    T* variance = result.variance.mutable_data<T>();
    for (Index cell = 0; cell < cells; ++cell) {
      const double distance = distances.data()[cell] / static_cast<double>(count);
      mean[cell] = static_cast<T>(mean[cell] + distance);
      variance[cell] = static_cast<T>(spreads.data()[cell] / static_cast<double>(count) - distance * distance);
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
    : constants_(Array::empty({4, moments.mean.numel()}, moments.mean.dtype())), width_(moments.width), relu_(relu) {
  dispatch_floating(constants_.dtype(), [&]<class T>() {
    const Index cells = moments.mean.numel();
    T* mean = constants_.mutable_data<T>();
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

Array Normalizer::apply(const Array& x) const {
  if (!kernels::table<float>().vectorised()) return reference::normalize(x, constants_, relu_);
  const Chunks chunks(x, constants_.shape()[1]);
  const Array y = Array::empty(x.shape(), x.dtype(), chunks.layout);
  dispatch_floating(x.dtype(), [&]<class T>() {
    chunks.each<T>(x.in_layout(chunks.layout), {}, constants_, relu_,
                   [out = y.mutable_data<T>()](const Chunks::Piece<T>& piece) {
                     kernels::table<T>().normalize(piece.tile, out + piece.offset);
                   });
  });
  return y.in_layout(x.nearest_layout());
}

Epilogue Normalizer::as_epilogue(const Array& bias) const {
  const Index channels = constants_.shape()[1];
  Epilogue result{constants_.strided({channels}, {1}, channels), Array::empty({channels}, constants_.dtype()), relu_};
  dispatch_floating(constants_.dtype(), [&]<class T>() {
    const T* mean = constants_.data<T>();
    const T* scale = mean + channels;
    const T* offset = data_or_null<T>(bias);
    T* shift = result.shift.mutable_data<T>();
    for (Index c = 0; c < channels; ++c)
      shift[c] = ((offset ? offset[c] : 0) - mean[c]) * scale[c] + scale[channels + c];
  });
  return result;
}

Normalizer::Gradients Normalizer::backward(const Array& x, const Array& grad, bool from_batch, bool wants_x) const {
  const Index cells = constants_.shape()[1];
  Gradients result = kernels::table<float>().vectorised()
                         ? backward_by_cell(x, grad, from_batch, wants_x)
                         : reference::normalize_backward(x, grad, constants_, width_, relu_, from_batch);
  if (cells == x.shape()[1]) return result;
  for (Array* by_cell : {&result.weight, &result.bias})
    *by_cell = reduce(Reduce::sum, by_cell->reshape(x.shape().sub(0, 2)), {0}).reshape({-1});
  return result;
}

Normalizer::Gradients Normalizer::backward_by_cell(const Array& x, const Array& grad, bool from_batch,
                                                   bool wants_x) const {
  const Index cells = constants_.shape()[1];
  const Chunks chunks(x, cells);
  const Index channels = chunks.channels;
  const Array values = x.in_layout(chunks.layout);
  const Array grads = grad.in_layout(chunks.layout);
  Gradients result{{}, Array::empty({cells}, x.dtype()), Array::empty({cells}, x.dtype())};
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Buffer<T> part_sums(chunks.count() * channels);
    const Buffer<T> part_dots(chunks.count() * channels);
    chunks.each<T>(values, grads, constants_, relu_, [&](const Chunks::Piece<T>& piece) {
      kernels::table<T>().norm_sums(piece.tile, &part_sums[piece.part], &part_dots[piece.part]);
    });
    std::vector<double> sums(static_cast<std::size_t>(cells));
    std::vector<double> dots(sums.size());
    for (Index chunk = 0; chunk < chunks.count(); ++chunk) {
      for (Index c = 0, cell = chunks.first_cell(chunk); c < channels; ++c, ++cell) {
        sums.data()[cell] += part_sums[chunk * channels + c];
        dots.data()[cell] += part_dots[chunk * channels + c];
      }
    }

    const T* scale = constants_.data<T>() + cells;
    const T* inverse = scale + 2 * cells;
    T* weight_grad = result.weight.mutable_data<T>();
    T* bias_grad = result.bias.mutable_data<T>();
    for (Index cell = 0; cell < cells; ++cell) {
      bias_grad[cell] = static_cast<T>(sums.data()[cell]);
      weight_grad[cell] = static_cast<T>(dots.data()[cell] * inverse[cell]);
      sums.data()[cell] *= scale[cell];
      dots.data()[cell] *= scale[cell];
    }
    if (!wants_x) return;

    // How a group's own mean and variance move with x.
    add_up_groups(sums, width_);
    add_up_groups(dots, width_);
    const Index count = x.numel() / cells * width_;
    const double share = -1 / static_cast<double>(count);
    const Buffer<T> slope(cells);
    const Buffer<T> offset(cells);
    for (Index cell = 0; cell < cells; ++cell) {
      slope[cell] = from_batch ? static_cast<T>(share * dots.data()[cell] * inverse[cell] * inverse[cell]) : 0;
      offset[cell] = from_batch ? static_cast<T>(share * sums.data()[cell]) : 0;
    }
    const Array dx = Array::empty(x.shape(), x.dtype(), chunks.layout);
    chunks.each<T>(values, grads, constants_, relu_, [&, out = dx.mutable_data<T>()](const Chunks::Piece<T>& piece) {
      kernels::table<T>().norm_grad(piece.tile, &slope[piece.cell], &offset[piece.cell], out + piece.offset);
    });
    result.x = dx.in_layout(x.nearest_layout());
  });
  return result;
}

}  // namespace tarn::core
