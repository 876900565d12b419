#include "fast/nest/selection.hpp"

namespace tarn::core::fast {
namespace {

using kernels::Form, kernels::Sink;

// Works back from the stores. A value is computed when it is first needed, unless its user's kernel can do that too.
class Selection {
 public:
  using Value = Expression::Value;
  using Kind = Expression::Kind;

  Selection(const Expression& expression, const NestTiling& tiling)
      : nodes_(expression.nodes), uses_(expression.count_uses()), tiling_(tiling) {}

  void store(const Access& access, Value v, bool adds) {
    const AxisSet axes = set_of(access.axes);
    const Reach reach = reach_of(access, tiling_);
    KernelCall call;
    if (reach == Reach::by_strips || (reach == Reach::transposed && !adds)) {
      compute_plainly(v);
      call = {.kind = access.windows ? KernelCall::Kind::add_windows : KernelCall::Kind::transpose,
              .operands = {v},
              .axes = axes};
    } else if (!adds && uses_[v] == 1 && nodes_[v].axes == axes && !nodes_[v].operands.empty()) {
      call = call_for(v);
    } else {
      call = form_for(v, axes);
      call.sink = adds ? Sink::add : Sink::store;
    }
    call.output = access;
    calls.push_back(call);
  }

  std::vector<KernelCall> calls;

 private:
  void compute(Value v) {
    const Expression::Node& node = nodes_[v];
    if (is_computed_[v] || node.kind == Kind::constant) return;
    if (node.kind != Kind::load) return add(call_for(v), v);
    const Reach reach = reach_of(node.access, tiling_);
    if (reach == Reach::by_strips) add({.kind = KernelCall::Kind::take_windows, .operands = {v}, .axes = node.axes}, v);
    if (reach == Reach::transposed) add({.kind = KernelCall::Kind::transpose, .operands = {v}, .axes = node.axes}, v);
  }

  // Only forms can take windows where they lie. For other kernels, they are copied after all.
  void compute_plainly(Value v) {
    compute(v);
    if (nodes_[v].access.windows && !is_computed_[v])
      add({.kind = KernelCall::Kind::form, .operands = {v}, .axes = nodes_[v].axes}, v);
  }

  void add(KernelCall call, Value result) {
    call.result = result;
    calls.push_back(std::move(call));
    is_computed_[result] = true;
  }

  KernelCall call_for(Value v) {
    const Expression::Node& node = nodes_[v];
    if (node.kind == Kind::copy) return form({}, {node.operands[0]}, node.axes);
    if (node.kind == Kind::reduce) {
      const Value x = node.operands[0];
      KernelCall call = node.reduce == Reduce::sum ? form_for(x, nodes_[x].axes) : form({}, {x}, nodes_[x].axes);
      call.sink = node.reduce == Reduce::sum ? Sink::sum : node.reduce == Reduce::max ? Sink::max : Sink::min;
      return call;
    }
    if (row_of(v)) return form_of(v);
    if (node.formula == Binary::exp_of_difference) return form({Binary::sub, {}, true}, node.operands, node.axes);
    if (const Value x = node.operands[0]; node.formula == Unary::exp && is_inlined(x, node.axes)) {
      const Form power{row_of(x), {}, true};
      if (number_of(power) < kernels::forms.size()) return form(power, nodes_[x].operands, node.axes);
    }
    for (const Value operand : node.operands) compute_plainly(operand);
    const auto kind = node.kind == Kind::where ? KernelCall::Kind::where : KernelCall::Kind::map;
    return {.kind = kind, .operands = node.operands, .formula = node.formula, .axes = node.axes};
  }

  static std::size_t number_of(const Form& form) {
    return static_cast<std::size_t>(std::ranges::find(kernels::forms, form) - kernels::forms.begin());
  }

  // If it is one that has a form.
  std::optional<Binary> row_of(Value v) const {
    const auto row = static_cast<Binary>(nodes_[v].formula.row);
    const bool has_form =
        nodes_[v].kind == Kind::map && nodes_[v].formula == row && number_of({row}) < kernels::forms.size();
    return has_form ? std::optional(row) : std::nullopt;
  }

  // A difference or a comparison is quicker done twice than stored.
  bool is_inlined(Value v, AxisSet axes) const {
    const int most_uses = row_of(v) == Binary::sub || row_of(v) == Binary::if_equal ? 2 : 1;
    return row_of(v) && !is_computed_[v] && uses_[v] <= most_uses && nodes_[v].axes == axes;
  }

  KernelCall form_for(Value v, AxisSet axes) {
    if (nodes_[v].kind == Kind::copy && !is_computed_[v]) return form({}, nodes_[v].operands, axes);
    return is_inlined(v, axes) ? form_of(v) : form({}, {v}, axes);
  }

  // The outer rows of the pairs are commutative.
  KernelCall form_of(Value v) {
    const Value x = nodes_[v].operands[0], y = nodes_[v].operands[1];
    const AxisSet axes = nodes_[v].axes;
    for (const auto& [inner, other] : {std::pair(x, y), std::pair(y, x)}) {
      const Form pair{row_of(inner), row_of(v)};
      if (x != y && is_inlined(inner, axes) && number_of(pair) < kernels::forms.size())
        return form(pair, {nodes_[inner].operands[0], nodes_[inner].operands[1], other}, axes);
    }
    return form({row_of(v)}, {x, y}, axes);
  }

  KernelCall form(const Form& kind, const std::vector<Value>& operands, AxisSet axes) {
    for (const Value operand : operands) compute(operand);
    return {.kind = KernelCall::Kind::form, .operands = operands, .form = number_of(kind), .axes = axes};
  }

  const std::vector<Expression::Node>& nodes_;
  std::vector<int> uses_;
  std::vector<bool> is_computed_ = std::vector<bool>(nodes_.size());
  const NestTiling& tiling_;
};

}  // namespace

Reach reach_of(const Access& access, const NestTiling& tiling) {
  const AxisSet axes = set_of(access.axes);
  if (!access.windows)
    return tiling.turned != 0 && axes[tiling.turned] && axes[tiling.order.back()] ? Reach::transposed : Reach::directly;
  constexpr Index least_channels = 32;  // Fewer are not worth a loop of their own.
  const auto channels = static_cast<std::size_t>(access.axes[1]);
  const bool has_rows =
      tiling.tile[channels] >= least_channels && channels == tiling.order.back() && tiling.side_by_side[channels];
  return has_rows ? Reach::by_table : Reach::by_strips;
}

std::vector<KernelCall> select_kernels(const Expression& expression, const NestTiling& tiling, const NestTasks& tasks) {
  Selection selection(expression, tiling);
  for (const auto& [access, value] : expression.stores)
    selection.store(access, value, tasks.outputs[access.array].is_added_to);
  return selection.calls;
}

}  // namespace tarn::core::fast
