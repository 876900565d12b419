#include "fast/nest/selection.hpp"

namespace tarn::core::fast {
namespace {

using kernels::Form, kernels::Sink;

// Works back from the stores. A value is computed when it is first needed, unless its user's kernel can do that too.
class Selection {
 public:
  using Value = Expression::Value;
  using Kind = Expression::Kind;

  Selection(const Expression& expression, const std::function<bool(const Access&)>& is_in_place)
      : nodes_(expression.nodes), uses_(expression.count_uses()), is_in_place_(is_in_place) {}

  void store(const Access& access, Value v, bool adds) {
    const AxisSet axes = set_of(access.axes);
    KernelCall call{KernelCall::Kind::add_windows, {v}};
    if (access.windows && !is_in_place_(access)) {
      compute_plainly(v);
    } else if (!adds && uses_[v] == 1 && nodes_[v].axes == axes && !nodes_[v].operands.empty()) {
      call = call_for(v);
    } else {
      call = form_for(v, axes);
      call.sink = adds ? Sink::add : Sink::store;
    }
    call.output = &access;
    calls.push_back(call);
  }

  std::vector<KernelCall> calls;

 private:
  void compute(Value v) {
    const Expression::Node& node = nodes_[v];
    const bool lies_ready = node.operands.empty() && (!node.access.windows || is_in_place_(node.access));
    if (is_computed_[v] || lies_ready) return;
    KernelCall call = node.kind == Kind::load ? KernelCall{KernelCall::Kind::take_windows, {v}} : call_for(v);
    add(call, v);
  }

  // Only forms can take windows where they lie. For other kernels, they are copied after all.
  void compute_plainly(Value v) {
    compute(v);
    if (nodes_[v].access.windows && !is_computed_[v]) add({.kind = KernelCall::Kind::form, .operands = {v}, .axes = nodes_[v].axes}, v);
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
    const bool has_form = nodes_[v].kind == Kind::map && nodes_[v].formula == row && number_of({row}) < kernels::forms.size();
    return has_form ? std::optional(row) : std::nullopt;
  }

  // A difference or a comparison is quicker done twice than stored.
  bool is_inlined(Value v, AxisSet axes) const {
    const int most_uses = row_of(v) == Binary::sub || row_of(v) == Binary::if_equal ? 2 : 1;
    return row_of(v) && !is_computed_[v] && uses_[v] <= most_uses && nodes_[v].axes == axes;
  }

  KernelCall form_for(Value v, AxisSet axes) { return is_inlined(v, axes) ? form_of(v) : form({}, {v}, axes); }

  // The outer rows of the pairs are commutative.
  KernelCall form_of(Value v) {
    const auto& [x, y] = std::pair(nodes_[v].operands[0], nodes_[v].operands[1]);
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
  const std::function<bool(const Access&)>& is_in_place_;
};

}  // namespace

std::vector<KernelCall> select_kernels(const Expression& expression, const std::function<bool(const Access&)>& is_in_place,
                                       const std::function<bool(std::size_t)>& is_added_to) {
  Selection selection(expression, is_in_place);
  for (const auto& [access, value] : expression.stores) selection.store(access, value, is_added_to(access.array));
  return selection.calls;
}

}  // namespace tarn::core::fast
