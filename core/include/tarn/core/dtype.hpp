#pragma once

#include <tarn/core/error.hpp>
#include <tarn/core/shape.hpp>

#include <concepts>
#include <type_traits>

namespace tarn {

/// Element types, in the order in which arithmetic promotes them.
enum class DType { boolean, uint8, int64, float32, float64 };

/// true or false, in a byte each.
inline constexpr DType boolean = DType::boolean;
/// 0 to 255, as in images.
inline constexpr DType uint8 = DType::uint8;
/// The type of labels and indices.
inline constexpr DType int64 = DType::int64;
/// The default, and the one that is tuned.
inline constexpr DType float32 = DType::float32;
/// For tight gradient checks.
inline constexpr DType float64 = DType::float64;

/// The dtype that holds values of the C++ type T. Other integer types widen to int64.
template <class T>
inline constexpr DType dtype_of = std::is_same_v<T, bool>           ? boolean
                                  : std::is_same_v<T, std::uint8_t> ? uint8
                                  : std::is_integral_v<T>           ? int64
                                  : std::is_same_v<T, float>        ? float32
                                                                    : float64;

/// The five C++ types that tensors store.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, std::uint8_t> || std::same_as<T, std::int64_t> ||
    std::same_as<T, float> || std::same_as<T, double>;

/// The type in which a tensor keeps numbers of type T.
template <class T>
using StoredAs = std::conditional_t<Element<T>, T, std::conditional_t<std::is_integral_v<T>, Index, double>>;

/// Whether tensors of it can have gradients.
constexpr bool is_floating(DType dtype) { return dtype >= float32; }

/// Bytes in one element.
constexpr Index size_of(DType dtype) { return dtype <= uint8 ? 1 : dtype == float32 ? 4 : 8; }

/// Prints PyTorch's name for it.
inline std::ostream& operator<<(std::ostream& out, DType dtype) {
  constexpr std::array names{"bool", "uint8", "int64", "float32", "float64"};
  return out << names.at(static_cast<std::size_t>(dtype));
}

namespace core {

/// T, but a byte for bool.
template <class T>
using Bytes = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// Calls `body.operator()<T>()` with the C++ type of `dtype`.
template <class Body>
decltype(auto) dispatch(DType dtype, Body&& body) {
  switch (dtype) {
    case boolean: return body.template operator()<bool>();
    case uint8: return body.template operator()<std::uint8_t>();
    case int64: return body.template operator()<std::int64_t>();
    case float32: return body.template operator()<float>();
    default: return body.template operator()<double>();
  }
}

/// Throws, naming `op`, unless `dtype` is float32 or float64.
inline void check_floating(std::string_view op, DType dtype) {
  check(is_floating(dtype), op, ": needs float32 or float64, got ", dtype, "; convert with .to(tarn::float32)");
}

/// Like `dispatch`, for a dtype that is known to be floating.
template <class Body>
decltype(auto) dispatch_floating(DType dtype, Body&& body) {
  if (dtype == float32) return body.template operator()<float>();
  return body.template operator()<double>();
}

}  // namespace core
}  // namespace tarn
