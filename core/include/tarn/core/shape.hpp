#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string_view>
#include <vector>

namespace tarn {

/// The type of sizes, strides and positions.
using Index = std::int64_t;

/// The most axes that a tensor can have.
inline constexpr int max_rank = 8;

/// A list of up to `max_rank` integers: sizes, strides or axes. It never allocates.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Index> values);
  Shape(const std::vector<Index>& values);
  template <class T>
  Shape(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  /// `count` copies of `value`.
  static Shape filled(int count, Index value);

  /// The number of entries.
  int size() const { return size_; }
  /// Whether there are none, as in the shape of a single number.
  bool empty() const { return size_ == 0; }
  /// Entry `i`; a negative `i` counts from the end. Throws if there is none.
  Index operator[](Index i) const { return begin()[position(i)]; }
  Index& operator[](Index i) { return begin()[position(i)]; }
  /// For loops and algorithms.
  const Index* begin() const { return values_.data(); }
  const Index* end() const { return begin() + size_; }
  Index* begin() { return values_.data(); }
  Index* end() { return begin() + size_; }

  /// Appends a value. Throws beyond `max_rank`.
  void push_back(Index value) {
    if (size_ == max_rank) refuse_more();
    begin()[size_++] = value;
  }
  /// Entries `first` up to but not including `last`.
  Shape sub(int first, int last) const;
  /// A copy with `value` inserted before entry `i`.
  Shape with(int i, Index value) const;
  /// A copy without entry `i`, which may count from the end.
  Shape without(int i) const;
  /// The product of the entries. Throws, naming `op`, if one is negative or the product overflows.
  Index numel(std::string_view op = "shape") const;

  /// Entry by entry.
  friend bool operator==(const Shape& a, const Shape& b) {
    // With a predicate it stays a loop, which for so few numbers is quicker than a call of memcmp.
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Index x, Index y) { return x == y; });
  }

 private:
  Index position(Index i) const {
    const Index from_start = i < 0 ? i + size_ : i;
    if (from_start < 0 || from_start >= size_) refuse_entry(i);
    return from_start;
  }
  [[noreturn]] void refuse_entry(Index i) const;
  [[noreturn]] void refuse_more() const;

  std::array<Index, max_rank> values_{};
  int size_ = 0;
};

/// Prints as `(2, 3)`.
std::ostream& operator<<(std::ostream& out, const Shape& shape);

namespace core {

/// Turns a negative axis into its position. Throws if `shape` has no such axis.
int wrap_axis(std::string_view op, Index axis, const Shape& shape);

/// The shape that `a` and `b` broadcast to, by NumPy's rules. Throws if there is none.
Shape broadcast(std::string_view op, const Shape& a, const Shape& b);

/// a / b rounded up, for b > 0.
constexpr Index ceil_div(Index a, Index b) { return a / b + (a % b > 0 ? 1 : 0); }
/// a / b rounded toward minus infinity, for b > 0.
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace core
}  // namespace tarn
