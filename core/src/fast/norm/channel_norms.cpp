// Batch norm, group norm and instance norm.
#include <numeric>

#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {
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

  Array allocate(const Array& x) const { return Array::empty(x.shape(), x.dtype(), layout); }
  Array arranged(const Array& x) const { return x.defined() ? x.in_layout(layout) : x; }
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
  void each(const Array& x, const Array& grad, const NormConstants* norm, Body body) const {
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
        if (norm != nullptr) {
          piece.tile.mean = norm->rows.data<T>() + piece.cell;
          piece.tile.scale = piece.tile.mean + cells;
          piece.tile.shift = piece.tile.scale + cells;
          piece.tile.relu = norm->relu;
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

// target = formula(first, second), on the places of a tile in arrays like x.
template <class T>
void map_over(const kernels::NormTile<T>& tile, const Formula& formula, const T* first, const T* second, T* target) {
  const Index pitch = tile.plane_pitch;
  const Index rows = pitch == 0 || pitch == tile.pixels ? 1 : tile.channels;
  kernels::table<T>().map(
      formula, {{{first, pitch, 1}, {second, pitch, 1}}, {target, pitch}, rows, tile.pixels * tile.channels / rows});
}

// y = the norm of a piece, plus the addend if there is one.
template <class T>
void normalize_piece(const Chunks::Piece<T>& piece, const Array& addend, T* y) {
  kernels::table<T>().normalize(piece.tile, y);
  if (addend.defined()) map_over(piece.tile, Binary::add, y, addend.data<T>() + piece.offset, y);
}

// The backward pass: sums for each cell first, and then dx from those.
template <class T>
class NormBackward {
 public:
  explicit NormBackward(const NormConstants& norm) : norm_(norm) {}

  // The gradients of the weight and the bias, by cell. prepare(piece) may still write the piece's gradient.
  Normalizer::Gradients add_up(const Chunks& chunks, const Array& x, const Array& grad,
                               Callback<const Chunks::Piece<T>&> prepare) {
    const Index channels = chunks.channels;
    const Buffer<T> part_sums(chunks.count() * channels);
    const Buffer<T> part_dots(chunks.count() * channels);
    chunks.each<T>(x, grad, &norm_, [&](const Chunks::Piece<T>& piece) {
      prepare(piece);
      kernels::table<T>().norm_sums(piece.tile, &part_sums[piece.part], &part_dots[piece.part]);
    });
    for (Index chunk = 0; chunk < chunks.count(); ++chunk) {
      for (Index c = 0, cell = chunks.first_cell(chunk); c < channels; ++c, ++cell) {
        sums_.data()[cell] += part_sums[chunk * channels + c];
        dots_.data()[cell] += part_dots[chunk * channels + c];
      }
    }
    Normalizer::Gradients result{{}, Array::empty({cells_}, x.dtype()), Array::empty({cells_}, x.dtype())};
    T* weight_grad = result.weight.writable<T>();
    T* bias_grad = result.bias.writable<T>();
    for (Index cell = 0; cell < cells_; ++cell) {
      bias_grad[cell] = static_cast<T>(sums_.data()[cell]);
      weight_grad[cell] = static_cast<T>(dots_.data()[cell] * inverse_[cell]);
      sums_.data()[cell] *= scale_[cell];
      dots_.data()[cell] *= scale_[cell];
    }
    return result;
  }

  // `dx` may be `grad`.
  Array spread(const Chunks& chunks, const Array& x, const Array& grad, bool from_batch, const Array& dx) {
    // How a group's own mean and variance move with x.
    add_up_groups(sums_, norm_.width);
    add_up_groups(dots_, norm_.width);
    const Index count = x.numel() / cells_ * norm_.width;
    const double share = -1 / static_cast<double>(count);
    const Buffer<T> slope(cells_);
    const Buffer<T> offset(cells_);
    for (Index cell = 0; cell < cells_; ++cell) {
      slope[cell] = from_batch ? static_cast<T>(share * dots_.data()[cell] * inverse_[cell] * inverse_[cell]) : 0;
      offset[cell] = from_batch ? static_cast<T>(share * sums_.data()[cell]) : 0;
    }
    chunks.each<T>(x, grad, &norm_, [&, out = dx.writable<T>()](const Chunks::Piece<T>& piece) {
      kernels::table<T>().norm_grad(piece.tile, &slope[piece.cell], &offset[piece.cell], out + piece.offset);
    });
    return dx;
  }

 private:
  const NormConstants& norm_;
  Index cells_ = norm_.rows.shape()[1];
  const T* scale_ = norm_.rows.template data<T>() + cells_;
  const T* inverse_ = scale_ + 2 * cells_;
  std::vector<double> sums_ = std::vector<double>(static_cast<std::size_t>(cells_)), dots_ = sums_;
};

}  // namespace

Moments channel_moments(const Array& x, Index cells, Index width) {
  const Index channels = x.shape()[1];
  const Chunks chunks(x, cells);
  Moments result{Array::empty({cells}, x.dtype()), Array::empty({cells}, x.dtype()), width};
  dispatch_floating(x.dtype(), [&]<class T>() {
    const Buffer<T> means(chunks.count() * channels);
    const Buffer<T> squares(chunks.count() * channels);
    chunks.each<T>(chunks.arranged(x), {}, nullptr, [&](const Chunks::Piece<T>& piece) {
      kernels::table<T>().moments(piece.tile, &means[piece.part], &squares[piece.part]);
    });
    // Distances are taken from the mean of a group's first chunk, which is near enough for nothing to cancel.
    T* mean = result.mean.writable<T>();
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
    T* variance = result.variance.writable<T>();
    for (Index cell = 0; cell < cells; ++cell) {
      const double distance = distances.data()[cell] / static_cast<double>(count);
      mean[cell] = static_cast<T>(mean[cell] + distance);
      variance[cell] = static_cast<T>(spreads.data()[cell] / static_cast<double>(count) - distance * distance);
    }
  });
  return result;
}

Array normalize(const NormConstants& norm, const Array& x, const NormTail& tail) {
  const Chunks chunks(x, norm.rows.shape()[1]);
  Array y = chunks.allocate(x);
  const Array addend = chunks.arranged(tail.addend);
  dispatch_floating(x.dtype(), [&]<class T>() {
    chunks.each<T>(chunks.arranged(x), {}, &norm, [&, out = y.writable<T>()](const Chunks::Piece<T>& piece) {
      T* own = out + piece.offset;
      normalize_piece(piece, addend, own);
      if (tail.activation) map_over(piece.tile, *tail.activation, own, own, own);
    });
  });
  return y;
}

Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad, bool from_batch,
                                         bool wants_x, bool spare) {
  const Chunks chunks(x, norm.rows.shape()[1]);
  const Array values = chunks.arranged(x);
  const Array grads = chunks.arranged(grad);
  return dispatch_floating(x.dtype(), [&]<class T>() {
    NormBackward<T> pass(norm);
    Normalizer::Gradients result = pass.add_up(chunks, values, grads, [](const auto&) {});
    if (wants_x) result.x = pass.spread(chunks, values, grads, from_batch, spare ? grads : chunks.allocate(x));
    return result;
  });
}

Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad, bool from_batch,
                                         bool wants_x, const NormTail& tail, const Array& y, Array* kept_inner) {
  const Chunks chunks(x, norm.rows.shape()[1]);
  const Array values = chunks.arranged(x);
  const Array grads = chunks.arranged(grad);
  const Array addend = chunks.arranged(tail.addend);
  const Array output = chunks.arranged(y);
  const Formula slope = tail.activation.value().with(Formula::x_grad);
  const Array inner = chunks.allocate(x);
  if (kept_inner != nullptr) *kept_inner = inner;
  return dispatch_floating(x.dtype(), [&]<class T>() {
    NormBackward<T> pass(norm);
    T* out = inner.writable<T>();
    Normalizer::Gradients result = pass.add_up(chunks, values, inner, [&](const Chunks::Piece<T>& piece) {
      T* own = out + piece.offset;
      // The activation's input was not kept. It is quicker to compute it again.
      if (!output.defined()) normalize_piece(piece, addend, own);
      const T* used = output.defined() ? output.data<T>() + piece.offset : own;
      map_over(piece.tile, slope, used, grads.data<T>() + piece.offset, own);
    });
    if (wants_x)
      result.x = pass.spread(chunks, values, inner, from_batch, kept_inner != nullptr ? chunks.allocate(x) : inner);
    return result;
  });
}

Normalizer::Gradients normalize_backward_from_few(const NormConstants& norm, const Array& x, const Array& grad,
                                                  bool from_batch, const Array& few_x, const Array& few_grads) {
  const Chunks all(x, norm.rows.shape()[1]);
  const Chunks few(few_x, norm.rows.shape()[1]);
  const Array grads = all.arranged(grad);
  return dispatch_floating(x.dtype(), [&]<class T>() {
    NormBackward<T> pass(norm);
    Normalizer::Gradients result = pass.add_up(few, few.arranged(few_x), few.arranged(few_grads), [](const auto&) {});
    result.x = pass.spread(all, all.arranged(x), grads, from_batch, grads);
    return result;
  });
}

}  // namespace tarn::core::fast
