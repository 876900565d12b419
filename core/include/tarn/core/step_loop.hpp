// The body of a recurrence is a few small ops, which would cost more to set up at each step than to run. Here they are
// listed once, and then run for all steps.
#pragma once

#include <tarn/core/elementwise.hpp>

#include <optional>
#include <vector>

namespace tarn::core {

/// Its arrays are (steps, batch, features), of one floating dtype, and each op works on one step of them. Features lie
/// side by side, or an operand repeats one. A view that repeats one step serves as scratch memory, and two views that
/// are a step apart carry a state.
class StepLoop {
 public:
  /// A formula of the operands, or without one the first operand times the second, plus the third.
  struct Statement {
    Array target;
    std::optional<Formula> formula;
    Operands operands;
  };

  /// target = formula(x, y), where `y` may be undefined. They have the target's shape, and one may be the target.
  void map(const Array& target, const Formula& formula, const Array& x, const Array& y = {}) {
    body_.push_back({target, formula, {x, y}});
  }
  /// target = x weight + bias. The weight (k, n) is the same at all steps, and so is the optional bias (n).
  void product(const Array& target, const Array& x, const Array& weight, const Array& bias = {}) {
    body_.push_back({target, {}, {x, weight, bias.defined() ? bias.contiguous() : bias}});
  }
  /// Runs all statements for one step after another, from the first or from the last.
  void run(bool reverse) const;

 private:
  std::vector<Statement> body_;
};

}  // namespace tarn::core
