// Convolution, pooling and resampling. Windows that no operator of ONNX has become tables of positions for Gather.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/ops/convolution.hpp>
#include <tarn/autograd/ops/indexing.hpp>
#include <tarn/autograd/ops/pooling.hpp>
#include <tarn/autograd/ops/windows.hpp>

#include <cfloat>
#include <cmath>
#include <span>

#include "../resizing.hpp"
#include "builder.hpp"

namespace tarn::onnx {
namespace {

using core::Axis;
using core::Divisor;
using core::Geometry;

template <class T>
bool are_all(const std::vector<T>& values, std::type_identity_t<T> value) {
  return std::count(values.begin(), values.end(), value) == std::ssize(values);
}

std::span<const Axis> spatial_axes(const Geometry& g) {
  return std::span(g.axes).last(static_cast<std::size_t>(g.input.size() - 2));
}

// The cells after the input that the last window reaches, which in ceil mode are more than the padding.
Index reach_after(const Axis& axis) {
  return std::max(axis.after, (axis.output - 1) * axis.stride + axis.span() - axis.input - axis.before);
}

Attributes sliding(const Geometry& g, bool to_last_window) {
  Ints kernel, strides, dilations, pads, after;
  for (const Axis& axis : spatial_axes(g)) {
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads.push_back(axis.before);
    after.push_back(to_last_window ? reach_after(axis) : axis.after);
  }
  pads.insert(pads.end(), after.begin(), after.end());
  Attributes attributes{{"kernel_shape", kernel}, {"strides", strides}, {"pads", pads}};
  if (!are_all(dilations, 1)) attributes["dilations"] = dilations;
  return attributes;
}

Wire convolution(const TracedOp& op, const ops::Convolve& convolve) {
  Attributes attributes = sliding(convolve.conv.geometry, false);
  attributes["group"] = convolve.conv.groups;
  const Wire y = op.in[0].into("Conv", {op.in[1], op.in[2]}, attributes);
  return convolve.relu ? y.into("Relu") : y;
}

// Runtimes want less output padding than stride. More is cropped less at the end, and beyond that is zeros.
Wire transposed_convolution(const TracedOp& op, const ops::ConvInputGrad& transposed) {
  Geometry g = transposed.conv.geometry;
  Ints output_padding, zeros_after(static_cast<std::size_t>(g.input.size()) + 2);
  for (Axis& axis : std::span(g.axes).last(spatial_axes(g).size())) {
    const Index extra = axis.input + axis.before + axis.after - (axis.output - 1) * axis.stride - axis.span();
    const Index excess = extra < axis.stride ? 0 : extra;
    output_padding.push_back(extra - excess);
    zeros_after.push_back(std::max<Index>(excess - axis.after, 0));
    axis.after = std::max<Index>(axis.after - excess, 0);
  }
  Attributes attributes = sliding(g, false);
  attributes.insert({{"group", transposed.conv.groups}, {"output_padding", output_padding}});
  const Wire y = op.in[0].into("ConvTranspose", {op.in[1]}, attributes);
  return are_all(zeros_after, 0) ? y : y.into("Pad", {op.graph.integers(zeros_after)});
}

// Runtimes want less padding than kernel.
bool has_onnx_windows(const Geometry& g) {
  return std::all_of(g.axes.begin(), g.axes.end(), [](const Axis& axis) {
    return axis.kind == core::WindowKind::sliding && std::max(axis.before, reach_after(axis)) < axis.kernel;
  });
}

bool is_global(const Geometry& g) {
  return std::all_of(g.axes.begin(), g.axes.end(), [](const Axis& axis) {
    return axis.output == 1 && axis.kernel == axis.input && axis.dilation == 1 && axis.before == 0;
  });
}

// The taps of each output along an axis. Each gets as many as the one with the most, and the spare ones a weight of 0.
struct GatheredTaps {
  GatheredTaps(const Wire& x, int rank, int axis, const core::Taps& table);
  // The weighted sum of terms that are laid out as `values` are.
  Wire sum_of(Wire terms) const;

  Wire values;  // With an axis for the taps after that of the outputs, if there are several.
  Shape tap_axes;
  Tensor weights, is_filled;  // Undefined if they change nothing.
  double fill = 0;
};

GatheredTaps::GatheredTaps(const Wire& x, int rank, int axis, const core::Taps& table) {
  const auto [starts, taps, outside] = table.list();
  const Index outputs = table.outputs();
  Index most = 1;
  for (Index o = 0; o < outputs; ++o) most = std::max(most, starts[o + 1] - starts[o]);
  Ints sources, is_empty;
  Floats shares;
  for (Index o = 0; o < outputs; ++o) {
    const Index count = starts[o + 1] - starts[o];
    is_empty.push_back(count == 0 ? 1 : 0);
    for (Index k = 0; k < most; ++k) {
      sources.push_back(count == 0 ? 0 : taps[starts[o] + std::min(k, count - 1)].source);
      shares.push_back(count == 0 ? 1 : k < count ? taps[starts[o] + k].weight : 0);
    }
  }
  const auto along_axis = [&](Shape sizes) {
    for (int later = axis + 1; later < rank; ++later) sizes.push_back(1);
    return sizes;
  };
  const Shape sizes = most > 1 ? Shape{outputs, most} : Shape{outputs};
  values = x.into("Gather", {x.graph->constant(from_vector(sources, sizes))}, {{"axis", axis}});
  if (most > 1) tap_axes = {axis + 1};
  if (!are_all(shares, 1)) weights = from_vector(shares, along_axis(sizes)).to(x.dtype);
  if (!are_all(is_empty, 0)) is_filled = from_vector(is_empty, along_axis({outputs})).to(boolean);
  fill = outside;
}

Wire GatheredTaps::sum_of(Wire terms) const {
  if (weights.defined()) terms = terms * terms.graph->constant(weights);
  const Wire sums = terms.reduce("ReduceSum", tap_axes, false);
  return is_filled.defined() ? choose(sums.graph->constant(is_filled), sums.number(fill), sums) : sums;
}

Wire weighted_taps(const Wire& x, int rank, int axis, const core::Taps& table) {
  const GatheredTaps taps(x, rank, axis, table);
  return taps.sum_of(taps.values);
}

// For one of the geometry's three axes.
GatheredTaps window_taps(const Wire& x, const Geometry& g, std::size_t a, const Divisor& divisor) {
  const Axis& axis = g.axes[a];
  Index total = 0;
  for (Index o = 0; o < axis.output; ++o) total += axis.window(o).count;
  core::Taps taps(axis.input, axis.output, total);
  for (Index o = 0; o < axis.output; ++o, taps.next_output()) {
    const auto [first, count] = axis.window(o);
    for (Index k = 0; k < count; ++k) taps.add(first + k * axis.dilation, 1 / divisor.along(g, a, o));
  }
  return {x, g.input.size(), g.input.size() - 3 + static_cast<int>(a), taps};
}

Wire averaged(Wire x, const Geometry& g, const Divisor& divisor) {
  const bool is_dilated = std::any_of(g.axes.begin(), g.axes.end(), [](const Axis& axis) { return axis.dilation > 1; });
  if (has_onnx_windows(g) && !is_dilated) {
    const bool counts_padding = divisor.kind != Divisor::Kind::real_taps;
    Attributes attributes = sliding(g, true);
    attributes["count_include_pad"] = Index{counts_padding};
    const Wire means = is_global(g) ? x.into("GlobalAveragePool") : x.into("AveragePool", {}, attributes);
    // That divided by the whole kernel.
    Tensor scale = ones({}, float64);
    for (std::size_t a = 3 - spatial_axes(g).size(); counts_padding && a < 3; ++a) {
      Floats factors;
      for (Index o = 0; o < g.axes[a].output; ++o)
        factors.push_back(static_cast<double>(g.axes[a].kernel) / divisor.along(g, a, o));
      if (are_all(factors, factors[0])) factors.resize(1);
      scale = scale.unsqueeze(-1) * from_vector(factors, {std::ssize(factors)});
    }
    return scale.numel() == 1 ? means * scale.item<double>() : means * x.graph->constant(scale.to(x.dtype));
  }
  for (std::size_t a = 3 - spatial_axes(g).size(); a < 3; ++a) {
    const GatheredTaps taps = window_taps(x, g, a, divisor);
    x = taps.sum_of(taps.values);
  }
  return x;
}

// (N or 1, C or 1, outputs, taps): the positions in a plane that each window holds, with its last one repeated to fill
// the row. Pooling the positions themselves shows where a window ends, and pooling their negatives where it starts.
Tensor window_table(const TracedOp& op, Geometry g) {
  const auto* fractional = op.step.op->as<ops::FractionalMaxPoolOp>();
  Tensor samples = op.samples.defined() ? op.samples : full({1, 1, g.input.size() - 2}, 0.5, float32);
  for (int axis = 0; axis < 2; ++axis) {
    if ((samples == samples.slice(axis, 0, 1)).all().item<bool>()) samples = samples.slice(axis, 0, 1);
    g.input[axis] = g.output[axis] = samples.size(axis);
  }
  const auto corners = [&](Index direction) {
    const Shape plane = g.input.sub(2, g.input.size());
    const Tensor positions = (arange(g.input_pixels()) * direction).reshape(plane).expand(g.input).contiguous();
    const Array x = positions.to(samples.dtype() == float64 ? float64 : int64).array();
    const core::MaxPooled y = fractional != nullptr
                                  ? core::fractional_max_pool(x, g, samples.contiguous().array(), fractional->sequence,
                                                              fractional->overlap, core::Track::nothing)
                                  : core::max_pool(x, g, core::Track::nothing);
    return (Tensor(y.values) * direction).to_vector<Index>();
  };
  const Ints firsts = corners(-1);
  const Ints lasts = corners(1);
  const auto [depth, height, width] = g.axes;
  const Index rows = height.input, columns = width.input;
  std::vector<Ints> windows(firsts.size());
  std::size_t most = 0;
  for (std::size_t o = 0; o < windows.size(); ++o) {
    for (Index z = firsts[o] / columns / rows; z <= lasts[o] / columns / rows; z += depth.dilation) {
      for (Index y = firsts[o] / columns % rows; y <= lasts[o] / columns % rows; y += height.dilation) {
        for (Index x = firsts[o] % columns; x <= lasts[o] % columns; x += width.dilation)
          windows[o].push_back((z * rows + y) * columns + x);
      }
    }
    most = std::max(most, windows[o].size());
  }
  Ints table;
  for (Ints& window : windows) {
    window.resize(most, Index{window.back()});
    table.insert(table.end(), window.begin(), window.end());
  }
  return from_vector(table, {g.input[0], g.input[1], g.output_pixels(), static_cast<Index>(most)});
}

std::vector<Wire> maxima_by_table(const TracedOp& op, const Wire& x, const Geometry& g) {
  const Tensor table = window_table(op, g);
  const Shape all{g.input[0], g.input[1], table.size(2), table.size(3)};
  const Wire planes = x.reshape({all[0], all[1], g.input_pixels()});
  const Wire positions = op.graph.constant(table).expand(all);
  const Wire windows =
      table.size(0) * table.size(1) == 1
          ? planes.into("Gather", {op.graph.constant(table[0][0])}, {{"axis", 2}})
          : planes.into("GatherElements", {positions.reshape({all[0], all[1], all[2] * all[3]})}, {{"axis", 2}})
                .reshape(all);
  const Wire winners = windows.into("ArgMax", {}, {{"axis", 3}});
  return {windows.reduce("ReduceMax", {3}, false).reshape(g.output),
          positions.into("GatherElements", {winners}, {{"axis", 3}}).reshape(g.output)};
}

// ONNX counts positions through the whole tensor, and tarn through each plane.
std::vector<Wire> maxima(const TracedOp& op, const Wire& x, const Geometry& g) {
  if (!has_onnx_windows(g) || !is_floating(x.dtype)) return maxima_by_table(op, x, g);
  if (!op.wants_indices()) return {is_global(g) ? x.into("GlobalMaxPool") : x.into("MaxPool", {}, sliding(g, true))};
  const std::vector<Wire> pooled = op.graph.add("MaxPool", {x}, sliding(g, true), {x.dtype, int64});
  return {pooled[0], pooled[1].into("Mod", {op.graph.constant(tensor(g.input_pixels()))})};
}

// Adaptive pooling whose windows are worked out from the input's size. Undefined where other forms will do.
Wire adaptive_at_any_size(const TracedOp& op, const Geometry& g, const char* reduction) {
  const bool is_adaptive = op.step.op->name().substr(1).starts_with("daptive");
  const auto is_small = [](const Axis& axis) { return axis.output <= 32; };
  if (!op.graph.any_size || !is_adaptive || op.wants_indices() || g.output_pixels() == 1 ||
      !std::ranges::all_of(g.axes, is_small))
    return {};
  Wire x = op.in[0];
  for (int axis = 2; axis < g.input.size(); ++axis) {
    const Wire length = x.into("Shape").known_as(int64).slice(0, axis, axis + 1);
    const auto count = static_cast<double>(g.output[axis]);
    std::vector<Wire> cells;
    for (Index o = 0; o < g.output[axis]; ++o) {
      const Wire start = length * static_cast<double>(o) / length.number(count);
      const Wire end = (length * static_cast<double>(o + 1) + (count - 1)) / length.number(count);
      cells.push_back(x.into("Slice", {start, end, op.graph.integers({axis})}).reduce(reduction, {axis}, true));
    }
    x = op.graph.add("Concat", cells, {{"axis", axis}}, {x.dtype})[0];
  }
  return x;
}

std::vector<Wire> max_pooled(const TracedOp& op, const ops::MaxPoolOp& pool) {
  if (Wire y = adaptive_at_any_size(op, pool.geometry, "ReduceMax"); y.defined()) return {y};
  return maxima(op, op.in[0], pool.geometry);
}

std::vector<Wire> fractionally_pooled(const TracedOp& op, const ops::FractionalMaxPoolOp& pool) {
  return maxima_by_table(op, op.in[0], pool.geometry);
}

Wire avg_pooled(const TracedOp& op, const ops::AvgPoolOp& pool) {
  if (Wire y = adaptive_at_any_size(op, pool.geometry, "ReduceMean"); y.defined()) return y;
  return averaged(op.in[0], pool.geometry, pool.divisor);
}

Wire infinite_lp_pooled(const TracedOp& op, const ops::InfiniteLPPoolOp& pool) {
  const double direction = pool.power.p > 0 ? 1 : -1;
  return maxima(op, op.in[0].into("Abs") * direction, pool.geometry)[0] * direction;
}

Wire lp_pooled(const TracedOp& op, const ops::LPPoolOp& pool) {
  const Geometry& g = pool.geometry;
  const Divisor& divisor = pool.divisor;
  const core::Power& power = pool.power;
  const Wire& x = op.in[0];
  if (power.p == 1) return averaged(power.keeps_sign() ? x : x.into("Abs"), g, divisor);
  // It is a norm of norms, an axis at a time. Each window is divided by its leading term, so that no power overflows.
  const auto raised = [&](const Wire& v, double exponent) {
    const Wire size = power_of(v.into("Abs"), exponent);
    return power.keeps_sign() ? v.into("Sign") * size : size;
  };
  const bool is_single = x.dtype == float32;
  const Wire least = x.number(is_single ? FLT_MIN : DBL_MIN), most = x.number(is_single ? FLT_MAX : DBL_MAX);
  // Tables of taps would fix the size. Without them, only a small power is safe from overflow.
  if (op.graph.any_size && power.p > 0 && power.p <= 4 && has_onnx_windows(g))
    return raised(averaged(raised(x, power.p), g, divisor), 1 / power.p);
  Wire y = x;
  for (std::size_t a = 3 - spatial_axes(g).size(); a < 3; ++a) {
    const GatheredTaps taps = window_taps(y, g, a, divisor);
    const Wire leading = taps.values.into("Abs").reduce(power.p > 0 ? "ReduceMax" : "ReduceMin", taps.tap_axes, true);
    const Wire scale = leading.into("Max", {least}).into("Min", {most});
    y = raised(taps.sum_of(raised(taps.values / scale, power.p)), 1 / power.p) *
        scale.reduce("ReduceSum", taps.tap_axes, false);
  }
  return y;
}

Wire unpooled(const TracedOp& op, const ops::UnpoolOp& unpool) {
  const Geometry& g = unpool.geometry;
  const Shape lines{g.output[0], g.output[1], g.output_pixels()};
  const Wire empty = op.in[0].number(0).expand({g.input[0], g.input[1], g.input_pixels()});
  return empty.into("ScatterElements", {op.in[1].reshape(lines), op.in[0].reshape(lines)}, {{"axis", 2}})
      .reshape(g.input);
}

// The cell at which each output lies, which is all that tells one interpolation from another.
bool take_the_same(const core::Taps& a, const core::Taps& b) {
  const auto centre = [](const core::TapList& list, Index o) {
    double sum = 0;
    for (Index i = list.starts[o]; i < list.starts[o + 1]; ++i)
      sum += static_cast<double>(list.taps[i].source) * list.taps[i].weight;
    return sum;
  };
  for (Index o = 0; o < a.outputs(); ++o) {
    if (std::abs(centre(a.list(), o) - centre(b.list(), o)) > 1e-6) return false;
  }
  return true;
}

// Runtimes round in their own ways, so the nearest pixel is left to them only at whole ratios.
Wire as_resize(const TracedOp& op, const core::Resampling& resampling) {
  for (const Resizing& how : {Resizing{"nearest", "asymmetric", "floor"}, Resizing{"linear", "half_pixel"},
                              Resizing{"linear", "align_corners"}}) {
    const auto matches = [&](const core::Resampling::Pass& pass) {
      const Index inputs = pass.taps.inputs(), outputs = pass.taps.outputs();
      return (how.mode == "linear" || outputs % inputs == 0) &&
             take_the_same(pass.taps,
                           how.taps({inputs, outputs, static_cast<double>(outputs) / static_cast<double>(inputs)}));
    };
    if (op.dtype() != float32 || !std::all_of(resampling.passes.begin(), resampling.passes.end(), matches)) continue;
    const Attributes attributes{
        {"mode", how.mode}, {"coordinate_transformation_mode", how.coordinates}, {"nearest_mode", how.rounding}};
    const Tensor factors = from_vector(ints_of(op.shape()), {4}) / from_vector(ints_of(op.input_shape()), {4});
    if (op.graph.any_size && (factors == round(factors)).all().item<bool>())
      return op.in[0].into("Resize", {{}, op.graph.constant(factors)}, attributes);
    return op.in[0].into("Resize", {{}, {}, op.graph.integers(ints_of(op.shape()))}, attributes);
  }
  return {};
}

// How many cells come before the input, if these taps only repeat its edges.
std::optional<Index> edge_padding(const core::Taps& table) {
  const core::TapList list = table.list();
  for (Index before = 0; before <= table.outputs() - table.inputs(); ++before) {
    bool fits = list.starts[table.outputs()] == table.outputs();
    for (Index o = 0; fits && o < table.outputs(); ++o)
      fits = list.starts[o] == o && list.taps[o].source == std::clamp<Index>(o - before, 0, table.inputs() - 1);
    if (fits) return before;
  }
  return std::nullopt;
}

// Unlike a table of positions, this holds at any size.
Wire as_edge_pad(const TracedOp& op, const core::Resampling& resampling) {
  const int rank = op.shape().size();
  Ints amounts(2 * static_cast<std::size_t>(rank));
  for (const auto& pass : resampling.passes) {
    const std::optional<Index> before = edge_padding(pass.taps);
    if (!before || !pass.axis) return {};
    amounts.data()[*pass.axis] = *before;
    amounts.data()[rank + *pass.axis] = pass.taps.outputs() - pass.taps.inputs() - *before;
  }
  return op.in[0].into("Pad", {op.graph.integers(amounts)}, {{"mode", std::string("edge")}});
}

Wire resampled(const TracedOp& op, const ops::Resample& resample) {
  const core::Resampling& resampling = resample.passes;
  const std::string_view name = resample.name;
  Wire x = op.in[0];
  if (name == "pixel_shuffle" && op.shape().numel() > 0)
    return x.into("DepthToSpace", {}, {{"blocksize", op.shape()[2] / op.input_shape()[2]}, {"mode", "CRD"}});
  if (name == "interpolate" && op.shape().size() == 4 && !op.graph.is_for_c) {
    if (Wire y = as_resize(op, resampling); y.defined()) return y;
  }
  if (name == "pad" && op.graph.any_size) {
    if (Wire y = as_edge_pad(op, resampling); y.defined()) return y;
  }
  const auto& [from, to, passes] = resampling;
  if (std::all_of(passes.begin(), passes.end(), [](const auto& pass) { return pass.axis.has_value(); })) {
    for (const auto& pass : passes) x = weighted_taps(x, from.shape.size(), pass.axis.value_or(0), pass.taps);
    return x;
  }
  // The passes see the elements as they lie in memory.
  x = x.permute(from.order);
  for (const auto& pass : passes) x = weighted_taps(x.reshape({-1, pass.taps.inputs(), pass.inner}), 3, 1, pass.taps);
  Shape in_memory = to.order, back = to.order;
  for (int i = 0; i < to.order.size(); ++i) {
    in_memory[i] = to.shape[to.order[i]];
    back[to.order[i]] = i;
  }
  return x.reshape(in_memory).permute(back);
}

Wire windows_of(const TracedOp& op, const ops::Windows& windows) {
  return resampled(op, {windows.name, windows.passes()});
}

}  // namespace

std::vector<Rule> rules_for_windows() {
  return {rule(convolution), rule(transposed_convolution),
          rule(max_pooled),  rule(fractionally_pooled),
          rule(avg_pooled),  rule(infinite_lp_pooled),
          rule(lp_pooled),   rule(unpooled),
          rule(resampled),   rule(windows_of)};
}

}  // namespace tarn::onnx
