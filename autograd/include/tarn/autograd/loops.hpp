// For an op that is written as a plain loop.
#pragma once

#include <tarn/autograd/tape.hpp>
#include <tarn/core/parallel.hpp>

namespace tarn {
namespace detail {

/// The last `Rank` axes of an accessor.
template <class T, int Rank>
struct LastAxes {
  decltype(auto) operator[](Index i) const {
    if (i < 0 || i >= *sizes) fail("accessor: position ", Index{i}, " is outside an axis of size ", *sizes);
    if constexpr (Rank == 1) {
      return data[i * *strides];
    } else {
      return LastAxes<T, Rank - 1>{data + i * *strides, sizes + 1, strides + 1};
    }
  }

  T* data;
  const Index *sizes, *strides;
};

}  // namespace detail

/// What `Tensor::accessor` gives. It follows the strides, and keeps the data alive.
template <class T, int Rank>
class Accessor {
 public:
  explicit Accessor(Array array) : array_(std::move(array)) {
    constexpr DType wanted = dtype_of<std::remove_const_t<T>>;
    check(array_.rank() == Rank && array_.dtype() == wanted, "accessor: asked for ", Rank, " axes of ", wanted,
          ", but the tensor has shape ", array_.shape(), " and is ", array_.dtype());
    if constexpr (std::is_const_v<T>) {
      data_ = static_cast<T*>(array_.bytes());
      loan_ = core::lend_to_reader(array_.storage());
    } else {
      data_ = static_cast<T*>(array_.writable_bytes());
      loan_ = core::lend(array_.storage());
    }
  }

  /// One position along the first axis: an element, or the other axes. Throws if there is no such position.
  decltype(auto) operator[](Index i) const {
    return detail::LastAxes<T, Rank>{data_, array_.shape().begin(), array_.strides().begin()}[i];
  }
  /// The size of one axis.
  Index size(Index axis) const { return array_.size(axis); }

 private:
  Array array_;
  T* data_;
  std::shared_ptr<core::Storage> loan_;  // So that no change of the data is put off, and none goes unnoticed.
};

/// Calls `body(i)` for each i in [0, count), on several threads. No two calls may write to one place. An item should be
/// worth a microsecond or more, as a plane is. The first exception reaches the caller.
template <std::invocable<Index> Body>
void parallel_for(Index count, const Body& body) {
  check(count >= 0, "parallel_for: the count must not be negative, got ", count);
  constexpr Index worth_a_thread = 1 << 16;
  core::parallel_for(count, worth_a_thread, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

/// Calls `body`, a lambda such as `[&]<class T>() { ... }`, with float or double for T. Throws for other dtypes.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  core::check_floating("with_float_type", dtype);
  return core::dispatch_floating(dtype, std::forward<Body>(body));
}

}  // namespace tarn
