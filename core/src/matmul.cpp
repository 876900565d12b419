#include <tarn/core/elementwise.hpp>
#include <tarn/core/matmul.hpp>
#include <tarn/core/parallel.hpp>

#include "product.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// So much of b is packed at a time that it stays in the first-level cache while the rows of a go by.
constexpr Index depth_block = 256;
constexpr Index row_block = 192;
constexpr Index longest_sum = 32768;

template <class T>
class Multiplier {
 public:
  Multiplier(const Array& a, const Array& b, const Array& c, const Epilogue& epilogue)
      : a_(a), b_(b), out_(c.mutable_data<T>()), finish_(finish_of<T>(epilogue)) {}

  void run() const {
    if (m_ <= 2 && a_.strides()[-1] == 1 && b_.strides()[-2] == 1 && a_.rank() == 2) return by_dot_products();
    const Index batch = a_.shape().sub(0, a_.rank() - 2).numel();
    const Buffer<Index> a_starts = starts(a_);
    const Buffer<Index> b_starts = starts(b_);
    const Index panels = ceil_div(n_, width_);
    // With few panels, threads must share the rows.
    const Index height = ceil_div(m_, std::max(ceil_div(m_, row_block), std::min(m_ / 24, 4 / (batch * panels))));
    const Index blocks = ceil_div(m_, height);
    const Buffer<Index> rows = offset_table({height}, {a_.strides()[-2]});
    const Buffer<Index> c_rows = offset_table({height}, {n_});
    const Buffer<Index> depth = offset_table({std::min(k_, depth_block)}, {a_.strides()[-1]});

    parallel_for(batch * blocks * panels, height * width_ * k_ / products_per_element, [&](Index begin, Index end) {
      const Buffer<T> panel(depth_block * width_);
      for (Index task = begin; task < end; ++task) {
        const Index matrix = task / panels / blocks;
        const Index row = task / panels % blocks * height;
        const Index column = task % panels * width_;
        for (Index p = 0; p < k_; p += depth_block) {
          const Index count = std::min(depth_block, k_ - p);
          const Index columns = std::min(width_, n_ - column);
          pack(b_.data<T>() + b_starts[matrix] + p * b_.strides()[-2] + column * b_.strides()[-1], count, columns,
               panel.data());
          kernel_.product({.a = a_.data<T>() + a_starts[matrix] + row * a_.strides()[-2] + p * a_.strides()[-1],
                           .rows = rows.data(),
                           .depth = depth.data(),
                           .m = std::min(height, m_ - row),
                           .n = columns,
                           .k = count,
                           .b = panel.data(),
                           .b_pitch = width_,
                           .b_panel = 0,
                           .width = width_,
                           .c = out_ + (matrix * m_ + row) * n_ + column,
                           .c_rows = c_rows.data(),
                           .accumulate = p > 0,
                           .finish = p + count == k_ ? finish_.from(column) : kernels::Finish<T>{}});
        }
      }
    });
  }

 private:
  static Buffer<Index> starts(const Array& x) {
    return offset_table(x.shape().sub(0, x.rank() - 2), x.strides().sub(0, x.rank() - 2));
  }

  // For a linear layer on one sample, packing the weights would cost more than using them.
  void by_dot_products() const {
    const Index step = kernel_.lanes;
    parallel_for(ceil_div(n_, step), m_ * k_ * step, [&](Index begin, Index end) {
      const Index first = begin * step;
      for (Index i = 0; i < m_; ++i) {
        kernel_.dots(a_.data<T>() + i * a_.strides()[0], {b_.data<T>() + first * b_.strides()[1], b_.strides()[1]},
                     std::min(end * step, n_) - first, k_, out_ + i * n_ + first, finish_.from(first));
      }
    });
  }

  void pack(const T* b, Index rows, Index columns, T* panel) const {
    if (columns < width_) std::fill_n(panel, rows * width_, T(0));  // Stale denormals would be slow.
    if (b_.strides()[-1] == 1) {
      kernel_.copy_rows({b, b_.strides()[-2]}, rows, columns, {panel, width_});
    } else {
      kernel_.transpose({b, b_.strides()[-1]}, columns, rows, {panel, width_});
    }
  }

  const kernels::Table<T>& kernel_ = kernels::table<T>();
  const Array &a_, &b_;
  T* out_;
  kernels::Finish<T> finish_;
  Index m_ = a_.shape()[-2], k_ = a_.shape()[-1], n_ = b_.shape()[-1];
  Index width_ = kernel_.panel_width(n_);
};

// A long sum loses its small terms, so it is taken as the sum of its halves.
Array by_halves(const Array& a, const Array& b, const Epilogue& epilogue) {
  const Index k = a.size(-1);
  Array c = matmul(a.slice(-1, 0, k / 2), b.slice(-2, 0, k / 2));
  binary_in_place(Binary::add, c, matmul(a.slice(-1, k / 2, k), b.slice(-2, k / 2, k)));
  if (epilogue.scale.defined()) binary_in_place(Binary::mul, c, epilogue.scale);
  if (epilogue.shift.defined()) binary_in_place(Binary::add, c, epilogue.shift);
  return epilogue.relu ? unary(Unary::relu, c) : c;
}

}  // namespace

Array matmul(const Array& a, const Array& b, const Epilogue& epilogue) {
  if (a.shape()[-1] > longest_sum) return by_halves(a, b, epilogue);
  Shape shape = a.shape();
  shape[-1] = b.shape()[-1];
  Array c = Array::empty(shape, a.dtype());
  if (c.numel() == 0) return c;
  dispatch_floating(a.dtype(), [&]<class T>() {
    if (!kernels::table<T>().vectorised() || a.numel() == 0)
      return reference::matmul<T>(a, b, c, finish_of<T>(epilogue));
    const Array packable = b.strides()[-1] == 1 || b.strides()[-2] == 1 ? b : b.contiguous();
    Multiplier<T>(a, packable, c, epilogue).run();
  });
  return c;
}

}  // namespace tarn::core
