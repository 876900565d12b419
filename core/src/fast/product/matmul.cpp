#include "fast/fast.hpp"
#include "fast/plan_cache.hpp"
#include "fast/product/arguments.hpp"

namespace tarn::core::fast {
namespace {

// So much of b is packed at a time that it stays in the first-level cache while the rows of a go by.
constexpr Index depth_block = 256;
constexpr Index row_block = 192;
// For so few rows of a, a b whose own rows lie so close together is not worth packing.
constexpr Index few_rows = 64, close_pitch = 256;
constexpr Index longest_sum = 32768;

// (..., m, k) times (..., k, n) for one pair of shapes and strides, into a dense result.
template <class T>
class MatmulPlan {
 public:
  MatmulPlan(const Array& a, const Array& b)
      : m_(a.shape()[-2]),
        k_(a.shape()[-1]),
        n_(b.shape()[-1]),
        a_steps_(a.strides()),
        b_steps_(b.strides()),
        a_starts_(starts(a)),
        b_starts_(starts(b)) {
    // With few panels, threads must share the rows.
    constexpr Index fewest_rows = 8;
    const Index least_blocks = std::min(m_ / fewest_rows, ceil_div(num_threads(), std::ssize(a_starts_) * panels_));
    // Twice as many short rows take no more cache, and share the cost of packing.
    const Index most_rows = 2 * k_ <= depth_block ? 2 * row_block : row_block;
    height_ = ceil_div(m_, std::max(ceil_div(m_, most_rows), least_blocks));
    rows_ = offset_table({height_}, {a_steps_[-2]});
    c_rows_ = offset_table({height_}, {n_});
    depth_ = offset_table({std::min(k_, depth_block)}, {a_steps_[-1]});
  }

  Index table_bytes() const { return 16 * (std::ssize(a_starts_) + height_ + depth_block); }
  void run(const T* a, const T* b, T* c, const kernels::RawEpilogue<T>& epilogue) const {
    // For a linear layer on one sample, packing the weights into panels would cost more than using them.
    const bool has_few_rows = m_ <= 2 && a_steps_.size() == 2 && a_steps_[-1] == 1 && b_steps_[-2] == 1;
    has_few_rows ? by_dot_products(a, b, c, epilogue) : by_panels(a, b, c, epilogue);
  }

 private:
  static std::vector<Index> starts(const Array& x) {
    return offset_table(x.shape().sub(0, x.rank() - 2), x.strides().sub(0, x.rank() - 2));
  }

  void by_panels(const T* a, const T* b, T* c, const kernels::RawEpilogue<T>& epilogue) const {
    const Index blocks = ceil_div(m_, height_);
    const Index cost = height_ * width_ * k_ / products_per_element;
    parallel_for(std::ssize(a_starts_) * blocks * panels_, cost, [&](Index begin, Index end) {
      const Buffer<T> panel(depth_block * width_);
      for (Index task = begin; task < end; ++task) {
        const Index matrix = task / panels_ / blocks;
        const Index row = task / panels_ % blocks * height_;
        const Index column = task % panels_ * width_;
        for (Index p = 0; p < k_; p += depth_block) {
          const Index count = std::min(depth_block, k_ - p);
          const Index columns = std::min(width_, n_ - column);
          const T* part = b + b_starts_.data()[matrix] + p * b_steps_[-2] + column * b_steps_[-1];
          kernel_.product({.a = a + a_starts_.data()[matrix] + row * a_steps_[-2] + p * a_steps_[-1],
                           .rows = rows_.data(),
                           .depth = depth_.data(),
                           .m = std::min(height_, m_ - row),
                           .n = columns,
                           .k = count,
                           .b = as_panel(part, count, columns, panel.data()),
                           .c = c + (matrix * m_ + row) * n_ + column,
                           .c_rows = c_rows_.data(),
                           .accumulate = p > 0,
                           .epilogue = p + count == k_ ? epilogue.from(column) : kernels::RawEpilogue<T>{}});
        }
      }
    });
  }

  void by_dot_products(const T* a, const T* b, T* c, const kernels::RawEpilogue<T>& epilogue) const {
    const Index step = kernel_.lanes;
    parallel_for(ceil_div(n_, step), m_ * k_ * step, [&](Index begin, Index end) {
      const Index first = begin * step;
      for (Index i = 0; i < m_; ++i) {
        kernel_.dots(a + i * a_steps_[0], {b + first * b_steps_[1], b_steps_[1]}, std::min(end * step, n_) - first, k_,
                     c + i * n_ + first, epilogue.from(first));
      }
    });
  }

  // A part of b as it lies, or packed into `panel`.
  kernels::Panels<T> as_panel(const T* b, Index rows, Index columns, T* panel) const {
    if (height_ <= few_rows && columns == width_ && b_steps_[-1] == 1 && b_steps_[-2] <= close_pitch)
      return row_major(b, b_steps_[-2], width_);
    if (columns < width_) std::fill_n(panel, rows * width_, T(0));  // Stale denormals would be slow.
    if (b_steps_[-1] == 1) {
      kernel_.copy_rows({b, b_steps_[-2]}, rows, columns, {panel, width_});
    } else {
      kernel_.transpose({b, b_steps_[-1]}, columns, rows, {panel, width_});
    }
    return row_major(panel, width_, width_);
  }

  const kernels::Table<T>& kernel_ = kernels::table<T>();
  Index m_, k_, n_, width_ = kernel_.panel_width(n_), panels_ = ceil_div(n_, width_), height_ = 0;
  Shape a_steps_, b_steps_;
  std::vector<Index> a_starts_, b_starts_, rows_, c_rows_, depth_;
};

// A long sum loses its small terms, so it is taken as the sum of its halves.
Array by_halves(const Array& a, const Array& b, const Epilogue& epilogue) {
  const Index k = a.size(-1);
  Array c = core::matmul(a.slice(-1, 0, k / 2), b.slice(-2, 0, k / 2));
  binary_in_place(Binary::add, c, core::matmul(a.slice(-1, k / 2, k), b.slice(-2, k / 2, k)));
  if (epilogue.scale.defined()) binary_in_place(Binary::mul, c, epilogue.scale);
  if (epilogue.shift.defined()) binary_in_place(Binary::add, c, epilogue.shift);
  return epilogue.relu ? unary(Unary::relu, c) : c;
}

}  // namespace

void matmul(const Array& a, const Array& b, const Epilogue& epilogue, const Array& c) {
  if (a.shape()[-1] > longest_sum) return c.copy_from(by_halves(a, b, epilogue));
  dispatch_floating(a.dtype(), [&]<class T>() {
    const Array packable = b.strides()[-1] == 1 || b.strides()[-2] == 1 ? b : b.contiguous();
    const auto plan = cached_plan<MatmulPlan<T>>([&] { return std::make_shared<MatmulPlan<T>>(a, packable); },
                                                 a.shape(), a.strides(), c.shape()[-1], packable.strides());
    plan->run(a.data<T>(), packable.data<T>(), c.writable<T>(), raw_epilogue<T>(epilogue));
  });
}

}  // namespace tarn::core::fast
