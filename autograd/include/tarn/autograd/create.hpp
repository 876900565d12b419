// Making tensors. None has a history, and random ones draw from the stream that `manual_seed` sets.
#pragma once

#include <tarn/autograd/tensor.hpp>
#include <tarn/core/random.hpp>

namespace tarn::detail {
Tensor full_of_integer(const Shape& shape, Index value, std::optional<DType> dtype);
/// `filled` has got `value` by way of a double.
Tensor made_exact(const Tensor& filled, Index value);
}  // namespace tarn::detail

namespace tarn {

/// All elements are `value`.
Tensor full(const Shape& shape, double value, DType dtype = float32);
/// The same for an integer, which is not rounded on the way to int64. By default it is float32 too, and then throws if
/// that cannot hold it.
template <std::integral Whole, std::convertible_to<std::optional<DType>> Type = std::nullopt_t>
Tensor full(const Shape& shape, Whole value, Type dtype = std::nullopt) {
  check(!std::is_unsigned_v<Whole> || static_cast<Index>(value) >= 0, "full: ", value, " does not fit int64");
  return detail::full_of_integer(shape, static_cast<Index>(value), dtype);
}
/// All elements are 0.
inline Tensor zeros(const Shape& shape, DType dtype = float32) { return full(shape, 0, dtype); }
/// All elements are 1.
inline Tensor ones(const Shape& shape, DType dtype = float32) { return full(shape, 1, dtype); }
/// 0, 1, ..., count - 1.
Tensor arange(Index count, DType dtype = int64);
/// Evenly spaced from `start` to `end`, both included.
Tensor linspace(double start, double end, Index steps, DType dtype = float32);
/// Ones on the diagonal and zeros elsewhere, in a square or in so many columns.
Tensor eye(Index rows, Index columns, DType dtype = float32);
inline Tensor eye(Index rows, DType dtype = float32) { return eye(rows, rows, dtype); }
/// For int64 labels (...), int64 rows (..., num_classes) with a 1 at the label. -1 takes the greatest label to be the
/// last.
Tensor one_hot(const Tensor& labels, Index num_classes = -1);
/// Uniform in [0, 1).
Tensor rand(const Shape& shape, DType dtype = float32);
/// Normal with mean 0 and variance 1.
Tensor randn(const Shape& shape, DType dtype = float32);
/// Uniform among the integers in [low, high), as int64.
Tensor randint(Index low, Index high, const Shape& shape);
/// 0, 1, ..., count - 1 in random order, as int64.
Tensor randperm(Index count);

/// `full`, with the shape and layout of `other`, and by default its dtype.
Tensor full_like(const Tensor& other, double value, std::optional<DType> dtype = {});
/// The same for an integer, which is not rounded on the way to int64.
template <std::integral Whole, std::convertible_to<std::optional<DType>> Type = std::nullopt_t>
Tensor full_like(const Tensor& other, Whole value, Type dtype = std::nullopt) {
  return detail::made_exact(full_like(other, static_cast<double>(value), dtype), static_cast<Index>(value));
}
/// The same for `zeros`.
inline Tensor zeros_like(const Tensor& other, std::optional<DType> dtype = {}) { return full_like(other, 0, dtype); }
/// The same for `ones`.
inline Tensor ones_like(const Tensor& other, std::optional<DType> dtype = {}) { return full_like(other, 1, dtype); }
/// The same for `rand`.
Tensor rand_like(const Tensor& other, std::optional<DType> dtype = {});
/// The same for `randn`.
Tensor randn_like(const Tensor& other, std::optional<DType> dtype = {});

/// Categorical sampling: `count` int64 classes for each row of weights (..., classes), which need not sum to 1.
Tensor multinomial(const Tensor& weights, Index count, bool replacement = false);

namespace detail {

/// An uninitialised array for so many values. Throws unless they fill the shape.
Array array_for(Index count, const Shape& shape, DType dtype);

Tensor integer_range(Index start, Index end, Index step);
Tensor real_range(double start, double end, double step, DType dtype);

}  // namespace detail

/// A view of memory that the caller owns, and keeps for as long as the tensor and its views are used. Each side sees
/// what the other writes. Strides count elements, and by default there are no gaps.
template <Element T>
Tensor from_blob(T* data, const Shape& shape, const Shape& strides = {}) {
  const Shape steps = strides.empty() ? Array::outline(shape, dtype_of<T>).strides() : strides;
  return Tensor(Array::borrowed(data, shape, steps, dtype_of<T>));
}

/// A copy of `values` in row-major order. The dtype is T's; integer types that tarn lacks become int64.
template <class T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape) {
  const Array array = detail::array_for(std::ssize(values), shape, dtype_of<T>);
  std::copy(values.begin(), values.end(), static_cast<StoredAs<T>*>(array.writable_bytes()));
  return Tensor(array);
}

namespace detail {

template <class T, class Item>
void flatten(const Item& item, int depth, Shape& shape, std::vector<T>& values) {
  if constexpr (std::is_same_v<Item, T>) {
    values.push_back(item);
  } else {
    if (shape.size() == depth) shape.push_back(std::ssize(item));
    check(shape[depth] == std::ssize(item), "tensor: lists at depth ", depth, " must have one length, got ",
          shape[depth], " and ", item.size());
    for (const auto& inner : item) flatten(inner, depth + 1, shape, values);
  }
}

template <class T, class Nested>
Tensor from_nested(const Nested& nested) {
  Shape shape;
  std::vector<T> values;
  flatten(nested, 0, shape, values);
  return from_vector(values, shape);
}

template <class T>
concept Number = std::is_arithmetic_v<T>;

}  // namespace detail

/// From `start` in steps up to `end`, which is left out. By default it is int64 if all three are integers, else
/// float32.
template <detail::Number Start, detail::Number End, detail::Number Step = int>
Tensor arange(Start start, End end, Step step = 1, std::optional<DType> dtype = {}) {
  if constexpr (std::is_integral_v<decltype(start + end + step)>) {
    return detail::integer_range(static_cast<Index>(start), static_cast<Index>(end), static_cast<Index>(step))
        .to(dtype.value_or(int64));
  } else {
    return detail::real_range(static_cast<double>(start), static_cast<double>(end), static_cast<double>(step),
                              dtype.value_or(float32));
  }
}

/// 0, 1, ... up to a floating `end`.
template <std::floating_point End>
Tensor arange(End end, DType dtype = float32) {
  return detail::real_range(0, static_cast<double>(end), 1, dtype);
}

/// A tensor from a number or nested lists of up to four levels, as in `tensor({{1.0F, 2.0F}, {3.0F, 4.0F}})`.
/// The dtype is that of the numbers.
template <detail::Number T>
Tensor tensor(T value) {
  return detail::from_nested<T>(value);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<T> values) {
  return detail::from_nested<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> values) {
  return detail::from_nested<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> values) {
  return detail::from_nested<T>(values);
}
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<std::initializer_list<T>>>> values) {
  return detail::from_nested<T>(values);
}

}  // namespace tarn
