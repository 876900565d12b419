#include "instructions.hpp"

#include "fused_ops.hpp"
#include "stages.hpp"

namespace tarn::graph {
namespace {

using Arrays = std::span<Array>;
using ValueOf = std::function<Array(Id)>;

// Gives the plain instruction of one step a kernel.
class Lowering {
 public:
  Lowering(const Graph& graph, const Step& step, Index parts)
      : made(plain_instruction(graph, step, parts)), graph_(graph), step_(step), parts_(parts) {}

  void product(const FusedProduct& tail, const ValueOf& fixed, int threads) {
    const bool has_addend = step_.inputs[FusedProduct::addend] != no_variable;
    const auto [weight, conv] = as_convolution(*tail.product, fixed(step_.inputs[1]));
    ProductKernel kernel{core::prepare_convolution(weight, conv, epilogue(tail, fixed), has_addend, threads), {}};
    made.order = core::order_of(Layout::channels_last, made.shape.size());

    const auto vectors_end = made.operands.begin() + static_cast<std::ptrdiff_t>(tail.first_of_formula());
    made.operands.erase(made.operands.begin() + FusedProduct::first_vector, vectors_end);
    made.operands.erase(made.operands.begin() + 1, made.operands.begin() + FusedProduct::addend);
    made.holds_weights = true;
    if (tail.afterwards != nullptr) {
      const Index channels = made.shape[1];  // A convolution finishes whole pixels, unless there is only one.
      kernel.formula.emplace(Expressions(tail.afterwards->as<FormulaOp>()->region, parts_).value, result_.dtype(),
                             made.shape.numel() > channels ? channels : 1);
    }
    made.product = std::make_shared<const ProductKernel>(std::move(kernel));
  }

  void formula(const FormulaOp& op) {
    const Expressions expressions(op.region, parts_);
    const core::LoopNest nest(expressions.value, result_.dtype());
    made.order = nest.outputs()[0].memory_order();
    made.kernel = [nest, constants = expressions.constants](Arrays, const Array& y, Workspace& space) {
      std::vector<Array>& in = space.arrays;  // The operands, with room for more.
      in.insert(in.end(), constants.begin(), constants.end());
      for (std::size_t i = 0; i < in.size(); ++i) in[i] = nest.arranged(i, in[i]);
      nest.run(in, {&y, 1});
    };
  }

  void reshape() {
    made.op = as_op(Reshape{made.shape});
    if (result_.base != step_.output) return;  // A view needs no memory.
    made.order = core::order_of(Layout::planar, made.shape.size());
    made.kernel = [](Arrays in, const Array& y, Workspace&) { y.reshape(in[0].shape()).copy_from(in[0]); };
  }

  // prepare(geometry, layout, dtype) is one of prepared.hpp.
  template <class Prepare>
  void pooling(const PoolWindows& op, Prepare prepare) {
    if (!is_floating(result_.dtype()) || step_.extra != no_variable) return;
    const core::PreparedPooling pool = prepare(op.geometry.for_batch(made.shape[0]), op.layout, result_.dtype());
    if (!pool) return;
    const Shape order = made.order = core::order_of(op.layout, made.shape.size());
    made.kernel = [=](Arrays in, const Array& y, Workspace& space) { pool(space.in_order(in[0], order), y); };
  }

  Instruction made;

 private:
  // A linear layer is a convolution of one pixel.
  std::pair<Array, core::Convolution> as_convolution(const Op& product, const Array& weight) const {
    const Index batch = made.shape[0];
    if (const auto* op = product.as<Convolve>()) return {weight, {op->conv.geometry.for_batch(batch), op->conv.groups}};
    const core::Geometry one_pixel{{batch, weight.size(1), 1}, made.shape.with(2, 1), true, {}};
    return {weight.reshape(weight.shape().with(2, 1)), {one_pixel, 1}};
  }

  core::Epilogue epilogue(const FusedProduct& tail, const ValueOf& fixed) const {
    const Shape channels{made.shape[1]};
    core::Epilogue result{.shift = packed(fixed(step_.inputs[2])), .relu = tail.relu};
    for (std::size_t i = 0; i < tail.affine.size(); ++i) {
      const core::Formula& formula = tail.affine[i];
      const Array vector = fixed(step_.inputs[FusedProduct::first_vector + i]).reshape({-1}).expand(channels);
      const auto update = [&](Array& part, double neutral) {
        if (!part.defined()) part = Array::full(channels, neutral, result_.dtype());
        part = core::map(formula, {part, vector}, result_.dtype());
      };
      const bool scales = formula.is(core::Binary::mul);
      if (scales) update(result.scale, 1);
      if (!scales || result.shift.defined()) update(result.shift, 0);
    }
    return result;
  }

  const Graph& graph_;
  const Step& step_;
  Index parts_;
  const Variable& result_ = graph_.variables[step_.output];
};

}  // namespace

void ProductKernel::arrange(Arrays operands, const Array& y, Workspace& space) const {
  const Shape order = core::order_of(Layout::channels_last, y.rank());
  for (Array& pixels : operands.first(2)) {
    if (pixels.defined() && !pixels.has_order(order)) pixels = space.in_order(pixels, order);
  }
  const Arrays rest = operands.subspan(2);
  for (std::size_t i = 0; i < rest.size(); ++i) rest[i] = rest[i].defined() ? formula.value().arranged(i, rest[i]) : y;
}

void ProductKernel::run(Arrays operands, const Array& y, const core::Sequel* next) const {
  if (!formula) return convolution.run(operands[0], operands[1], y, next);
  const auto finish = [&](Index begin, Index end) {
    formula->run_range(operands.subspan(2), y, begin, end);
    if (next != nullptr) next->run(begin, end);
  };
  constexpr Index formula_cost = 2;
  const core::Sequel sequel{finish, formula_cost + (next != nullptr ? next->cost : 0)};
  convolution.run(operands[0], operands[1], y, &sequel);
}

void ProductKernel::run_pixels(Arrays operands, const Array& y, core::Window pixels) const {
  convolution.run_pixels(operands[0], operands[1], y, pixels);
  const Index channels = y.size(1);
  if (formula)
    formula->run_range(operands.subspan(2), y, pixels.first * channels, (pixels.first + pixels.count) * channels);
}

// Always the first that is free, so that the same few stay in the cache, and none grows after the first call.
Array Workspace::empty(const Shape& shape, DType dtype, const Shape& order) {
  const auto is_free = [&](const Array& buffer) {
    return buffer.dtype() == dtype && buffer.storage().use_count() == 1;
  };
  const auto found = std::find_if(buffers_.begin(), buffers_.end(), is_free);
  if (found == buffers_.end() && buffers_.size() == most_buffers) return Array::empty_in_order(shape, dtype, order);
  Array& buffer = found != buffers_.end() ? *found : buffers_.emplace_back(Array::empty({shape.numel()}, dtype));
  if (buffer.numel() < shape.numel()) buffer = Array::empty({shape.numel()}, dtype);
  return buffer.strided(shape, core::dense_strides(shape, order));
}

Array Workspace::in_order(const Array& array, const Shape& order) {
  if (array.has_order(order)) return array;
  Array copy = empty(array.shape(), array.dtype(), order);
  copy.copy_from(array);
  return copy;
}

void Workspaces::lend(std::size_t variables, core::Callback<Workspace&> work) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Workspace>());
  std::unique_ptr<Workspace> space = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  if (space->values.size() < variables) space->values.resize(variables);
  work(*space);
  lock.lock();
  idle_.push_back(std::move(space));
}

void Workspaces::clear() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

Instruction plain_instruction(const Graph& graph, const Step& step, Index parts) {
  Instruction instruction{{}, graph.variables[step.output].shape(), step.op};
  const std::vector<bool> cut = parts > 1 ? cut_inputs(graph, step) : std::vector<bool>(step.inputs.size());
  for (std::size_t i = 0; i < cut.size(); ++i) instruction.operands.push_back({step.inputs[i], cut[i]});
  if (parts > 1) instruction.shape[0] /= parts;
  return instruction;
}

Instruction lower(const Graph& graph, const Step& step, Index parts, const ValueOf& fixed, int threads) {
  Lowering lowering(graph, step, parts);
  const Op& op = *step.op;
  if (const auto* product = op.as<FusedProduct>()) lowering.product(*product, fixed, threads);
  if (const auto* formula = op.as<FormulaOp>()) lowering.formula(*formula);
  if (op.as<Reshape>() != nullptr) lowering.reshape();
  if (const auto* pool = op.as<MaxPoolOp>()) lowering.pooling(*pool, core::prepare_max_pool);
  if (const auto* pool = op.as<AvgPoolOp>(); pool != nullptr && !pool->transposed) {
    lowering.pooling(*pool, [&](const core::Geometry& geometry, Layout layout, DType dtype) {
      return core::prepare_avg_pool(geometry, layout, dtype, pool->divisor);
    });
  }
  return lowering.made;
}

}  // namespace tarn::graph
