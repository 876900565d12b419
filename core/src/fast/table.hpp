// What a SIMD level offers. The files of simd/ and of each kernels/ are compiled once for each level, through
// level.cpp. They take raw pointers and plain structs, and know nothing of arrays or threads.
#pragma once

#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>
#include <tarn/core/resample.hpp>
#include <tarn/core/update.hpp>

#include "fast/nest/arguments.hpp"
#include "fast/pool/kernels/slab.hpp"

namespace tarn::kernels {

/// Rows of a matrix: `pitch` elements apart, or at `offsets` if those are given.
template <class T>
struct Rows {
  T* data;
  Index pitch;
  const Index* offsets = nullptr;
};

/// Where an elementwise formula reads and writes.
template <class T>
struct MapTile {
  /// A step is 1, or 0 to repeat one value along each row.
  struct Operand {
    const T* data;
    Index pitch, step;
  };

  Operand operands[3]{};
  Rows<T> target;
  Index rows, columns;
};

/// `count` lines of `length` elements. If `step` is 1, each is contiguous and they follow one another. Otherwise they
/// lie side by side, with their elements `step` apart.
struct Lines {
  Index count, length, step;
};

/// Layer norm of each line. The weight and bias have a value for each position along it.
template <class T>
struct LineNorm {
  const T* x;
  const T* weight;
  const T* bias;
  T eps;
};

/// The taps of a contiguous line, a vector of outputs at a time. Vector v starts as its part of `initial`, and has the
/// steps from starts[v] up to starts[v + 1]. A step loads the inputs from its base on, and has an offset among them and
/// a weight for each lane. A weight of 0 stands for no tap.
template <class T>
struct LaneTaps {
  Index inputs, outputs;
  const T* initial;
  const Index *starts, *bases;
  const Position<T>* offsets;
  const T* weights;
};

/// Bilinear samples of a channels-last image, which is 0 all around.
template <class T>
struct Samples {
  const T* image;
  Index height, width, channels;
  const T* points;  ///< `count` pairs of a column and a row.
  Index count;
};

/// core::Epilogue as pointers. It is a last step for each output: max(0, value * scale + shift), by column.
template <class T>
struct RawEpilogue {
  const T* scale = nullptr;
  const T* shift = nullptr;
  bool relu = false;

  RawEpilogue from(Index column) const {
    return {scale ? scale + column : scale, shift ? shift + column : shift, relu};
  }
};

/// A matrix in panels of `width` columns: element (p, j) is data[j / width * panel_pitch + p * pitch + j % width].
template <class T>
struct Panels {
  const T* data;
  Index pitch, panel_pitch, width;
};

/// Elements that will be needed soon, to be fetched while a kernel is busy multiplying. They need not lie in the array.
template <class T>
struct Upcoming {
  /// One of so many equal parts.
  Upcoming part(Index number, Index parts) const {
    const Index size = count > 0 ? core::ceil_div(count, parts) : 0;
    return {array, first + number * size, size};
  }

  const T* array = nullptr;
  Index first = 0, count = 0;
};

/// c[c_rows[i] + j] = sum over p of a[rows[i] + depth[p]] * b(p, j), for i < m, j < n, p < k.
/// The two tables let `a` be a matrix in any layout, or the patches of an image without copying them out.
template <class T>
struct Product {
  const T* a;
  const Index* rows;
  const Index* depth;
  Index m, n, k;
  Panels<T> b;
  T* c;
  const Index* c_rows;
  bool accumulate = false;  ///< Add to what c holds.
  bool depthwise = false;   ///< Column j reads a[... + j].
  RawEpilogue<T> epilogue{};
  const T* addend = nullptr;  ///< It lies as c does, or is c, and is added before the epilogue's ReLU.
  Upcoming<T> upcoming[2]{};
};

/// A box of outputs of a depthwise convolution of one channels-last image. Along a row, its taps are adjacent.
template <class T>
struct DepthwiseBox {
  static constexpr bool has_kernel(const core::Axis& row) {
    const bool is_usual = row.kernel == 3 || row.kernel == 5 || row.kernel == 7;
    // The input gradient at stride 2 has shorter ones.
    return row.dilation == 1 && (is_usual ? row.stride <= 2 : row.kernel < 3 && row.stride == 1);
  }

  const T* image;
  Index origin;  ///< Added to each offset in the image, of which only the box's inputs need exist.
  core::Axis height, width;
  Index channels;
  core::Window lines, columns;
  Index line_pitch, column_pitch;  ///< Of the outputs.
  /// For each line that it reads, it asks for the next, at that offset from `ahead + ahead_shift`.
  const T* ahead;
  Index ahead_shift;
};

/// The five changes of basis in Winograd's convolution. The last two are transposes that the weight gradient needs.
enum class Basis { input, weight, output, output_grad, weight_grad };

/// The outputs of one of Winograd's tiles: 2x2, 4x4, or 1x4 for a signal.
struct TileSize {
  /// A tile has so many rows and columns of inputs, and of points in Winograd's basis.
  constexpr Index rows() const { return height == 1 ? 1 : height + 2; }
  constexpr Index columns() const { return width + 2; }
  constexpr Index points() const { return rows() * columns(); }

  int height, width;
};

/// Small rectangles of pixels: pixel (y, x) of tile i starts at data[offsets[i] + y * row + x * column].
template <class T>
struct Tiles {
  T* data;
  const Index* offsets;
  Index row, column;
  Index origin = 0;  ///< Added to a source's offsets, since a tile may start in the padding before `data`.
};

/// The part of a tile that lies inside its image: a bit for each row, and one for each column.
struct TileMask {
  unsigned rows, columns;
};

template <class T>
struct Transform {
  Basis basis;
  TileSize tile;
  Index count, channels;
  Tiles<const T> source;
  Tiles<T> target;
  const TileMask* masks = nullptr;  ///< One for each tile, if the source or the target is an image.
  RawEpilogue<T> epilogue{};
  const T* addend = nullptr;  ///< As for a Product.
};

/// Pixels by channels for batch norm and its kin, where y = (x - mean) * scale + shift.
template <class T>
struct NormTile {
  Index pixels, channels;
  Index plane_pitch;  ///< From one channel to the next if they are planar, and 0 if they are last.
  const T* x;
  const T* grad = nullptr;  ///< Of y. It counts as 0 where `relu` cut y off.
  const T* mean = nullptr;
  const T* scale = nullptr;
  const T* shift = nullptr;
  bool relu = false;
};

template <class T>
struct Table {
  Index lanes;

  void (*map)(const core::Formula& formula, const MapTile<T>& tile);
  /// Its operands are a condition, which holds unless it is 0, and two values.
  void (*where)(const MapTile<T>& tile);
  /// By its number in `forms`.
  void (*run_form)(std::size_t form, const FormTile<T>& tile);
  /// From an image to a tile of its windows, and back.
  void (*take_strips)(Strips strips, const T* image, T* tile);
  void (*add_strips)(Strips strips, const T* tile, T* image);
  /// One number for each row, `y.pitch` apart; or one for each column, side by side.
  void (*reduce_rows)(core::Reduce op, Rows<const T> x, Index rows, Index columns, Rows<T> y);
  void (*reduce_columns)(core::Reduce op, Rows<const T> x, Index rows, Index columns, Rows<T> y);
  void (*softmax)(Lines lines, bool logarithm, const T* x, T* y);
  void (*softmax_grad)(Lines lines, bool logarithm, const T* y, const T* grad, T* dx);
  void (*layer_norm)(Lines lines, const LineNorm<T>& norm, T* y);
  /// It adds to `sums`: the weight's gradient and then the bias's, with a vector for each position if step > 1.
  void (*layer_norm_grad)(Lines lines, const LineNorm<T>& norm, const T* grad, T* dx, T* sums);
  /// The positions go in lines like x's, but `ranking.count` long. Returns false, unfinished, if it meets a NaN.
  bool (*rank)(Lines lines, const core::Ranking& ranking, const T* x, T* positions);
  /// Rows [first, last) of y, each from its taps among the rows of x. Rows are `columns` long, and follow one another.
  void (*blend_rows)(const core::TapList& taps, Index first, Index last, const T* x, Index columns, T* y);
  void (*sample)(const Samples<T>& samples, T* y);
  /// It adds to the image's gradient.
  void (*sample_grad)(const Samples<T>& samples, const T* grad, T* image_grad, T* points_grad);
  void (*sgd)(const core::SgdStep& step, T* weight, const T* grad, T* velocity, Index n);
  void (*adam)(const core::AdamStep& step, T* weight, const T* grad, T* mean, T* square, Index n);

  /// Each channel's mean, and its sum of squared distances from that mean.
  void (*moments)(const NormTile<T>& tile, T* mean, T* squares);
  void (*normalize)(const NormTile<T>& tile, T* y);
  /// Each channel's sums of grad and of grad * (x - mean).
  void (*norm_sums)(const NormTile<T>& tile, T* sum, T* dot);
  /// dx = grad * scale + (x - mean) * slope + offset.
  void (*norm_grad)(const NormTile<T>& tile, const T* slope, const T* offset, T* dx);

  void (*blend_lanes)(const LaneTaps<T>& taps, Index lines, const T* x, T* y);
  void (*copy_rows)(Rows<const T> source, Index rows, Index columns, Rows<T> target);
  /// Copies whose source has a step of 0, or of -1.
  void (*fill_rows)(Rows<const T> values, Index rows, Index columns, Rows<T> target);
  void (*reverse_rows)(Rows<const T> last, Index rows, Index columns, Rows<T> target);
  /// Either side may have offsets. A row of the target with a negative one is left out.
  void (*transpose)(Rows<const T> source, Index rows, Index columns, Rows<T> target);

  /// The best `Panels::width` for n columns.
  Index (*panel_width)(Index n);
  void (*product)(const Product<T>& product);
  /// y[j] = the dot product of a and row j of b, and then the epilogue.
  void (*dots)(const T* a, Rows<const T> b, Index n, Index k, T* y, const RawEpilogue<T>& epilogue);
  void (*transform)(const Transform<T>& transform);
  /// The weights are panels of one vector. `y`, `addend` and `grad` start at the box's first output.
  void (*depthwise)(const DepthwiseBox<T>& box, const T* weights, const RawEpilogue<T>& epilogue, const T* addend,
                    T* y);
  /// It adds to sums that lie as the weights do.
  void (*depthwise_weight_grad)(const DepthwiseBox<T>& box, const T* grad, T* sums);

  /// The four ways to pool a slab. Each has a file of its name in pool/kernels/.
  void (*by_channels)(Reducer reducer, const Slab<T>& slab);
  void (*by_taps)(Reducer reducer, const Slab<T>& slab);
  void (*by_columns)(Reducer reducer, const Slab<T>& slab);
  void (*across_rows)(Reducer reducer, const Slab<T>& slab);
  void (*pool_regions)(const Regions<T>& regions);
  /// Returns whether it wrote a NaN.
  bool (*power_step)(PowerStep step, const core::Power& power, const T* a, const T* b, T* out, Index n);
  /// Indices that are negative or do not fit become -1.
  void (*narrow_indices)(const Index* indices, Position<T>* out, Index n);
  /// out[i] = full[indices[i]].
  void (*take)(const T* full, const Index* indices, T* out, Index n);
};

/// The scalar level has empty tables.
struct Level {
  const char* name;
  Table<float> floats{};
  Table<double> doubles{};
};

const Level& current_level();

/// The kernels of the level in use.
template <class T>
const Table<T>& table() {
  if constexpr (std::is_same_v<T, float>) {
    return current_level().floats;
  } else {
    return current_level().doubles;
  }
}

}  // namespace tarn::kernels
