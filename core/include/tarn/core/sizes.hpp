// Arguments that have a value for each spatial axis.
#pragma once

#include <tarn/core/shape.hpp>

#include <concepts>
#include <limits>

namespace tarn {

/// In an adaptive output size: leave this axis as it is.
inline constexpr Index keep = std::numeric_limits<Index>::min();

/// One number for all axes, as in `3`, or one for each, as in `{3, 2}`. `{}` is unset.
struct Size {
  Size() = default;
  template <std::integral... T>
  Size(T... each) : values{static_cast<Index>(each)...} {}
  Size(const Shape& each) : values(each) {}

  /// False for `{}`.
  bool is_set() const { return !values.empty(); }

  Shape values;
};

/// It follows a Size that comes first among options, so that a bare `{2, 1}` is not taken for two options, and does not
/// compile. Name them, as in `{.stride = {2, 1}}` or `{.stride = 2, .padding = 1}`.
struct NameTheOptions {
  constexpr NameTheOptions() {}  // NOLINT(modernize-use-equals-default): an aggregate would let the braces be left out.
};

/// Like Size, for fractions.
struct Ratio {
  Ratio() = default;
  Ratio(double all) : values{all} {}
  Ratio(std::initializer_list<double> each) : values(each) {}

  std::vector<double> values;
};

/// Padding that makes the output ceil(input / stride) long.
enum class Same { odd_cell_after, odd_cell_before };
/// If the padding is odd, its extra cell goes after the input, as in PyTorch.
inline constexpr Same same = Same::odd_cell_after;
/// If the padding is odd, its extra cell goes before the input.
inline constexpr Same same_lower = Same::odd_cell_before;

/// Cells around the input: a Size for both sides, `sides(before, after)`, `same` or `same_lower`.
struct Padding {
  Padding() = default;
  template <std::integral... T>
  Padding(T... each) : before(each...), after(each...) {}
  Padding(const Size& each) : before(each), after(each) {}
  Padding(Same rule) : automatic(true), same_rule(rule) {}

  Size before = 0, after = 0;
  bool automatic = false;
  Same same_rule = same;
};

/// Padding that differs between the start and the end of the axes.
inline Padding sides(const Size& before, const Size& after) {
  Padding padding(before);
  padding.after = after;
  return padding;
}

/// Prints as `3x2`.
std::ostream& operator<<(std::ostream& out, const Size& size);
std::ostream& operator<<(std::ostream& out, const Padding& padding);

}  // namespace tarn
