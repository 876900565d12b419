#include "region.hpp"

#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/autograd/ops/views.hpp>
#include <tarn/autograd/ops/windows.hpp>

#include <map>

namespace tarn::graph {
namespace {

using namespace ops;

// The entries for the axes that are longer than 1.
Shape along_long_axes(const Shape& entries, const Shape& shape) {
  Shape kept;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) kept.push_back(entries[axis]);
  }
  return kept;
}

// The axes of its operands, which have this rank, along which an op reduces. Without a value, it is no reduction.
std::optional<Shape> reduced_axes(const Op& op, int rank) {
  if (const auto* sum = op.as<Sum>()) return sum->reduced.axes;
  if (const auto* variance = op.as<Variance>()) return variance->reduced.axes;
  if (const auto* softmax = op.as<Softmax>()) return Shape{softmax->axis};
  if (const auto* pick = op.as<SharedPick>(); pick != nullptr && pick->extreme) return pick->reduced.axes;
  const auto* binary = op.as<BinaryOp>();
  if (binary == nullptr || !binary->sum) return {};
  Shape axes;
  for (int axis = 0, added = rank - binary->sum->size(); axis < rank; ++axis) {
    if (axis < added || (*binary->sum)[axis - added] == 1) axes.push_back(axis);
  }
  return axes;
}

// Each axis of a variable starts with a label of its own, and an op joins those that it lines up. Label 0 is for axes
// of size 1. This is the union-find structure.
class Labels {
 public:
  Index fresh(Index size) {
    if (size == 1) return 0;
    entries_.push_back({std::ssize(entries_), size});
    return entries_.back().parent;
  }
  Shape fresh(Shape shape) {
    for (Index& entry : shape) entry = fresh(entry);
    return shape;
  }
  Index find(Index label) const {
    while (at(label).parent != label) label = at(label).parent;
    return label;
  }
  Index size_of(Index label) const { return at(label).size; }

  // By NumPy's rules, from the last axis.
  Shape broadcast(Shape a, Shape b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (int i = 1; i <= b.size(); ++i) {
      if (a[-i] == 0) a[-i] = b[-i];
      if (b[-i] != 0) entries_[static_cast<std::size_t>(find(b[-i]))].parent = find(a[-i]);
    }
    return a;
  }

 private:
  struct Entry {
    Index parent, size;
  };
  const Entry& at(Index label) const { return entries_[static_cast<std::size_t>(label)]; }

  std::vector<Entry> entries_{{0, 1}};
};

// The labels other than 0, on the long axes of a shape.
Shape spread_over(const Shape& labels, Shape shape) {
  const Index* next = labels.begin();
  for (Index& entry : shape) {
    if (entry != 1) next = std::find_if(next, labels.end(), [](Index label) { return label != 0; });
    entry = entry != 1 ? *next++ : 0;
  }
  return shape;
}

Shape labels_of_result(const Region::Member& member, const Shape& shape, Labels& labels) {
  const Op& op = *member.op;
  Shape result = member.domain;
  if (op.as<Windows>() != nullptr) {
    result = labels.fresh(shape);
    std::copy_n(member.domain.begin(), 2, result.begin());
  } else if (op.as<Expand>() != nullptr) {
    result = labels.broadcast(labels.fresh(shape), member.domain);
  } else if (const auto* permute = op.as<Permute>()) {
    for (int axis = 0; axis < result.size(); ++axis) result[axis] = member.domain[permute->axes[axis]];
  } else if (op.as<Softmax>() == nullptr) {
    for (const Index axis : reduced_axes(op, result.size()).value_or(Shape())) result[axis] = 0;
  }
  return spread_over(result, shape);
}

}  // namespace

Part part_of(const Graph& graph, const Step& step, DType dtype) {
  const Op& op = *step.op;
  const Variable& result = graph.variables[step.output];
  if (step.inputs.empty() || !result.varies || !is_floating(dtype)) return Part::none;
  const Variable &first = graph.variables[step.inputs.front()], &last = graph.variables[step.inputs.back()];
  const bool is_mask = result.dtype() == boolean;

  if (op.as<Comparison>() != nullptr) {
    const DType common = core::common_dtype(first.array, last.array);
    return common == dtype || common == boolean ? Part::elementwise : Part::none;
  }
  if (const auto* sum = op.as<Sum>(); sum != nullptr && first.dtype() == boolean)
    return sum->reduced.count <= 1 << 24 ? Part::reduction : Part::none;  // Up to there, a float32 counts exactly.
  // To pick one of two whole numbers and then round it is the same as to round both first.
  const std::optional<core::Formula> formula = op.elementwise();
  const bool picks = formula && (formula->is(Binary::minimum) || formula->is(Binary::maximum));
  if (picks && !is_floating(result.dtype())) return Part::elementwise;
  if (result.dtype() != dtype && !is_mask) return Part::none;

  if (op.as<Reshape>() != nullptr) {
    const bool keeps_axes =
        along_long_axes(first.shape(), first.shape()) == along_long_axes(result.shape(), result.shape());
    return keeps_axes ? Part::view : Part::none;
  }
  if (op.as<Permute>() != nullptr || op.as<Expand>() != nullptr || op.as<Detach>() != nullptr) return Part::view;
  if (is_mask) return op.as<SharedPick>() != nullptr && reduced_axes(op, max_rank) ? Part::reduction : Part::none;
  if (op.as<Copy>() != nullptr) return Part::view;
  if (formula || op.as<Where>() != nullptr) return Part::elementwise;
  if (op.as<Windows>() != nullptr) return Part::windows;
  return reduced_axes(op, max_rank) ? Part::reduction : Part::none;
}

bool have_same_axes(const Op& a, const Op& b) {
  if (const auto* permute = a.as<Permute>()) return permute->axes == b.as<Permute>()->axes;
  if (const auto* windows = a.as<Windows>()) return windows->geometry == b.as<Windows>()->geometry;
  return reduced_axes(a, max_rank) == reduced_axes(b, max_rank);
}

Region::Region(const Graph& graph, const std::set<std::size_t>& steps, const std::set<std::size_t>& before_windows) {
  std::set<Id> seen;
  std::vector<Id> results;
  for (const std::size_t s : steps) {
    for (const Id id : graph.steps[s].inputs) {
      if (seen.insert(id).second) inputs.push_back(id);
    }
    results.push_back(*seen.insert(graph.steps[s].output).first);
  }
  std::map<Id, std::size_t> numbers;
  for (const std::vector<Id>* ids : {&inputs, &results}) {
    for (const Id id : *ids) {
      numbers[id] = variables.size();
      variables.push_back(graph.variables[id]);
    }
  }
  for (const std::size_t s : steps) {
    const Step& step = graph.steps[s];
    members.push_back({step.op, part_of(graph, step, result().dtype()), step.records, {}, before_windows.contains(s)});
    for (const Id id : step.inputs) members.back().operands.push_back(numbers[id]);
  }
  find_axes();
}

void Region::find_axes() {
  Labels labels;
  std::vector<std::size_t> in_nest;  // The variables whose axes are all the nest's, which those of an image are not.
  for (std::size_t i = 0; i < inputs.size(); ++i) axes.push_back(labels.fresh(variables[i].shape()));
  for (Member& member : members) {
    for (const std::size_t operand : member.operands) member.domain = labels.broadcast(member.domain, axes[operand]);
    if (!member.is_before_windows && member.part != Part::windows)
      in_nest.insert(in_nest.begin(), member.operands.begin(), member.operands.end());
    if (!member.is_before_windows) in_nest.insert(in_nest.begin(), axes.size());
    axes.push_back(labels_of_result(member, variables[axes.size()].shape(), labels));
  }

  // The axes go in the order in which the largest variable has them in memory.
  std::ranges::stable_sort(in_nest, std::greater(), [&](std::size_t v) {
    return variables[v].array.is_dense() ? variables[v].array.numel() : 0;
  });
  std::vector<Index> order;
  for (const std::size_t v : in_nest) {
    auto place = order.begin();
    for (const Index axis : variables[v].order()) {
      const Index label = labels.find(axes[v][axis]);
      if (label != 0 && std::ranges::count(order, label) == 0) place = order.insert(place, label) + 1;
    }
  }
  order.insert(order.begin(), 0);
  lines_up = std::ssize(order) <= max_rank;
  if (!lines_up) return;

  for (const Index label : order) sizes.push_back(labels.size_of(label));
  // The pixels of an image that only windows see are no axes of the nest. They get 0, too.
  const auto renumber = [&](Shape& list) {
    for (Index& label : list)
      label = (std::ranges::find(order, labels.find(label)) - order.begin()) % std::ssize(order);
    const auto long_axes = static_cast<std::size_t>(list.size() - std::ranges::count(list, 0));
    lines_up = lines_up && core::set_of(list).count() == long_axes;
  };
  std::ranges::for_each(axes, renumber);
  for (Member& member : members) {
    renumber(member.domain);
    for (const Index axis : reduced_axes(*member.op, member.domain.size()).value_or(Shape()))
      member.reduced |= core::set_of({member.domain[axis]});
  }
}

std::vector<bool> Region::cut_inputs() const {
  const Index samples = axes.back()[0];
  const auto has_samples_within = [&](const Shape& own) {
    return !own.empty() && std::ranges::count(own.without(0), samples) > 0;
  };
  if (whole[static_cast<std::size_t>(samples)] || std::ranges::any_of(axes, has_samples_within)) return {};
  std::vector<bool> cut;
  for (std::size_t i = 0; i < inputs.size(); ++i) cut.push_back(!axes[i].empty() && axes[i][0] == samples);
  return cut;
}

}  // namespace tarn::graph
