// The symbols that have most of a model's work: convolutions, products of matrices, and pooling. Their lanes lie along
// the channels, so that a window's bounds and an input's value serve a whole block.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>

#include <numbers>

#include "symbols.hpp"

namespace tarn::codegen {
namespace {

// Loops over the taps of a window that lie in the input.
struct WindowLoops {
  WindowLoops(Step& step, const Position& at, const WindowAxes& axes) : body(step.scope_of(at)), pixel(at), tap(at) {
    for (std::size_t a = 0; a < axes.size(); ++a) {
      const core::Axis& axis = axes[a];
      const Offset start = at[a + 2] * axis.stride - axis.before;
      // How many taps lie less than so many cells from the window's start.
      const auto taps_before = [&](const Offset& cells) {
        const std::string rounded_up =
            axis.dilation == 1 ? "$0" : text("($0 + ", axis.dilation - 1, ") / ", axis.dilation);
        return step.bounded(text("@within(", rounded_up, ", ", axis.kernel, ')'), {step.term(cells)}, 0, axis.kernel);
      };
      const bool starts_inside = start.least() >= 0, ends_inside = start.most() + axis.span() <= axis.input;
      const Offset first = starts_inside ? Offset() : taps_before(start * -1);
      const Offset end = ends_inside ? axis.kernel : taps_before(Offset(axis.input) - start);
      tap[a + 2] =
          starts_inside && ends_inside ? step.loop(body, axis.kernel) : step.loop(body, axis.kernel, first, end);
      pixel[a + 2] = start + tap[a + 2] * axis.dilation;
    }
  }

  Scope* body;
  Position pixel, tap;  // In the input and in a weight. Their first two are left as in the output.
};

Symbol* windowed(Symbol* x, Index channels, const WindowAxes& axes, decltype(Symbol::element) element) {
  Shape shape{x->shape[0], channels};
  for (const core::Axis& axis : axes) shape.push_back(axis.output);
  return add_symbol(*x->table, {.kind = Symbol::formula,
                                .shape = shape,
                                .type = x->type,
                                .element = std::move(element),
                                .inner_axis = 1,
                                .needs_lanes = true});
}

Term* sum_of_products(Step& step, const Position& at, Term* bias, Scope* body, Term* x, Term* weight) {
  return step.fold(at, bias != nullptr ? bias : step.term(x->type, "0"), body, multiply_add, {x, weight});
}

}  // namespace

Symbol* convolve(Symbol* x, Symbol* weight, Symbol* bias, const WindowAxes& axes, Index groups) {
  Symbol* const y = windowed(x, weight->shape[0], axes, [=](Step& step, const Position& at) {
    WindowLoops window(step, at, axes);
    const Offset channel = step.loop(window.body, weight->shape[1]);
    const Offset group = step.quotient_and_remainder(at[1], weight->shape[0] / groups).first;
    window.pixel[1] = group * weight->shape[1] + channel;
    window.tap[0] = at[1];
    window.tap[1] = channel;
    return sum_of_products(step, at, bias != nullptr ? step.read(bias, {at[1]}) : nullptr, window.body,
                           step.read(x, window.pixel, true), step.read(weight, window.tap, true));
  });
  y->multiply_adds = y->shape.numel() * weight->shape.without(0).numel();
  return y;
}

// Each output takes the taps that would have reached it.
Symbol* convolve_transposed(Symbol* x, Symbol* weight, const WindowAxes& axes, Index groups) {
  WindowAxes backwards = axes;
  for (core::Axis& axis : backwards) axis.output = axis.input;
  Symbol* const y = windowed(x, weight->shape[1] * groups, backwards, [=](Step& step, const Position& at) {
    Scope* body = step.scope_of(at);
    Position pixel = at, tap = at;
    for (std::size_t a = 0; a < axes.size(); ++a) {
      const core::Axis& axis = axes[a];
      tap[a + 2] = step.loop(body, axis.kernel);
      Term* const start = step.term(at[a + 2] + axis.before - tap[a + 2] * axis.dilation);
      pixel[a + 2] =
          step.bounded(text("@within($0 / ", axis.stride, ", ", axis.output - 1, ')'), {start}, 0, axis.output - 1);
      step.condition(body, "$0 == $1", {step.term(pixel[a + 2] * axis.stride), start});
    }
    const Index per_group = weight->shape[0] / groups;
    const auto [group, filter] = step.quotient_and_remainder(at[1], weight->shape[1]);
    pixel[1] = tap[0] = group * per_group + step.loop(body, per_group);
    tap[1] = filter;
    return sum_of_products(step, at, nullptr, body, step.read(x, pixel, true), step.read(weight, tap, true));
  });
  y->multiply_adds = x->shape.numel() * weight->shape.without(0).numel();
  return y;
}

Symbol* short_time_fourier(Symbol* x, const Tensor& window, const core::Axis& axis) {
  const Index signals = x->shape[0], length = axis.kernel, frequencies = length / 2 + 1;
  Symbol* const frames = view(x, {signals, axis.output, length}, 2, [=](Step&, const Position& at) {
    return Position{at[0], {}, at[1] * axis.stride + at[2]};
  });
  const Tensor angles = arange(length, float64) * (2 * std::numbers::pi) / length;
  const Symbols inputs{map("$0 * $1", {frames, constant(*x->table, window, x->type)}),
                       constant(*x->table, stack({cos(angles), sin(angles)}, 1).reshape({1, 1, -1}), x->type)};
  Symbol* const sums = procedure("fft", inputs, {signals, axis.output, 4 * length}, x->type, 1, {length});
  for (Index rest = length, factor = 2; rest > 1; rest /= factor) {
    while (rest % factor != 0) ++factor;
    sums->multiply_adds += 4 * (factor - 1) * frames->shape.numel();
  }
  return view(sums, {signals, 2 * frequencies, axis.output}, 1, [=](Step& step, const Position& at) {
    const auto [is_sine, frequency] = step.quotient_and_remainder(at[1], frequencies);
    return Position{at[0], at[2], frequency * 2 + is_sine};
  });
}

Symbol* multiply_matrices(Symbol* x, Symbol* y, Symbol* bias) {
  Shape shape = x->shape;
  shape[-1] = y->shape[-1];
  const auto element = [=](Step& step, const Position& at) {
    Scope* body = step.scope_of(at);
    Position left = at, right = at;
    left.back() = right[right.size() - 2] = step.loop(body, x->shape[-1]);
    return sum_of_products(step, at, bias != nullptr ? step.read_broadcast(bias, at) : nullptr, body,
                           step.read(x, left, true), step.read_broadcast(y, right, true));
  };
  return add_symbol(*x->table, {.kind = Symbol::formula,
                                .shape = shape,
                                .type = x->type,
                                .element = element,
                                .inner_axis = shape.size() - 1,
                                .needs_lanes = true,
                                .multiply_adds = shape.numel() * x->shape[-1]});
}

Symbol* pool(Symbol* x, Reduction reduction, const WindowAxes& axes) {
  return windowed(x, x->shape[1], axes, [=](Step& step, const Position& at) {
    const WindowLoops window(step, at, axes);
    const auto [initial, pattern] = fold_for(step, reduction, x->type);
    return step.fold(at, initial, window.body, pattern, {step.read(x, window.pixel)});
  });
}

// As in PyTorch, the last NaN wins.
Symbol* places_of_maxima(Symbol* x, Symbol* maxima, const WindowAxes& axes) {
  const Shape strides = core::dense_strides(x->shape, core::order_of(Layout::planar, x->rank()));
  Symbol* const places = windowed(x, x->shape[1], axes, [=](Step& step, const Position& at) {
    const WindowLoops window(step, at, axes);
    return step.fold(at, step.term(Type::i32, "-1"), window.body, "if (isnan($0) || ($0 == $1 && ~ < 0)) ~ = $2",
                     {step.read(x, window.pixel), step.read(maxima, at), step.term(offset_of(window.pixel, strides))});
  });
  places->type = Type::i32;
  return cast(places, Type::i64);
}

}  // namespace tarn::codegen
