// Numbers as files store them, which is in more types than tarn has.
#pragma once

#include <tarn/core/array.hpp>

namespace tarn::core {

/// A type of number in a file.
struct StoredType {
  enum Kind { boolean, signed_integer, unsigned_integer, floating, brain_float };
  Kind kind;
  Index size;  ///< In bytes.
  bool big_endian = false;
};

/// The bytes that an array takes in a file. Throws, naming `source`, if a size is negative or they overflow.
Index stored_size(std::string_view source, const Shape& shape, StoredType type);

/// Throws, naming `source`, unless there are exactly that many.
void check_byte_count(std::string_view source, std::string_view bytes, const Shape& shape, StoredType type);

/// Reads a row-major array from bytes with any alignment. Integer types that tarn lacks widen to int64, and 16-bit
/// floats to float32. Throws, naming `source`, if there are too few or too many bytes or a value does not fit.
Array decode(std::string_view source, std::string_view bytes, const Shape& shape, StoredType type);

/// The bytes of a contiguous array, which are little-endian.
std::string_view bytes_of(const Array& array);

}  // namespace tarn::core
