// Writes a region down as expressions. It is a small tape: each op adds the steps of its value, and leaves a function
// that adds those of its gradient. Both follow the op's own in ops/, also in how they treat ties and NaN.
#include <tarn/autograd/ops/elementwise.hpp>
#include <tarn/autograd/ops/reductions.hpp>
#include <tarn/autograd/ops/windows.hpp>

#include <deque>
#include <map>

#include "formula_op.hpp"

namespace tarn::graph {
namespace {

using core::Access, core::AxisSet, core::Binary, core::Formula, core::Reduce, core::Unary;
using Expr = core::Expression::Value;

class ExpressionTape {
 public:
  ExpressionTape(const Region& region, Index parts) : region_(region), e_{region.sizes, region.whole} {
    if (parts > 1) e_.sizes[region.axes.back()[0]] /= parts;
  }

  void write(Expressions& expressions) {
    Term& result = term_of(region_.variables.size() - 1, no_windows);
    expressions.constants = constants_;
    expressions.value = e_;
    expressions.value.store({0, region_.axes.back()}, result.value);

    const std::size_t seed = region_.inputs.size() + constants_.size();
    send(result, e_.load({seed, region_.axes.back()}), result.axes);
    for (auto term = terms_.rbegin(); term != terms_.rend(); ++term) {
      if (term->grad) term->source ? e_.store(*term->source, *term->grad) : term->backward(*term->grad);
    }
    const std::vector<int> uses = e_.count_uses();
    expressions.is_needed.resize(seed + 1);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] > 0 && e_.nodes[i].kind == core::Expression::Kind::load)
        expressions.is_needed[e_.nodes[i].access.array] = true;
    }
    // The result need not be worked out again, if an op keeps it anyway.
    if (region_.result().is_saved && e_.nodes[result.value].axes == result.axes) {
      const Expr kept = e_.load({seed + 1, region_.axes.back()});
      e_.nodes[result.value] = core::Expression::Node(e_.nodes[kept]);
    }
    expressions.gradients = e_;
  }

 private:
  // A tensor on the tape.
  struct Term {
    Expr value;
    AxisSet axes;  // Its value may lack some, and is then repeated along them. So may its gradient.
    bool requires_grad = false;
    std::function<void(Expr grad)> backward{};
    std::optional<Access> source{};  // Of an input.
    std::optional<Expr> grad{};
  };
  static constexpr std::size_t no_windows = 0;

  Term& add(Term term) { return terms_.emplace_back(std::move(term)); }
  Term& constant(double number) { return add({e_.constant(number), {}}); }
  Expr map(const Formula& formula, std::vector<Expr> operands) { return e_.map(formula, std::move(operands)); }
  Expr times(Expr x, Expr y) { return map(Binary::mul, {x, y}); }
  Expr over(Expr x, Expr y) { return map(Binary::div, {x, y}); }
  Expr minus(Expr x, Expr y) { return map(Binary::sub, {x, y}); }
  Expr total(Expr x, AxisSet axes) { return e_.reduce(Reduce::sum, x, axes); }

  // Adds a gradient that has the axes `from`. What is summed across tiles goes straight to memory.
  void send(Term& to, Expr grad, AxisSet from) {
    if (!to.requires_grad) return;
    const AxisSet summed = from & ~to.axes;
    grad = total(grad, summed);
    if ((summed & ~e_.whole).any()) return e_.store(to.source.value(), grad);
    to.grad = to.grad ? map(Binary::add, {*to.grad, grad}) : grad;
  }

  // A variable as it is, or as the windows that give the variable `seen_by` see it.
  Term& term_of(std::size_t v, std::size_t seen_by) {
    Term*& known = known_[{v, seen_by}];
    if (known != nullptr) return *known;
    known = v < region_.inputs.size() ? &input(v, seen_by) : &result_of(v, seen_by);
    return *known;
  }

  const ops::Windows& windows_of(std::size_t v) const {
    return *region_.members[v - region_.inputs.size()].op->as<ops::Windows>();
  }

  Access through_windows(std::size_t array, const Shape& own_axes, std::size_t seen_by, double fill) const {
    Shape axes = region_.axes[seen_by];
    std::copy_n(own_axes.begin(), 2, axes.begin());
    return {array, axes, Access::Windows{windows_of(seen_by).geometry.axes, windows_of(seen_by).layout, fill}};
  }

  // An input that was expanded is read as it was before. Windows would need all of it.
  Shape axes_in_memory(std::size_t v) const {
    Shape axes = region_.axes[v];
    if (std::ranges::count(region_.members, Part::windows, &Region::Member::part) > 0) return axes;
    for (int axis = 0; axis < axes.size(); ++axis)
      axes[axis] = region_.variables[v].array.strides()[axis] == 0 ? 0 : axes[axis];
    return axes;
  }

  Term& load(const Access& access, bool requires_grad, const std::optional<Shape>& read_along = {}) {
    const auto same = std::ranges::find(terms_, std::optional(access), &Term::source);
    if (same != terms_.end()) return *same;
    const Expr value = e_.load({access.array, read_along.value_or(access.axes), access.windows});
    return add({value, core::set_of(access.axes), requires_grad, {}, access});
  }

  Term& input(std::size_t v, std::size_t seen_by) {
    const bool requires_grad = region_.variables[v].requires_grad;
    if (seen_by == no_windows) return load({v, region_.axes[v]}, requires_grad, axes_in_memory(v));
    if (has_pixels_of(windows_of(seen_by).geometry.input, region_.variables[v].shape()))
      return load(through_windows(v, region_.axes[v], seen_by, windows_of(seen_by).fill), requires_grad);
    // It is the same for all pixels. What the formula gives in the padding must not reach its gradient.
    Term& same_everywhere = load({v, region_.axes[v]}, requires_grad);
    return requires_grad ? padded(same_everywhere, seen_by, 0) : same_everywhere;
  }

  // x where a tap is inside the image, and else `fill`.
  Term& padded(Term& x, std::size_t seen_by, double fill) {
    const core::Geometry& geometry = windows_of(seen_by).geometry;
    const auto is_inside = [](const core::Axis& axis) {
      return axis.before <= 0 && (axis.output - 1) * axis.stride - axis.before + axis.span() <= axis.input;
    };
    if (std::ranges::all_of(geometry.axes, is_inside)) return x;
    Term*& inside = masks_[seen_by];
    if (inside == nullptr) {
      inside = &load(through_windows(region_.inputs.size() + constants_.size(), {0, 0}, seen_by, 0), false);
      constants_.push_back(Array::full(e_.shape_of(inside->source.value()), 1, region_.result().dtype()));
    }
    Term& result = where(*inside, x, constant(fill), core::set_of(region_.axes[seen_by]));
    result.requires_grad = x.requires_grad;
    return result;
  }

  Term& result_of(std::size_t v, std::size_t seen_by) {
    const Region::Member& member = region_.members[v - region_.inputs.size()];
    const bool requires_grad = region_.variables[v].requires_grad;
    if (member.part == Part::view || member.part == Part::windows) {
      const std::size_t operand = member.operands[0];
      Term* x = &term_of(operand, member.part == Part::windows ? v : seen_by);
      if (member.part == Part::windows && operand >= region_.inputs.size()) x = &padded(*x, v, windows_of(v).fill);
      return requires_grad ? *x : add({x->value, x->axes});
    }
    std::vector<Term*> in;
    for (const std::size_t operand : member.operands) in.push_back(&term_of(operand, seen_by));
    const AxisSet domain = core::set_of(seen_by == no_windows ? member.domain : region_.axes[seen_by]);
    Term& result = apply(*member.op, in, domain, member.reduced);
    result.requires_grad = requires_grad;
    return result;
  }

  Term& apply(const Op& op, const std::vector<Term*>& in, AxisSet domain, AxisSet reduced) {
    Term &x = *in.front(), &y = *in.back();
    if (const auto formula = op.elementwise())
      return formula->is_binary ? binary(*formula, x, y, domain) : unary(*formula, x, domain);
    if (op.as<ops::Where>() != nullptr) return where(*in[2], *in[0], *in[1], domain);
    if (const auto* comparison = op.as<ops::Comparison>()) {
      constexpr std::array rows{Binary::if_equal, Binary::count_unequal, Binary::if_less, Binary::if_at_most};
      return add({map(rows.at(static_cast<std::size_t>(comparison->op)), {x.value, y.value}), domain});
    }
    if (const auto* summed = op.as<ops::BinaryOp>()) {
      Term& terms = binary({summed->op, Formula::value, summed->a}, x, y, domain);
      terms.requires_grad = true;
      return sum(terms, domain, reduced);
    }
    if (op.as<ops::Sum>() != nullptr) return sum(x, domain, reduced);
    if (const auto* pick = op.as<ops::SharedPick>()) return extreme(pick->extreme.value(), x, domain, reduced);
    if (const auto* softmax_op = op.as<ops::Softmax>()) return softmax(softmax_op->log, x, domain, reduced);
    return variance(*op.as<ops::Variance>(), x, domain, reduced);
  }

  Term& unary(const Formula& formula, Term& x, AxisSet domain) {
    const Expr y = map(formula, {x.value});
    const auto backward = [=, this, &x](Expr g) {
      if (formula.is(Unary::exp)) return send(x, times(g, y), domain);
      const core::Uses uses = core::gradient_uses(static_cast<Unary>(formula.row));
      const Expr used = uses == core::Uses::x ? x.value : uses == core::Uses::y ? y : g;
      send(x, map(formula.with(Formula::x_grad), {used, g}), domain);
    };
    return add({y, domain, false, backward});
  }

  // The commonest rows have gradients that read less than the table's, or that sum before they divide.
  Term& binary(const Formula& formula, Term& x, Term& y, AxisSet domain) {
    const Expr z = map(formula, {x.value, y.value});
    const auto backward = [=, this, &x, &y](Expr g) {
      const AxisSet in_tile = domain & ~y.axes & e_.whole;
      const auto take_from_y = [&](Expr amount) { send(y, map(Unary::neg, {amount}), domain & ~in_tile); };
      if (formula.is(Binary::add)) {
        send(x, g, domain);
        send(y, g, domain);
      } else if (formula.is(Binary::mul)) {
        send(x, times(g, y.value), domain);
        send(y, times(g, x.value), domain);
      } else if (formula.is(Binary::sub) || formula.is(Binary::exp_of_difference)) {
        const Expr slope = formula.is(Binary::sub) ? g : times(g, z);
        send(x, slope, domain);
        take_from_y(total(slope, in_tile));
      } else if (formula.is(Binary::div)) {
        const Expr slope = over(g, y.value);
        send(x, slope, domain);
        take_from_y(over(total(times(slope, x.value), in_tile), y.value));
      } else {
        send(x, map(formula.with(Formula::x_grad), {x.value, y.value, g}), domain);
        send(y, map(formula.with(Formula::y_grad), {x.value, y.value, g}), domain);
      }
    };
    return add({z, domain, false, backward});
  }

  Term& where(const Term& condition, Term& yes, Term& no, AxisSet domain) {
    const auto backward = [=, this, holds = condition.value, &yes, &no](Expr g) {
      send(yes, e_.where(holds, g, e_.constant(0)), domain);
      send(no, e_.where(holds, e_.constant(0), g), domain);
    };
    return add({e_.where(condition.value, yes.value, no.value), domain, false, backward});
  }

  Term& sum(Term& x, AxisSet domain, AxisSet reduced) {
    return add({total(x.value, reduced), domain & ~reduced, false, [=, this, &x](Expr g) { send(x, g, domain); }});
  }

  Term& extreme(Reduce op, Term& x, AxisSet domain, AxisSet reduced) {
    const Expr y = e_.reduce(op, x.value, reduced);
    const auto backward = [=, this, &x](Expr g) {
      const Expr is_picked = map(Binary::if_equal, {x.value, y});
      send(x, times(is_picked, over(g, total(is_picked, reduced))), domain);
    };
    return add({y, domain & ~reduced, false, backward});
  }

  Term& softmax(bool log, Term& x, AxisSet domain, AxisSet reduced) {
    const Expr top = e_.reduce(Reduce::max, x.value, reduced);
    const Expr powers = map(Binary::exp_of_difference, {x.value, top});
    const Expr all = total(powers, reduced);
    const Expr shares = times(powers, over(e_.constant(1), all));
    const auto backward = [=, this, &x](Expr g) {
      send(x,
           log ? minus(g, times(shares, total(g, reduced))) : times(shares, minus(g, total(times(g, shares), reduced))),
           domain);
    };
    return add({log ? minus(minus(x.value, top), map(Unary::log, {all})) : shares, domain, false, backward});
  }

  Term& variance(const ops::Variance& op, Term& x, AxisSet domain, AxisSet reduced) {
    const Expr freedom = e_.constant(op.freedom), count = e_.constant(static_cast<double>(op.reduced.count));
    // The mean is taken about a first guess, so that a constant's is exact.
    const Expr guess = op.takes_root ? e_.reduce(Reduce::max, x.value, reduced) : over(total(x.value, reduced), count);
    const Expr mean = map(Binary::add, {guess, over(total(minus(x.value, guess), reduced), count)});
    const Expr centred = minus(x.value, mean);
    Expr y = over(total(map(Binary::squared_error, {x.value, mean}), reduced), freedom);
    if (op.takes_root) {  // The squares may leave float32's range where the result does not.
      const Expr largest = e_.reduce(Reduce::max, map(Unary::abs, {centred}), reduced);
      const Expr scale = map({Unary::clamp, Formula::value, 1e-30, 1e30}, {largest});
      const Expr scaled = times(centred, over(e_.constant(1), scale));
      y = times(map(Unary::sqrt, {over(total(times(scaled, scaled), reduced), freedom)}), scale);
    }
    const auto backward = [=, this, &x, takes_root = op.takes_root](Expr g) {
      const Expr share = over(g, freedom);
      const Expr slope = takes_root ? e_.where(y, over(share, y), e_.constant(0)) : times(share, e_.constant(2));
      send(x, times(centred, slope), domain);
    };
    return add({y, domain & ~reduced, false, backward});
  }

  const Region& region_;
  core::Expression e_;
  std::deque<Term> terms_;  // Each comes after its operands.
  std::map<std::pair<std::size_t, std::size_t>, Term*> known_;
  std::map<std::size_t, Term*> masks_;  // By windows: 1 where a tap is inside the image.
  std::vector<Array> constants_;
};

}  // namespace

Expressions::Expressions(const Region& region, Index parts) { ExpressionTape(region, parts).write(*this); }

}  // namespace tarn::graph
