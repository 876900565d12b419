#include <tarn/core/stored.hpp>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tarn::core {
namespace {

static_assert(std::endian::native == std::endian::little, "tarn's file formats assume a little-endian machine");

float from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float size = exponent == 0   ? std::ldexp(fraction, -24)
                     : exponent < 31 ? std::ldexp(1024 + fraction, exponent - 25)
                     : fraction == 0 ? INFINITY
                                     : NAN;
  return bits >> 15 != 0 ? -size : size;
}

template <class Stored, class Widen>
Array convert(std::string_view bytes, const Shape& shape, bool big_endian, Widen widen) {
  using T = decltype(widen(Stored{}));
  Array result = Array::empty(shape, dtype_of<T>);
  T* out = result.writable<T>();
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    std::array<char, sizeof(Stored)> raw{};
    std::memcpy(raw.data(), bytes.data() + at, raw.size());
    if (big_endian) std::reverse(raw.begin(), raw.end());
    *out++ = widen(std::bit_cast<Stored>(raw));
  }
  return result;
}

}  // namespace

Index stored_size(std::string_view source, const Shape& shape, StoredType type) {
  return Shape{shape.numel(source), type.size}.numel(source);
}

void check_byte_count(std::string_view source, std::string_view bytes, const Shape& shape, StoredType type) {
  const Index wanted = stored_size(source, shape, type);
  check(std::ssize(bytes) == wanted, source, ": shape ", shape, " needs ", wanted, " bytes of data, but there are ",
        bytes.size(), std::ssize(bytes) < wanted ? "; the file is cut off" : "");
}

Array decode(std::string_view source, std::string_view bytes, const Shape& shape, StoredType type) {
  check_byte_count(source, bytes, shape, type);
  const auto read = [&]<class Stored>(Stored, auto widen) {
    return convert<Stored>(bytes, shape, type.big_endian, widen);
  };
  const auto as_is = [](auto value) { return value; };
  const auto integer = [&](auto value) {
    check(std::in_range<Index>(value), source, ": the value ", value, " does not fit int64");
    return static_cast<Index>(value);
  };
  switch (type.kind) {
    case StoredType::boolean: return read(std::uint8_t{}, [](std::uint8_t value) { return value != 0; });
    case StoredType::brain_float:
      return read(std::uint16_t{}, [](std::uint32_t high) { return std::bit_cast<float>(high << 16U); });
    case StoredType::floating:
      return type.size == 2   ? read(std::uint16_t{}, from_half)
             : type.size == 4 ? read(float{}, as_is)
                              : read(double{}, as_is);
    case StoredType::signed_integer:
      if (type.size <= 2) return type.size == 1 ? read(std::int8_t{}, integer) : read(std::int16_t{}, integer);
      return type.size == 4 ? read(std::int32_t{}, integer) : read(std::int64_t{}, integer);
    default:
      if (type.size <= 2) return type.size == 1 ? read(std::uint8_t{}, as_is) : read(std::uint16_t{}, integer);
      return type.size == 4 ? read(std::uint32_t{}, integer) : read(std::uint64_t{}, integer);
  }
}

std::string_view bytes_of(const Array& array) {
  return {static_cast<const char*>(array.bytes()), static_cast<std::size_t>(array.numel() * size_of(array.dtype()))};
}

}  // namespace tarn::core
