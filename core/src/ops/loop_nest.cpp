#include <tarn/core/loop_nest.hpp>

#include "fast/fast.hpp"
#include "reference/reference.hpp"

namespace tarn::core {
namespace {

// An array lies in memory as its first access would have it.
void add_outline(std::vector<Array>& outlines, const Expression& expression, const Access& access, DType dtype) {
  if (outlines.size() <= access.array) outlines.resize(access.array + 1);
  if (outlines[access.array].defined()) return;
  const Shape shape = expression.shape_of(access);
  Shape order = order_of(access.windows ? access.windows->layout : Layout::planar, shape.size());
  if (!access.windows) std::ranges::stable_sort(order, {}, [&](Index axis) { return access.axes[axis]; });
  outlines[access.array] = Array::outline(shape, dtype, order);
}

}  // namespace

LoopNest::LoopNest(Expression expression, DType dtype, Index granule)
    : expression_(std::move(expression)), dtype_(dtype) {
  const std::vector<int> uses = expression_.count_uses();
  for (std::size_t v = 0; v < uses.size(); ++v) {
    const Expression::Node& node = expression_.nodes[v];
    if (uses[v] > 0 && node.kind == Expression::Kind::load) add_outline(inputs_, expression_, node.access, dtype);
  }
  for (const Expression::Store& store : expression_.stores) add_outline(outputs_, expression_, store.access, dtype);
  plan_ = fast::plan_nest(expression_, inputs_, outputs_, dtype, granule);
}

Array LoopNest::arranged(std::size_t i, const Array& input) const {
  if (!reads(i)) return {};
  if (input.lies_as(inputs_[i])) return input;
  return input.strided(inputs_[i].shape(), input.strides()).to(dtype_).in_order(inputs_[i].memory_order());
}

void LoopNest::run(Arrays inputs, Arrays outputs) const {
  has_simd() ? fast::run_nest(*plan_, inputs, outputs) : reference::evaluate(expression_, dtype_, inputs, outputs);
}

std::vector<Array> LoopNest::operator()(std::vector<Array> inputs) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = arranged(i, inputs[i]);
  std::vector<Array> results;
  for (const Array& outline : outputs_)
    results.push_back(outline.defined() ? Array::empty_like(outline, dtype_) : outline);
  run(inputs, results);
  return results;
}

void LoopNest::run_range(Arrays inputs, const Array& output, Index begin, Index end) const {
  if (has_simd()) return fast::run_nest_range(*plan_, inputs, output, begin, end);
  const auto range = [&](const Array& dense) { return dense.strided({end - begin}, {1}, begin); };
  range(output).copy_from(range((*this)({inputs.begin(), inputs.end()})[0]));
}

}  // namespace tarn::core
