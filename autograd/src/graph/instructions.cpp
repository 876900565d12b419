#include "instructions.hpp"

#include <tarn/core/prepared.hpp>

#include "fused_ops.hpp"
#include "stages.hpp"

namespace tarn::graph {
namespace {

using Arrays = std::span<Array>;

// One step, with the shapes that it has on a piece of the batch.
class Lowering {
 public:
  Lowering(const Graph& graph, const Step& step, Index pieces) : graph_(graph), step_(step), pieces_(pieces) {
    const std::vector<bool> cut = pieces > 1 ? cut_inputs(graph, step) : std::vector<bool>(step.inputs.size());
    for (std::size_t i = 0; i < cut.size(); ++i) operands_.push_back({step.inputs[i], cut[i]});
    if (pieces > 1) shape_[0] /= pieces;
  }

  Instruction product(const FusedProduct& tail, const ValueOf& fixed, int threads) const {
    const Id addend = step_.inputs[FusedProduct::addend];
    const Array weight = fixed(step_.inputs[1]);
    const auto* conv = definition_of<Convolve>(*tail.product);
    // A linear layer is a convolution of one pixel.
    const core::Convolution work =
        conv != nullptr ? core::Convolution{conv->conv.geometry.for_batch(shape_[0]), conv->conv.groups}
                        : core::Convolution{{{shape_[0], weight.size(1), 1}, shape_.with(2, 1), true, {}}, 1};
    const auto ready = core::prepare_convolution(conv != nullptr ? weight : weight.reshape(weight.shape().with(2, 1)),
                                                 work, epilogue(tail, fixed), addend != no_variable, threads);
    const Shape order = core::order_of(Layout::channels_last, shape_.size());

    // The operands are x, the addend and the chain's inputs, of which the first is yet to be made.
    std::vector<Instruction::Operand> operands{operands_[0], operands_[FusedProduct::addend], {no_variable, false}};
    std::vector<Shape> shapes{shape_};
    for (std::size_t i = FusedProduct::first_vector + tail.affine.size(); i < operands_.size(); ++i) {
      operands.push_back(operands_[i]);
      shapes.push_back(shape_of(i));
    }
    const core::Chain chain(tail.chain, shapes, shape_, order);
    return {operands,
            [=, has_chain = !tail.chain.empty(), shape = shape_](Arrays in, Workspace& space) -> Value {
              const Array y = in[2] = space.empty(shape, in[0].dtype(), order);
              const Arrays links = in.subspan(2);
              for (std::size_t i = 1; i < links.size(); ++i) links[i] = chain.arranged(i, links[i]);
              const auto run_on = [&](Index begin, Index end) { chain.run(links, y, begin, end); };
              const core::RangeCallback on_written(run_on);
              ready(space.in_order(in[0], order), in[1].defined() ? space.in_order(in[1], order) : Array(), y,
                    has_chain ? &on_written : nullptr);
              return y;
            },
            true};
  }

  Instruction chain(const ChainOp& op) const {
    std::vector<Shape> shapes;
    for (std::size_t i = 0; i < operands_.size(); ++i) shapes.push_back(shape_of(i));
    return {operands_,
            [chain = core::Chain(op.links, shapes, shape_, op.order), shape = shape_, order = op.order](
                Arrays in, Workspace& space) -> Value {
              const Array y = space.empty(shape, in[0].dtype(), order);
              run_chain(chain, in, y);
              return y;
            }};
  }

  Instruction reshape() const {
    const Shape planar = core::order_of(Layout::planar, shape_of(0).size());
    return {operands_,
            [planar, is_view = result_.base != step_.output, shape = shape_](Arrays in, Workspace& space) -> Value {
              return (is_view ? in[0] : space.in_order(in[0], planar)).reshape(shape);
            }};
  }

  // make_ready(geometry, layout, dtype) is one of prepared.hpp.
  template <class MakeReady>
  Instruction pooling(const PoolWindows& op, MakeReady make_ready) const {
    if (!is_floating(result_.dtype()) || step_.extra != no_variable) return plain();
    const core::PreparedPooling ready = make_ready(op.geometry.for_batch(shape_[0]), op.layout, result_.dtype());
    if (!ready) return plain();
    return {operands_,
            [ready, order = core::order_of(op.layout, shape_.size()), shape = shape_](Arrays in,
                                                                                      Workspace& space) -> Value {
              const Array y = space.empty(shape, in[0].dtype(), order);
              ready(space.in_order(in[0], order), y);
              return y;
            }};
  }

  Instruction plain() const {
    return {operands_, [op = step_.op](Arrays in, Workspace&) { return value_of(*op, in); }};
  }

 private:
  Shape shape_of(std::size_t i) const {
    Shape shape = graph_.variables[operands_[i].id].shape();
    if (operands_[i].is_cut) shape[0] /= pieces_;
    return shape;
  }

  core::Epilogue epilogue(const FusedProduct& tail, const ValueOf& fixed) const {
    core::Epilogue result{.shift = packed(fixed(step_.inputs[2])), .relu = tail.relu};
    for (std::size_t i = 0; i < tail.affine.size(); ++i) {
      const core::Formula& formula = tail.affine[i];
      const Array vector = fixed(step_.inputs[FusedProduct::first_vector + i]).reshape({-1}).expand({shape_[1]});
      const auto update = [&](Array& part, double neutral) {
        part = core::map(formula, {part.defined() ? part : Array::full({shape_[1]}, neutral, result_.dtype()), vector},
                         result_.dtype());
      };
      const bool scales = formula.is(core::Binary::mul);
      if (scales) update(result.scale, 1);
      if (!scales || result.shift.defined()) update(result.shift, 0);
    }
    return result;
  }

  const Graph& graph_;
  const Step& step_;
  Index pieces_;
  const Variable& result_ = graph_.variables[step_.output];
  Shape shape_ = result_.shape();
  std::vector<Instruction::Operand> operands_;
};

}  // namespace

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

Value value_of(const Op& op, std::span<const Array> inputs) {
  const std::vector<Tensor> tensors(inputs.begin(), inputs.end());
  return op.value({tensors});
}

Instruction make_instruction(const Graph& graph, const Step& step, const ValueOf& fixed, Index pieces, int threads) {
  const Lowering lowering(graph, step, pieces);
  const Op& op = *step.op;
  if (const auto* product = definition_of<FusedProduct>(op)) return lowering.product(*product, fixed, threads);
  if (const auto* chain = definition_of<ChainOp>(op)) return lowering.chain(*chain);
  if (definition_of<Reshape>(op) != nullptr) return lowering.reshape();
  if (const auto* pool = definition_of<MaxPoolOp>(op)) return lowering.pooling(*pool, core::prepare_max_pool);
  if (const auto* pool = definition_of<AvgPoolOp>(op); pool != nullptr && !pool->transposed) {
    return lowering.pooling(*pool, [&](const core::Geometry& geometry, Layout layout, DType dtype) {
      return core::prepare_avg_pool(geometry, layout, dtype, pool->divisor);
    });
  }
  return lowering.plain();
}

}  // namespace tarn::graph
