// Array's members that move elements: between layouts, and between dtypes.
#include <tarn/core/array.hpp>

#include <limits>

#include "array/walk.hpp"
#include "kernels/table.hpp"

namespace tarn {
namespace {

using core::Offsets;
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
  const Offsets steps = walk.steps();
  walk.run([&](const Offsets& at, Index length) {
    To* out = target + at[0];
    const From* in = source + at[1];
    const Index out_step = steps[0];
    const Index in_step = steps[1];
    if (out_step == 1 && in_step == 0) {
      std::fill_n(out, length, convert<To>(*in));
    } else if (out_step == 1 && in_step == 1) {
      if constexpr (std::is_same_v<To, From>) {
        std::copy_n(in, length, out);
      } else {
        std::transform(in, in + length, out, convert<To, From>);
      }
    } else {
      for (Index i = 0; i < length; ++i) out[i * out_step] = convert<To>(in[i * in_step]);
    }
  });
}

// Copies with the transposing kernel if the source runs along another axis than the target does.
template <class T>
bool copy_transposed(const Walk& walk, const Array& target, const Array& source) {
  const kernels::Table<T>& kernel = kernels::table<T>();
  const Shape& from = walk.strides(1);
  const auto across = static_cast<int>(std::find(from.begin(), from.end() - 1, 1) - from.begin());
  if (!kernel.vectorised() || walk.steps()[0] != 1 || from[-1] <= 1 || across == from.size() - 1) return false;

  // The source's rows are walked as if they were elements, and transposed in runs.
  const Shape shape = walk.shape().without(across);
  const Array target_rows = target.strided(shape, walk.strides(0).without(across));
  const Array source_rows = source.strided(shape, from.without(across));
  const Walk rows({&target_rows, &source_rows});
  const Index columns = walk.shape()[across];
  T* out = target.mutable_data<T>();
  const T* in = source.data<T>();
  rows.run(
      [&](const Offsets& at, Index count) {
        kernel.transpose({in + at[1], from[-1]}, count, columns, {out + at[0], walk.strides(0)[across]});
      },
      columns);
  return true;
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
  const Array from = (source.storage_ == storage_ ? source.clone() : source).expand(shape_);
  const Walk walk({this, &from});
  if (dtype_ == from.dtype_ && is_floating(dtype_) &&
      core::dispatch_floating(dtype_, [&]<class T>() { return copy_transposed<T>(walk, *this, from); })) {
    return;
  }
  core::dispatch(dtype_, [&]<class To>() {
    core::dispatch(from.dtype_, [&]<class From>() { copy_rows(walk, mutable_data<To>(), from.data<From>()); });
  });
}

Array Array::full(const Shape& shape, double value, DType dtype, Layout layout) {
  Array result = empty(shape, dtype, layout);
  core::dispatch(dtype, [&]<class T>() {
    T* out = result.mutable_data<T>();
    core::parallel_for(result.numel_, 1,
                       [&](Index begin, Index end) { std::fill(out + begin, out + end, convert<T>(value)); });
  });
  return result;
}

Array Array::in_layout(Layout layout) const {
  if (has_layout(layout)) return *this;
  Array result = empty(shape_, dtype_, layout);
  result.copy_from(*this);
  return result;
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
