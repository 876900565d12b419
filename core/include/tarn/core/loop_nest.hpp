// Runs an expression in one pass over memory. Its steps take turns on a tile that stays in the cache.
#pragma once

#include <tarn/core/expression.hpp>

#include <span>

namespace tarn::core {

namespace fast {
struct NestPlan;
}

class LoopNest {
 public:
  using Arrays = std::span<const Array>;

  /// If there is a `granule`, the expression is elementwise, and can be run on ranges that are multiples of that.
  LoopNest(Expression expression, DType dtype, Index granule = 0);

  /// Whether it needs input `i`. One that it does not may be undefined.
  bool reads(std::size_t i) const { return i < inputs_.size() && inputs_[i].defined(); }
  /// Input `i` as `run` needs it: in the expression's dtype and order of axes, without gaps. Where the expression sees
  /// an axis of size 1, the input may repeat.
  Array arranged(std::size_t i, const Array& input) const;
  /// Outlines of the outputs. Those that nothing is stored to are undefined.
  const std::vector<Array>& outputs() const { return outputs_; }

  /// Fills outputs that lie as their outlines do.
  void run(Arrays inputs, Arrays outputs) const;
  /// The same with inputs that may lie in any way, into new arrays.
  std::vector<Array> operator()(std::vector<Array> inputs) const;
  /// Fills elements [begin, end) of the only output, as they lie in memory, on this thread. It may be an input too.
  void run_range(Arrays inputs, const Array& output, Index begin, Index end) const;

 private:
  Expression expression_;
  DType dtype_;
  std::vector<Array> inputs_, outputs_;
  std::shared_ptr<const fast::NestPlan> plan_;
};

}  // namespace tarn::core
