// Some steps of a graph that may run as one loop nest, and how the axes of their variables line up.
#pragma once

#include <tarn/autograd/graph.hpp>
#include <tarn/core/expression.hpp>

#include <set>

namespace tarn::graph {

/// What a step is to a formula.
enum class Part {
  none,
  view,  ///< It gives the same values another shape.
  elementwise,
  reduction,  ///< Softmax is one, though it keeps its axis.
  windows,
};

/// In a formula that is worked out in `dtype`. There a bool is 0 or 1.
Part part_of(const Graph& graph, const Step& step, DType dtype);
/// Whether two ops of one type treat the axes of the same operands alike.
bool have_same_axes(const Op& a, const Op& b);

/// Whether a shape is of the same rank as that of some images, and has all their pixels.
inline bool has_pixels_of(const Shape& images, const Shape& shape) {
  return shape.size() == images.size() && shape.sub(2, shape.size()) == images.sub(2, images.size());
}

struct Region {
  struct Member {
    OpPtr op;
    Part part;
    bool records;
    std::vector<std::size_t> operands;
    /// It leads to windows, and is worked out for each of their taps, so that its result need not be stored.
    bool is_before_windows;
    Shape domain{};  ///< The axes of its operands, once they are broadcast.
    core::AxisSet reduced{};
  };

  /// A member that must run by itself.
  struct Objection {
    std::size_t member;
    std::string reason;
  };

  /// The last step gives the result.
  Region(const Graph& graph, const std::set<std::size_t>& steps, const std::set<std::size_t>& before_windows);

  const Variable& result() const { return variables.back(); }
  /// The number of a member's result.
  std::size_t result_of(std::size_t member) const { return inputs.size() + member; }
  /// Sets `whole`, unless a tile would then be too large, or a member be worked out again in many tiles.
  std::optional<Objection> choose_whole_axes();
  /// Which inputs are cut if it runs on some of its samples. Empty if it cannot.
  std::vector<bool> cut_inputs() const;

  std::vector<Id> inputs;           ///< As the graph numbers them.
  std::vector<Variable> variables;  ///< The inputs, and then each member's result.
  std::vector<Member> members;

  /// False if a variable would run along one axis twice, or if there are too many axes. Then the rest is not set.
  bool lines_up = true;
  Shape sizes;              ///< Of the loop nest's axes, as in a core::Expression.
  std::vector<Shape> axes;  ///< By variable: the nest's axis for each of its own.
  core::AxisSet whole;      ///< The axes that a tile spans from end to end.

 private:
  void find_axes();
};

}  // namespace tarn::graph
