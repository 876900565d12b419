// A whole autograd engine, for single numbers. Chapter 2 of the course goes through it.
#pragma once

#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

namespace tiny {

class Tape;

/// A number that knows its place on a tape.
struct Value {
  double number() const;

  Tape* tape;
  std::size_t position;
};

/// One input of an op, and how much the op's result moves when that input moves by 1.
struct Edge {
  Value input;
  double slope;
};

/// All values that were computed, in that order.
class Tape {
 public:
  /// A value that comes from outside, such as a weight.
  Value leaf(double number) { return record(number, {}); }

  /// The result of an op.
  Value record(double number, std::vector<Edge> edges) {
    nodes_.push_back({number, std::move(edges)});
    return {this, nodes_.size() - 1};
  }

  double number_at(std::size_t position) const { return nodes_[position].number; }

  /// The slope of `result` with respect to each value, by its position.
  std::vector<double> backward(Value result) const {
    std::vector<double> gradients(nodes_.size());
    gradients[result.position] = 1;
    // A value is used only by later ones. So on the way back, its gradient is whole by the time we reach it.
    for (std::size_t position = result.position + 1; position-- > 0;) {
      for (const Edge& edge : nodes_[position].edges) {
        // The chain rule. It adds, as a value may have been used several times.
        gradients[edge.input.position] += gradients[position] * edge.slope;
      }
    }
    return gradients;
  }

 private:
  struct Node {
    double number;
    std::vector<Edge> edges;
  };

  std::vector<Node> nodes_;
};

inline double Value::number() const { return tape->number_at(position); }

// Each op gives its value, and its slope for each input. It knows nothing of the ops around it.

inline Value operator+(Value a, Value b) { return a.tape->record(a.number() + b.number(), {{a, 1}, {b, 1}}); }

inline Value operator-(Value a, Value b) { return a.tape->record(a.number() - b.number(), {{a, 1}, {b, -1}}); }

inline Value operator*(Value a, Value b) {
  return a.tape->record(a.number() * b.number(), {{a, b.number()}, {b, a.number()}});
}

inline Value relu(Value a) {
  const bool is_open = a.number() > 0;
  return a.tape->record(is_open ? a.number() : 0, {{a, is_open ? 1.0 : 0.0}});
}

inline Value tanh(Value a) {
  const double y = std::tanh(a.number());
  return a.tape->record(y, {{a, 1 - y * y}});
}

}  // namespace tiny
