// Array's members that move elements: between layouts, and between dtypes. The loops here are the plain twins of
// fast/'s copies and transposes.
#include <tarn/core/array.hpp>

#include <limits>

#include "array/walk.hpp"
#include "fast/fast.hpp"

namespace tarn {
namespace {

using core::Offsets;
using core::Tile;
using core::Walk;

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    // C++ leaves casts out of range undefined. These are the results of PyTorch on x86.
    const bool fits = value >= From(-0x1p63) && value < From(0x1p63);
    return static_cast<To>(fits ? static_cast<Index>(value) : std::numeric_limits<Index>::min());
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
void copy_rows(const Walk& walk, To* target, const From* source) {
  walk.run([&](const Tile& tile) {
    walk.for_rows(tile, [=, length = tile.columns, step = walk.steps()](const Offsets& at) {
      To* out = target + at[0];
      const From* in = source + at[1];
      if (step[0] == 1 && step[1] == 0) {
        std::fill_n(out, length, convert<To>(*in));
      } else if (step[0] == 1 && step[1] == 1) {
        if constexpr (std::is_same_v<To, From>) {
          std::copy_n(in, length, out);
        } else {
          // Loops over bools are not vectorised, but those over their bytes are.
          const auto* values = reinterpret_cast<const core::Bytes<From>*>(in);
          for (Index i = 0; i < length; ++i) out[i] = convert<To>(values[i]);
        }
      } else {
        for (Index i = 0; i < length; ++i) out[i * step[0]] = convert<To>(in[i * step[1]]);
      }
    });
  });
}

}  // namespace

void Array::copy_from(const Array& source) const {
  check(core::broadcast("copy", shape_, source.shape_) == shape_, "copy: shape ", source.shape_, " does not fit into ",
        shape_);
  if (numel_ == 0) return;
  for (int axis = 0; axis < rank(); ++axis) {
    check(strides_[axis] > 0 || shape_[axis] == 1, "copy: the target of shape ", shape_,
          " repeats its elements along axis ", axis, "; clone() it first");
  }
  const Array from = source.storage_ == storage_ ? source.clone() : source;
  const Walk walk({this, &from});
  const bool suits_kernels = core::has_simd() && !is_borrowed() && !from.is_borrowed();
  if (suits_kernels && dtype_ == from.dtype_ && is_floating(dtype_) && core::fast::copy(walk, *this, from)) return;
  core::dispatch(dtype_, [&]<class To>() {
    core::dispatch(from.dtype_, [&]<class From>() { copy_rows(walk, writable<To>(), from.data<From>()); });
  });
}

Array Array::full(const Shape& shape, double value, DType dtype, Layout layout) {
  return full_in_order(shape, value, dtype, core::order_of(layout, shape.size()));
}

Array Array::full_in_order(const Shape& shape, double value, DType dtype, const Shape& order) {
  Array result = empty_in_order(shape, dtype, order);
  if (core::has_simd() && is_floating(dtype)) {
    core::fast::fill(result, value);
    return result;
  }
  core::dispatch(dtype, [&]<class T>() {
    T* out = result.writable<T>();
    const T element = convert<T>(value);
    core::parallel_for(result.numel_, 1, [=](Index begin, Index end) { std::fill(out + begin, out + end, element); });
  });
  return result;
}

Array Array::in_steps(Index count, double first, double step, DType dtype) {
  const Array values = Array::empty({count}, is_floating(dtype) ? dtype : float64);
  core::dispatch_floating(values.dtype(), [&]<class T>() {
    constexpr int block = 1024;  // The compiler can vectorise a loop that counts in an int.
    core::parallel_for(core::ceil_div(count, block), 2 * block,
                       [=, out = values.writable<T>()](Index begin, Index end) {
                         for (Index start = begin * block; start < end * block; start += block) {
                           const auto length = static_cast<int>(std::min<Index>(count - start, block));
                           for (int i = 0; i < length; ++i)
                             out[start + i] = static_cast<T>(first + (static_cast<double>(start) + i) * step);
                         }
                       });
  });
  return values.to(dtype);
}

Array Array::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  Array result = empty_like(*this, dtype);
  result.copy_from(*this);
  return result;
}

Array Array::clone() const {
  Array result = empty_like(*this, dtype_);
  result.copy_from(*this);
  return result;
}

}  // namespace tarn
