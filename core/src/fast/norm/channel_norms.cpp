// Batch norm, group norm and instance norm.
#include <numeric>

#include "fast/fast.hpp"
#include "fast/table.hpp"

namespace tarn::core::fast {
namespace {

// So many channels-last pixels stay in the first-level cache.
Index chunk_height(Index channels) { return std::clamp<Index>(4096 / channels, 32, 256); }

template <class T>
void set_constants(kernels::NormTile<T>& tile, const NormConstants& norm, Index first_cell) {
  const Index cells = norm.rows.shape()[1];
  tile.mean = norm.rows.data<T>() + first_cell;
  tile.scale = tile.mean + cells;
  tile.shift = tile.scale + cells;
  tile.relu = norm.relu;
}

// An array in chunks of pixels, each with all channels. A task takes a part, which is some chunks in a row, and adds up
// their sums in float64. The sizes do not depend on the thread count, so neither do the totals.
struct Chunks {
  Chunks(const Array& x, Index cell_count) : channels(x.shape()[1]), cells(cell_count) {
    const Index plane = x.shape().sub(2, x.rank()).numel();
    layout = plane < 16 || (channels > 1 && x.nearest_layout() == Layout::channels_last) ? Layout::channels_last
                                                                                         : Layout::planar;
    // Channels-last samples that share their cells are one long run of pixels.
    runs = layout == Layout::channels_last && cells == channels ? 1 : x.shape()[0];
    pixels = x.shape().without(1).numel() / runs;
    height = layout == Layout::planar ? 2048 : chunk_height(channels);
    constexpr Index most_parts = 32;
    per_run = std::min(ceil_div(most_parts, runs), ceil_div(pixels, height / 2));
  }

  Array allocate(const Array& x) const { return Array::empty(x.shape(), x.dtype(), layout); }
  Array arranged(const Array& x) const { return x.defined() ? x.in_layout(layout) : x; }
  Index parts() const { return runs * per_run; }
  Index first_cell(Index part) const { return part / per_run * channels % cells; }

  // Some or all channels of a chunk. It starts at `offset` in the array. Its sums belong at `place` in a table with a
  // row of channels for each part.
  template <class T>
  struct Piece {
    kernels::NormTile<T> tile;
    Index offset, cell, place;
  };

  // Calls body(piece) in parallel.
  template <class T>
  void each(const Array& x, const Array& grad, const NormConstants* norm, Callback<const Piece<T>&> body) const {
    const bool planar = layout == Layout::planar;
    const Index band = planar ? std::clamp<Index>(4096 / std::min(height, pixels), 1, channels) : channels;
    const Index bands = ceil_div(channels, band);
    parallel_for(parts() * bands, pixels / per_run * band, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const Index part = task / bands;
        const Index channel = task % bands * band;
        const Index stop = pixels * (part % per_run + 1) / per_run;
        for (Index pixel = pixels * (part % per_run) / per_run; pixel < stop; pixel += height) {
          const Index offset =
              part / per_run * pixels * channels + (planar ? channel * pixels + pixel : pixel * channels);
          Piece<T> piece{{std::min(height, stop - pixel), std::min(band, channels - channel), planar ? pixels : 0,
                          x.data<T>() + offset},
                         offset,
                         first_cell(part) + channel,
                         part * channels + channel};
          if (grad.defined()) piece.tile.grad = grad.data<T>() + offset;
          if (norm != nullptr) set_constants(piece.tile, *norm, piece.cell);
          body(piece);
        }
      }
    });
  }

  // A table of zeros for the sums, and what it comes to for each cell.
  std::vector<double> table() const { return std::vector<double>(static_cast<std::size_t>(parts() * channels)); }
  std::vector<double> by_cell(const std::vector<double>& sums) const {
    std::vector<double> totals(static_cast<std::size_t>(cells));
    for (Index part = 0; part < parts(); ++part) {
      double* total = totals.data() + first_cell(part);
      std::transform(total, total + channels, sums.data() + part * channels, total, std::plus());
    }
    return totals;
  }

  Index channels, cells, runs, pixels, height;
  Index per_run;  // Parts.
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

// What an activation's gradient is written in: its input, or its output. That is quicker than to keep it.
template <class T>
const T* compute_again(const Chunks::Piece<T>& piece, const Array& addend, const Formula& activation, T* room) {
  normalize_piece(piece, addend, room);
  if (gradient_uses(static_cast<Unary>(activation.row)) == Uses::y) map_over(piece.tile, activation, room, room, room);
  return room;
}

// The backward pass: sums for each cell first, and then dx from those.
template <class T>
class NormBackward {
 public:
  explicit NormBackward(const NormConstants& norm) : norm_(norm) {}

  // The gradients of the weight and the bias, by cell. prepare(piece) may still write the piece's gradient.
  Normalizer::Gradients add_up(const Chunks& chunks, const Array& x, const Array& grad,
                               Callback<const Chunks::Piece<T>&> prepare) {
    std::vector<double> part_sums = chunks.table();
    std::vector<double> part_dots = chunks.table();
    chunks.each<T>(x, grad, &norm_, [&](const Chunks::Piece<T>& piece) {
      prepare(piece);
      const Index channels = piece.tile.channels;
      const Local<T> sums(channels);
      const Local<T> dots(channels);
      kernels::table<T>().norm_sums(piece.tile, sums.data(), dots.data());
      for (Index c = 0; c < channels; ++c) {
        part_sums.data()[piece.place + c] += sums.data()[c];
        part_dots.data()[piece.place + c] += dots.data()[c];
      }
    });
    sums_ = chunks.by_cell(part_sums);
    dots_ = chunks.by_cell(part_dots);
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
  std::vector<double> sums_, dots_;
};

}  // namespace

Moments channel_moments(const Array& x, Index cells, Index width) {
  const Index channels = x.shape()[1];
  const Chunks chunks(x, cells);
  Moments result{Array::empty({cells}, x.dtype()), Array::empty({cells}, x.dtype()), width};
  dispatch_floating(x.dtype(), [&]<class T>() {
    // Distances are taken from a group's first value, which is near enough for little to cancel in float64.
    const Array values = chunks.arranged(x);
    const Shape& steps = values.strides();
    T* mean = result.mean.writable<T>();
    for (Index cell = 0; cell < cells; cell += width)
      std::fill_n(mean + cell, width, values.data<T>()[cell / channels * steps[0] + cell % channels * steps[1]]);
    std::vector<double> part_distances = chunks.table();
    std::vector<double> part_spreads = chunks.table();
    chunks.each<T>(values, {}, nullptr, [&](const Chunks::Piece<T>& piece) {
      const Index band = piece.tile.channels;
      const Local<T> means(band);
      const Local<T> squares(band);
      kernels::table<T>().moments(piece.tile, means.data(), squares.data());
      const auto weight = static_cast<double>(piece.tile.pixels);
      for (Index c = 0; c < band; ++c) {
        const double distance = double{means.data()[c]} - mean[piece.cell + c];
        part_distances.data()[piece.place + c] += weight * distance;
        part_spreads.data()[piece.place + c] += squares.data()[c] + weight * distance * distance;
      }
    });
    std::vector<double> distances = chunks.by_cell(part_distances);
    std::vector<double> spreads = chunks.by_cell(part_spreads);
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

template <class T>
void normalize_pixels(const Prologue& prologue, const T* x, Index all, Index channels, Window pixels, T* target) {
  const NormConstants& norm = prologue.norm->constants();
  const Index run = all * channels / norm.rows.shape()[1];  // The pixels that share their cells.
  for (Index pixel = pixels.first, end = pixel + pixels.count; pixel < end;) {
    const Index count = std::min({end - pixel, run - pixel % run, chunk_height(channels)});
    kernels::NormTile<T> tile{count, channels, 0, x + pixel * channels};
    set_constants(tile, norm, pixel / run * channels);
    kernels::table<T>().normalize(tile, target);
    if (prologue.activation) map_over(tile, *prologue.activation, target, target, target);
    pixel += count;
    target += count * channels;
  }
}
template void normalize_pixels(const Prologue&, const float*, Index, Index, Window, float*);
template void normalize_pixels(const Prologue&, const double*, Index, Index, Window, double*);

Normalizer::Gradients normalize_backward(const NormConstants& norm, const Array& x, const Array& grad,
                                         const Normalizer::Backward& how) {
  const Chunks chunks(x, norm.rows.shape()[1]);
  const Array values = chunks.arranged(x);
  const Array grads = chunks.arranged(grad);
  const Array addend = chunks.arranged(how.tail.addend);
  const Array y = chunks.arranged(how.y);
  const std::optional<Formula>& activation = how.tail.activation;
  // The gradient of the activation's input. A planar piece has no other room in which to work that input out again.
  const bool works_in_place = how.grad_is_spare && (y.defined() || chunks.layout == Layout::channels_last);
  const Array inner = !activation || works_in_place ? grads : chunks.allocate(x);
  const bool inner_is_spare = !how.wants_addend && (activation || how.grad_is_spare);
  return dispatch_floating(x.dtype(), [&]<class T>() {
    T* const inner_data = activation ? inner.writable<T>() : nullptr;
    NormBackward<T> pass(norm);
    Normalizer::Gradients result = pass.add_up(chunks, values, inner, [&](const Chunks::Piece<T>& piece) {
      if (!activation) return;
      T* own = inner_data + piece.offset;
      const Local<T> room(works_in_place && !y.defined() ? piece.tile.pixels * piece.tile.channels : 0);
      const T* used = y.defined() ? y.data<T>() + piece.offset
                                  : compute_again(piece, addend, *activation, works_in_place ? room.data() : own);
      map_over(piece.tile, activation->with(Formula::x_grad), used, grads.data<T>() + piece.offset, own);
    });
    if (how.wants_addend) result.addend = inner;
    if (how.wants_x)
      result.x = pass.spread(chunks, values, inner, how.from_batch, inner_is_spare ? inner : chunks.allocate(x));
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
