// Several elementwise formulas in one pass over memory. They take turns on a tile that stays in the first-level cache.
#pragma once

#include <tarn/core/elementwise.hpp>

#include <span>

namespace tarn::core {

class Chain {
 public:
  /// Values are numbered: first the inputs, and then the result of each link. The last is the output.
  struct Link {
    Formula formula;
    std::size_t x, y;  ///< A unary formula has the same for both.
  };
  static constexpr std::size_t most_links = 24, most_values = 2 * most_links + 1;
  using Arrays = std::span<const Array>;

  /// The inputs broadcast to `shape`, which is not empty of elements, and which each link's result has. The output's
  /// axes lie in memory in the given order. All arrays of a call have one floating dtype.
  Chain(std::vector<Link> links, std::vector<Shape> inputs, const Shape& shape, const Shape& order);

  /// False if the inputs broadcast in too many ways. The chain cannot run then.
  bool is_regular() const { return regular_; }
  /// Input `i` as `run` needs it: without gaps, and in the output's order.
  Array arranged(std::size_t i, const Array& input) const;
  /// The output may be one of the inputs.
  void run(Arrays inputs, const Array& output) const;
  /// The same for elements [begin, end) as they lie in memory, on this thread.
  void run(Arrays inputs, const Array& output, Index begin, Index end) const;

  /// Which values `gradients` reads or computes again, if those of the inputs that are `wanted` are asked for.
  std::vector<bool> needs(const std::vector<bool>& wanted) const;
  /// The inputs may lie in memory in any way, and be undefined if they are not needed.
  std::vector<Array> gradients(const std::vector<Array>& inputs, const Array& grad,
                               const std::vector<bool>& wanted) const;

 private:
  template <class T>
  class Pass;
  std::vector<bool> with_links(std::vector<bool> wanted) const;

  std::vector<Link> links_;
  std::vector<Shape> inputs_;
  Shape shape_, order_;
  // Neighbouring axes that all inputs treat alike are merged, which leaves three.
  std::array<Index, 3> sizes_{1, 1, 1};
  std::vector<std::array<Index, 3>> strides_;
  Index cost_ = 0;
  bool regular_ = true;
};

}  // namespace tarn::core
