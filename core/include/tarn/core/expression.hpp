// A formula of arrays, written down so that it can be run as one loop nest: elementwise steps and reductions over a few
// numbered axes. Each value runs along some of the axes, and is repeated along the others.
#pragma once

#include <tarn/core/reduce.hpp>
#include <tarn/core/windows.hpp>

#include <bitset>
#include <optional>

namespace tarn::core {

/// Some of an expression's axes. Axis 0 has size 1, stands for any axis of that size, and is in no set.
using AxisSet = std::bitset<max_rank>;
AxisSet set_of(const Shape& axes);

/// How an expression sees one of its arrays.
struct Access {
  struct Windows {
    std::array<Axis, 3> axes;
    Layout layout;  ///< Of the array.
    double fill;
    bool operator==(const Windows&) const = default;
  };

  /// With windows, the array's axis under `windows->axes[i]`. It is less than 2 if there is none.
  int spatial_axis(std::size_t i) const { return axes.size() - 4 + static_cast<int>(i); }
  bool operator==(const Access&) const = default;

  std::size_t array;
  /// The expression's axis for each of the array's. With windows, for each of theirs: (N, C, outputs..., taps).
  Shape axes;
  std::optional<Windows> windows{};
};

struct Expression {
  /// The number of a node. Its operands have lower ones.
  using Value = std::size_t;

  enum class Kind {
    load,
    constant,
    map,     ///< A formula of the elementwise tables.
    copy,    ///< Repeated along more axes.
    where,   ///< Of a condition, which holds unless it is 0, and two values.
    reduce,  ///< Over the axes that the result lacks.
  };
  struct Node {
    bool operator==(const Node&) const = default;

    Kind kind;
    AxisSet axes{};
    std::vector<Value> operands{};
    Formula formula = Binary::add;
    Reduce reduce = Reduce::sum;
    double number = 0;
    Access access{};
  };
  /// An output is the sum of all that is stored to it.
  struct Store {
    Access access;
    Value value;
  };

  // Each of these gives an earlier value if that is the same.
  Value load(const Access& access);
  Value constant(double number);
  Value map(const Formula& formula, std::vector<Value> operands);
  Value where(Value condition, Value yes, Value no);
  /// Over axes that are not `whole`, only a sum is possible, and only to be stored.
  Value reduce(Reduce op, Value x, AxisSet over);

  void store(const Access& access, Value x);

  /// That of the array.
  Shape shape_of(const Access& access) const;
  /// For each value, how many steps and stores need it.
  std::vector<int> count_uses() const;

  Shape sizes;    ///< Of the axes, in the order in which they lie in memory.
  AxisSet whole;  ///< The axes that a tile spans from end to end. Taps are among them.
  std::vector<Node> nodes{};
  std::vector<Store> stores{};

 private:
  Value add(Node node);
  Value repeated(Value x, AxisSet axes);
};

}  // namespace tarn::core
