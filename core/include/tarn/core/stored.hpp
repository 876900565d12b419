// Numbers as files store them, which is in more types than tarn has.
#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/file.hpp>

namespace tarn::core {

/// Deflate packs at most so many bytes into one, which bounds what a small file can claim.
inline constexpr int best_deflate_ratio = 1032;

struct StoredType {
  enum Kind { boolean, signed_integer, unsigned_integer, floating, brain_float };
  Kind kind;
  Index size;  ///< In bytes.
  bool big_endian = false;
};

/// The bytes that an array takes in a file. Throws, naming `source`, if a size is negative or they overflow.
Index stored_size(std::string_view source, const Shape& shape, StoredType type);

/// Reads a row-major array from bytes with any alignment. Integer types that tarn lacks widen to int64, and 16-bit
/// floats to float32. Throws, naming `source`, if there are too few or too many bytes or a value does not fit.
Array decode(std::string_view source, std::string_view bytes, const Shape& shape, StoredType type);

/// An array that stays as its file has it, and is decoded when it is asked for.
struct StoredArray {
  /// Throws unless the bytes from `offset` on are exactly those that the shape needs.
  void check_size() const;
  /// All of it. Throws if it is text.
  Array read() const;
  /// Slices [first, first + count) along the first axis.
  Array rows(Index first, Index count) const;

  std::string source;
  SharedBytes bytes;
  std::size_t offset;
  Shape shape;
  StoredType type;
  bool fortran_order = false;
  /// If not 0, each element is a string of so many numbers of `type`, padded with zeros. `rows` gives them a last axis.
  Index characters = 0;
};

/// The bytes of a contiguous array, which are little-endian.
std::string_view bytes_of(const Array& array);

}  // namespace tarn::core
