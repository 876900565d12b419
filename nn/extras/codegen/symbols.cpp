#include "symbols.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>

#include <cmath>

#include "../onnx/out/builder.hpp"

namespace tarn::codegen {
namespace {

// Rounding errors grow with the length of a sum.
constexpr Index longest_float_sum = 1024;

int last_long_axis(const Shape& shape) {
  int axis = shape.size() - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

// Where x's inner axis is, once x is broadcast to a shape.
int inner_axis_in(const Symbol* x, const Shape& shape) {
  return x->inner_axis < 0 ? -1 : x->inner_axis + shape.size() - x->rank();
}

// A long table that goes in a few straight runs, as that of padding does, is cheaper as an expression.
std::string as_straight_runs(const std::vector<Index>& table) {
  constexpr int most_runs = 3;
  std::string pattern;
  Index start = 0;
  for (int run = 0; run < most_runs && start + 1 < std::ssize(table); ++run) {
    const Index* const values = table.data();
    const Index slope = values[start + 1] - values[start];
    Index end = start + 1;
    while (end < std::ssize(table) && values[end] - values[end - 1] == slope) ++end;
    if (std::abs(slope) > 2) return "";  // The products might leave an int.
    const std::string line = text(values[start] - slope * start, slope < 0 ? " - $0" : " + $0",
                                  std::abs(slope) == 1 ? "" : text(" * ", std::abs(slope)));
    if (end == std::ssize(table)) return pattern + line;
    pattern += text("$0 < ", end, " ? ", line, " : ");
    start = end;
  }
  return "";
}

Offset position_from(Step& step, Symbol* positions, const Position& at, Index length) {
  return step.bounded(text("@within($0, ", length - 1, ')'), {step.read(positions, at)}, 0, length - 1);
}

Symbol* reduce_axis(Symbol* x, Reduction reduction, int axis) {
  const Index length = x->shape[axis];
  if (length == 1) return x;
  const bool is_sum = reduction == Reduction::sum;
  const Type type = is_sum && x->type == Type::f32 && length > longest_float_sum ? Type::f64 : x->type;
  Shape shape = x->shape;
  shape[axis] = 1;
  const auto element = [=](Step& step, const Position& at) {
    Scope* body = step.scope_of(at);
    Position from = at;
    from.data()[axis] = step.loop(body, length);
    const auto [initial, pattern] = fold_for(step, reduction, type);
    return step.fold(at, initial, body, pattern, {step.read(x, from)});
  };
  Symbol result{.kind = Symbol::formula, .shape = shape, .type = type, .element = element};
  if (x->inner_axis != axis)
    std::tie(result.inner_axis, result.follows_lanes) = std::pair(x->inner_axis, x->follows_lanes);
  return cast(add_symbol(*x->table, result), x->type);
}

Symbol* copy_of(Symbol* x) {
  Symbol* const copy = map("$0", {x});
  copy->kind = Symbol::copy;
  return copy;
}

}  // namespace

Term* Step::read(Symbol* symbol, const Position& at, bool is_repeated, int whole_axes) {
  const auto [known, is_new] = asked_.try_emplace({symbol, at, whole_axes}, symbol->requests.size());
  const int depth = serving != nullptr ? serving->depth + 1 : 0;
  if (is_new) symbol->requests.push_back({this, at, blank(symbol->type, at), false, whole_axes, depth});
  Request& request = symbol->requests[known->second];
  request.is_repeated |= is_repeated || (serving != nullptr && serving->is_repeated);
  return request.term;
}

Term* Step::read_broadcast(Symbol* symbol, const Position& at, bool is_repeated) {
  Position own(at.end() - symbol->rank(), at.end());
  for (int axis = 0; axis < symbol->rank(); ++axis) {
    if (symbol->shape[axis] == 1) own.data()[axis] = {};
  }
  return read(symbol, own, is_repeated);
}

Type type_for(DType dtype) {
  return dtype == float64 ? Type::f64 : dtype == float32 ? Type::f32 : dtype == int64 ? Type::i64 : Type::u8;
}

Symbol* add_symbol(SymbolTable& table, Symbol symbol) {
  check(symbol.shape.numel() < Index{1} << 28, "a tensor of shape ", symbol.shape,
        " is too large; the limit is 2^28 elements");
  symbol.table = &table;
  symbol.layers = table.layers;
  symbol.follows_lanes |= symbol.needs_lanes;
  if (!symbol.follows_lanes && (symbol.inner_axis < 0 || symbol.shape[symbol.inner_axis] == 1))
    symbol.inner_axis = last_long_axis(symbol.shape);
  return &table.symbols.emplace_back(std::move(symbol));
}

Symbol* constant(SymbolTable& table, const Tensor& values, Type type, const std::string& name) {
  const Tensor distinct = onnx::without_repeats(values);
  const bool is_long_list = !is_real(type) && distinct.dim() == 1 && distinct.numel() > 64 &&
                            abs(distinct.to(float64)).max().item<double>() <= static_cast<double>(2 * distinct.numel());
  const std::string runs = is_long_list ? as_straight_runs(distinct.to_vector<Index>()) : "";
  Symbol symbol{.kind = Symbol::constant, .shape = distinct.shape(), .type = type, .values = distinct, .name = name};
  if (!runs.empty()) {
    symbol.kind = Symbol::view;
    symbol.element = [=](Step& step, const Position& at) { return step.term(type, runs, {step.term(at[0])}); };
  }
  return expand(add_symbol(table, symbol), values.shape());
}

Symbol* number(const Symbol* like, double value) {
  return constant(*like->table, full({}, value, float64), like->type);
}

Symbol* map(const std::string& pattern, const Symbols& inputs, std::optional<Type> given_type) {
  const Type type = given_type.value_or(inputs[0]->type);
  Shape shape;
  for (const Symbol* x : inputs) shape = core::broadcast("broadcast", shape, x->shape);
  const auto element = [=](Step& step, const Position& at) {
    Terms arguments;
    for (Symbol* x : inputs) arguments.push_back(step.read_broadcast(x, at));
    Term* const value = step.term(type, pattern, arguments);
    // C computes with bytes as ints.
    const bool may_overflow = type == Type::u8 && pattern.find_first_of("+-*") < pattern.find('(');
    return may_overflow ? step.term(type, "(uint8_t)$0", {value}) : value;
  };
  const Symbol* leader = *std::ranges::max_element(
      inputs, {}, [](const Symbol* x) { return std::pair(x->shape.numel(), x->follows_lanes); });
  return add_symbol(*leader->table, {.kind = Symbol::formula,
                                     .shape = shape,
                                     .type = type,
                                     .element = element,
                                     .inner_axis = inner_axis_in(leader, shape),
                                     .follows_lanes = leader->follows_lanes});
}

Symbol* cast(Symbol* x, Type type) {
  if (x->type == type) return x;
  const bool truncates = is_real(x->type) && !is_real(type);
  Symbol* const y = map(text('(', name_in_c(type), ')', truncates ? "@whole($0)" : "$0"), {x}, type);
  return bytes_in(type) >= bytes_in(x->type) ? as_view(y) : y;
}

Symbol* counting(const Symbol* like, int axis) {
  const auto element = [=](Step& step, const Position& at) { return step.term(at.data()[axis]); };
  Shape shape = Shape::filled(like->rank(), 1);
  shape[axis] = like->shape[axis];
  return add_symbol(*like->table, {.kind = Symbol::view, .shape = shape, .type = Type::i32, .element = element});
}

Symbol* view(Symbol* x, const Shape& shape, int inner_axis, std::function<Position(Step&, const Position&)> source) {
  const auto element = [x, source = std::move(source)](Step& step, const Position& at) {
    return step.read(x, source(step, at));
  };
  return add_symbol(*x->table, {.kind = Symbol::view,
                                .shape = shape,
                                .type = x->type,
                                .element = element,
                                .inner_axis = inner_axis,
                                .follows_lanes = x->follows_lanes && inner_axis >= 0});
}

Symbol* reshape(Symbol* x, const Shape& shape) {
  if (shape == x->shape) return x;
  // The inner axis stays if one has the same size, and as many elements before it.
  int inner_axis = -1;
  for (int axis = 0; x->inner_axis >= 0 && inner_axis < 0 && axis < shape.size(); ++axis) {
    if (shape[axis] == x->shape[x->inner_axis] && shape.sub(0, axis).numel() == x->shape.sub(0, x->inner_axis).numel())
      inner_axis = axis;
  }
  const Shape strides = core::dense_strides(shape, core::order_of(Layout::planar, shape.size()));
  return view(x, shape, inner_axis, [=](Step& step, const Position& at) {
    Position from(static_cast<std::size_t>(x->rank()));
    Offset rest = offset_of(at, strides);
    const int first =
        static_cast<int>(std::ranges::find_if(x->shape, [](Index size) { return size > 1; }) - x->shape.begin());
    for (int axis = x->rank() - 1; axis > first; --axis)
      std::tie(rest, from.data()[axis]) = step.quotient_and_remainder(rest, std::max<Index>(x->shape[axis], 1));
    if (first < x->rank()) from.data()[first] = rest;
    return from;
  });
}

Symbol* permute(Symbol* x, const Shape& axes) {
  Shape shape;
  int inner_axis = -1;
  for (const Index axis : axes) {
    if (axis == x->inner_axis) inner_axis = shape.size();
    shape.push_back(x->shape[axis]);
  }
  return view(x, shape, inner_axis, [=](Step&, const Position& at) {
    Position from = at;
    for (int axis = 0; axis < axes.size(); ++axis) from.data()[axes[axis]] = at.data()[axis];
    return from;
  });
}

Symbol* expand(Symbol* x, const Shape& shape) {
  if (shape == x->shape) return x;
  Symbol* const y = view(x, shape, inner_axis_in(x, shape), {});
  y->element = [x](Step& step, const Position& at) { return step.read_broadcast(x, at); };
  return y;
}

Symbol* slice(Symbol* x, int axis, Index start, Index count, Index step) {
  Shape shape = x->shape;
  shape[axis] = count;
  return view(x, shape, x->inner_axis, [=](Step&, Position at) {
    at.data()[axis] = at.data()[axis] * step + start;
    return at;
  });
}

// The padding reads the nearest element and throws it away, so no term is ever out of bounds, wherever it is moved.
Symbol* pad(Symbol* x, const Shape& before, const Shape& shape, double fill) {
  if (x->shape.numel() == 0) return expand(number(x, fill), shape);
  Symbol* const y = view(x, shape, x->inner_axis, {});
  y->element = [=](Step& step, Position at) {
    Term* inside = nullptr;
    for (int axis = 0; axis < shape.size(); ++axis) {
      Offset& place = at.data()[axis] = at.data()[axis] - before[axis];
      const Index last = x->shape[axis] - 1;
      if (place.least() >= 0 && place.most() <= last) continue;
      Term* const wanted = step.term(place);
      place = step.bounded(text("@within($0, ", last, ')'), {wanted}, 0, last);
      Term* const is_same = step.term(Type::u8, "$0 == $1", {wanted, step.term(place)});
      inside = inside == nullptr ? is_same : step.term(Type::u8, "$0 && $1", {inside, is_same});
    }
    Term* const value = step.read(x, at);
    return inside == nullptr ? value : step.term(x->type, "$0 ? $1 : " + literal(fill, x->type), {inside, value});
  };
  return y;
}

Symbol* concat(const Symbols& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const Symbol* largest = *std::ranges::max_element(parts, {}, [](const Symbol* x) { return x->shape.numel(); });
  Shape shape = largest->shape;
  shape[axis] = 0;
  for (const Symbol* part : parts) shape[axis] += part->shape[axis];
  return add_symbol(*largest->table, {.kind = Symbol::joined,
                                      .shape = shape,
                                      .type = largest->type,
                                      .inner_axis = largest->inner_axis,
                                      .parts = parts,
                                      .axis = axis});
}

Symbol* gather_slices(Symbol* x, int axis, Symbol* positions) {
  Shape shape = x->shape.without(axis);
  for (int i = 0; i < positions->rank(); ++i) shape = shape.with(axis + i, positions->shape[i]);
  const int inner_axis = x->inner_axis > axis ? x->inner_axis + positions->rank() - 1 : x->inner_axis;
  return view(x, shape, x->inner_axis == axis && positions->rank() == 0 ? -1 : inner_axis,
              [=](Step& step, Position at) {
                const auto first = at.begin() + axis, end = first + positions->rank();
                const Offset place = position_from(step, positions, {first, end}, x->shape[axis]);
                at.insert(at.erase(first, end), place);
                return at;
              });
}

Symbol* gather(Symbol* x, int axis, Symbol* positions) {
  return view(x, positions->shape, x->inner_axis, [=](Step& step, Position at) {
    at.data()[axis] = position_from(step, positions, at, x->shape[axis]);
    return at;
  });
}

std::pair<Term*, std::string> fold_for(Step& step, Reduction reduction, Type type) {
  if (reduction == Reduction::sum) return {step.term(type, "0"), "~ += $0"};
  const bool is_max = reduction == Reduction::max;
  std::string weakest = is_max ? "-INFINITY" : "INFINITY";
  if (type == Type::u8) weakest = is_max ? "0" : "255";
  if (type == Type::i32 || type == Type::i64) weakest = text("INT", 8 * bytes_in(type), is_max ? "_MIN" : "_MAX");
  return {step.term(type, weakest), is_max ? "~ = @max(~, $0)" : "~ = @min(~, $0)"};
}

Symbol* reduce(Symbol* x, Reduction reduction, const Shape& axes) {
  for (int i = axes.size() - 1; i >= 0; --i) x = reduce_axis(x, reduction, static_cast<int>(axes[i]));
  return x;
}

Symbol* procedure(const std::string& name, const Symbols& inputs, const Shape& shape, Type type, int whole_axes,
                  const std::vector<Index>& numbers) {
  Symbols stored;
  std::string call = '@' + name + '(';
  for (Symbol* x : inputs) {
    call += text('$', stored.size(), ", ");
    stored.push_back(x->kind == Symbol::constant ? x : copy_of(x));
  }
  call += text('$', stored.size(), ", ", joined(numbers), ')');
  const int outer_axes = shape.size() - whole_axes;
  const auto element = [=](Step& step, const Position& at) {
    Terms addresses;
    for (Symbol* x : stored) {
      Position start(static_cast<std::size_t>(x->rank()));
      for (int axis = 0; axis < outer_axes; ++axis)
        start.data()[axis] = x->shape[axis] == 1 ? Offset() : at.data()[axis];
      addresses.push_back(step.read(x, start, false, x->rank() - outer_axes));
    }
    return step.term(type, call, addresses);
  };
  return add_symbol(
      *inputs[0]->table,
      {.kind = Symbol::procedure, .shape = shape, .type = type, .element = element, .whole_axes = whole_axes});
}

void add_output(Symbol* x, Index at) { copy_of(cast(x, Type::f32))->port_at = at; }

}  // namespace tarn::codegen
