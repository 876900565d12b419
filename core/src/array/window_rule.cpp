#include <tarn/core/error.hpp>
#include <tarn/core/windows.hpp>

#include <utility>

namespace tarn::core {
namespace {

// Any three lengths up to this can be added.
constexpr Index longest = Index{1} << 61;

bool all_are(const Size& size, Index value) {
  return std::count(size.values.begin(), size.values.end(), value) == size.values.size();
}

// Windows that have both ends outside the input can only miss it by stepping over it. Which of them do repeats with a
// period, and at most `input` offsets hit, so that many windows and one more show all there is to see.
bool has_empty_window(const Axis& axis) {
  const Index telling = axis.dilation > axis.input && axis.kernel > 1 ? std::min(axis.output, axis.input + 1) : 1;
  for (Index o = 0; o < telling; ++o) {
    if (axis.window(o).count == 0) return true;
  }
  return axis.window(axis.output - 1).count == 0;
}

}  // namespace

WindowRule::WindowRule(std::string op, int rank, WindowKind kind) : op_(std::move(op)), rank_(rank), kind_(kind) {
  check(rank >= 1 && rank <= 3, op_, ": needs 1 to 3 spatial axes, got ", rank);
}

Shape WindowRule::per_axis(std::string_view name, const Size& size, Index least) const {
  check(size.values.size() == 1 || size.values.size() == rank_, op_, ": ", name,
        " needs one value, or one for each of the ", rank_, " spatial axes, got ", size.values);
  for (const Index value : size.values) {
    if (value == keep && kind_ == WindowKind::adaptive) continue;
    check(value >= least, op_, ": ", name, least > 0 ? " must be positive" : " must not be negative", ", got ", size);
    check(value <= longest, op_, ": ", name, " ", size, " overflows 64-bit positions; the limit is 2^61");
  }
  return size.values.size() == 1 ? Shape::filled(rank_, size.values[0]) : size.values;
}

WindowRule WindowRule::convolution(std::string op, int rank, const Size& kernel, const Size& stride,
                                   const Padding& padding, const Size& dilation) {
  WindowRule rule(std::move(op), rank, WindowKind::sliding);
  rule.allows_empty_ = true;
  rule.kernel_ = rule.per_axis("kernel_size", kernel, 1);
  rule.kernel_.values.numel(rule.op_);
  rule.stride_ = rule.per_axis("stride", stride, 1);
  rule.dilation_ = rule.per_axis("dilation", dilation, 1);
  rule.padding_ = padding;
  rule.padding_.before = rule.per_axis("padding", padding.before, 0);
  rule.padding_.after = rule.per_axis("padding", padding.after, 0);
  for (int i = 0; i < rank; ++i) {
    check(rule.kernel_.values[i] - 1 <= longest / rule.dilation_.values[i], rule.op_, ": kernel ", rule.kernel_,
          " with dilation ", rule.dilation_, " overflows 64-bit positions; the limit is 2^61");
  }
  return rule;
}

WindowRule WindowRule::sliding(std::string op, int rank, const Size& kernel, const Size& stride, const Padding& padding,
                               const Size& dilation, bool ceil_mode) {
  WindowRule rule = convolution(std::move(op), rank, kernel, stride.is_set() ? stride : kernel, padding, dilation);
  rule.allows_empty_ = false;
  rule.ceil_mode_ = ceil_mode;
  for (int i = 0; i < rank; ++i) {
    // These leave a window empty on any input. Ceil mode drops one such window at the end.
    const Index reach = rule.dilation_.values[i] * (rule.kernel_.values[i] - 1);
    check(rule.padding_.before.values[i] <= reach && rule.padding_.after.values[i] <= reach + rule.stride_.values[i],
          rule.op_, ": padding ", rule.padding_, " leaves a window that holds only padding, with kernel ", rule.kernel_,
          " and dilation ", rule.dilation_, "; use less padding");
  }
  return rule;
}

WindowRule WindowRule::adaptive(std::string op, int rank, const Size& output) {
  WindowRule rule(std::move(op), rank, WindowKind::adaptive);
  rule.output_ = rule.per_axis("output_size", output, 1);
  Shape known = rule.output_.values;
  std::replace(known.begin(), known.end(), keep, Index{1});
  known.numel(rule.op_);
  return rule;
}

WindowRule WindowRule::fractional(std::string op, int rank, const Size& kernel, const Size& output,
                                  const Ratio& ratio) {
  WindowRule rule(std::move(op), rank, WindowKind::fractional);
  rule.kernel_ = rule.per_axis("kernel_size", kernel, 1);
  rule.kernel_.values.numel(rule.op_);
  check(output.is_set() == ratio.values.empty(), rule.op_, ": needs exactly one of output_size and output_ratio, got ",
        output.is_set() ? "both" : "neither");
  if (output.is_set()) {
    rule.output_ = rule.per_axis("output_size", output, 1);
    rule.output_.values.numel(rule.op_);
    return rule;
  }
  check(ratio.values.size() == 1 || std::ssize(ratio.values) == rank, rule.op_,
        ": output_ratio needs one value, or one for each of the ", rank, " spatial axes, got ", ratio.values.size());
  for (const double value : ratio.values) {
    check(value > 0 && value < 1, rule.op_, ": output_ratio must lie between 0 and 1, got ", value);
  }
  rule.ratio_ = ratio;
  rule.ratio_.values.resize(static_cast<std::size_t>(rank), ratio.values[0]);
  return rule;
}

void WindowRule::check_input(const Shape& input) const {
  const char* names = rank_ == 1 ? "L" : rank_ == 2 ? "H, W" : "D, H, W";
  check(input.size() == rank_ + 1 || input.size() == rank_ + 2, op_, ": the input must have shape (N, C, ", names,
        ") or (C, ", names, "), got ", input);
  input.numel(op_);
  for (int i = -rank_; i < 0; ++i) {
    check(input[i] > 0 && input[i] <= longest, op_, ": spatial sizes must be from 1 to 2^61, got input ", input);
  }
}

Axis WindowRule::padded_axis(int i, Index input) const {
  Axis axis{.input = input,
            .kernel = kernel_.values[i],
            .stride = stride_.values[i],
            .dilation = kernel_.values[i] > 1 ? dilation_.values[i] : 1,
            .before = padding_.before.values[i],
            .after = padding_.after.values[i]};
  if (padding_.automatic) {
    axis.output = ceil_div(axis.input, axis.stride);
    const Index total = std::max<Index>((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
    axis.before = padding_.same_rule == same ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
  }
  return axis;
}

Axis WindowRule::sliding_axis(int i, const Shape& sizes) const {
  Axis axis = padded_axis(i, sizes[i]);
  if (!padding_.automatic) {
    const Index slack = axis.input + axis.before + axis.after - axis.span();
    axis.output = (ceil_mode_ ? ceil_div(slack, axis.stride) : floor_div(slack, axis.stride)) + 1;
    if (ceil_mode_ && axis.output > ceil_div(axis.input + axis.before, axis.stride)) --axis.output;
  }
  const auto dilated = [&] { return all_are(dilation_, 1) ? "" : text(" with dilation ", dilation_); };
  if (axis.output < 1) {
    fail(op_, ": kernel ", kernel_, dilated(), " does not fit input ", Size(sizes), " with padding ", padding_,
         "; use a smaller kernel or add padding");
  }
  if (!allows_empty_ && has_empty_window(axis)) {
    fail(op_, ": a window holds only padding, for kernel ", kernel_, dilated(), " on input ", Size(sizes),
         " with padding ", padding_, "; use less padding or dilation");
  }
  return axis;
}

Axis WindowRule::adaptive_axis(int i, const Shape& sizes) const {
  const Index input = sizes[i];
  const Index output = output_.values[i] == keep ? input : output_.values[i];
  if (input % output == 0)
    return {.input = input, .output = output, .kernel = input / output, .stride = input / output};
  Shape{input, output}.numel(op_);  // Window bounds need this product.
  return {.kind = WindowKind::adaptive, .input = input, .output = output};
}

Axis WindowRule::fractional_axis(int i, const Shape& sizes) const {
  const double ratio = output_.is_set() ? 0 : ratio_.values[static_cast<std::size_t>(i)];
  const Index output = output_.is_set() ? output_.values[i] : static_cast<Index>(static_cast<double>(sizes[i]) * ratio);
  check(output >= 1, op_, ": output_ratio ", ratio, " leaves nothing of input ", Size(sizes));
  check(kernel_.values[i] + output - 1 <= sizes[i], op_, ": kernel ", kernel_, " does not fit input ", Size(sizes),
        " for an output of ", output, " along spatial axis ", i, "; kernel + output - 1 must be at most the input");
  return {.kind = WindowKind::fractional, .input = sizes[i], .output = output, .kernel = kernel_.values[i]};
}

Geometry WindowRule::on(const Shape& input) const {
  check_input(input);
  const bool batched = input.size() == rank_ + 2;
  Geometry geometry{.input = batched ? input : input.with(0, 1), .output = {}, .batched = batched};
  geometry.output = geometry.input;
  const Shape sizes = geometry.input.sub(2, rank_ + 2);
  for (int i = 0; i < rank_; ++i) {
    const Axis axis = kind_ == WindowKind::sliding    ? sliding_axis(i, sizes)
                      : kind_ == WindowKind::adaptive ? adaptive_axis(i, sizes)
                                                      : fractional_axis(i, sizes);
    *(geometry.axes.end() - rank_ + i) = axis;
    geometry.output[2 + i] = axis.output;
  }
  geometry.output.numel(op_);
  return geometry;
}

Shape WindowRule::unpooled_shape(const Shape& pooled, const Shape& wanted, const Shape& extra) const {
  check_input(pooled);
  const int leading = pooled.size() - rank_;
  check(wanted.empty() || wanted.size() == rank_ ||
            (wanted.size() == pooled.size() && wanted.sub(0, leading) == pooled.sub(0, leading)),
        op_, ": output_size must be the ", rank_, " spatial sizes, or a whole shape that starts as the input's ",
        pooled, " does, got ", wanted);
  Shape shape = pooled;
  for (int i = -rank_; i < 0; ++i) {
    if (wanted.empty()) {
      check(pooled[i] <= longest / stride_.values[i], op_, ": input ", pooled, " with stride ", stride_,
            " overflows 64 bits");
      const Index last_span = dilation_.values[i] * (kernel_.values[i] - 1) + 1;
      const Index last_step =
          padding_.automatic ? stride_.values[i] : last_span - padding_.before.values[i] - padding_.after.values[i];
      shape[i] = (pooled[i] - 1) * stride_.values[i] + last_step + (extra.empty() ? 0 : extra[i]);
    } else {
      shape[i] = wanted[i];
    }
  }
  for (int i = -rank_; i < 0; ++i) {
    check(shape[i] > 0, op_, ": output sizes must be positive, got ", shape, " for input ", pooled);
  }
  shape.numel(op_);
  return shape;
}

Geometry WindowRule::between(const Shape& full, const Shape& pooled) const {
  check_input(full);
  Geometry geometry{.input = full, .output = pooled};
  for (int i = 0; i < rank_; ++i) {
    Axis& axis = *(geometry.axes.end() - rank_ + i) = padded_axis(i, full[2 + i]);
    axis.output = pooled[2 + i];
  }
  return geometry;
}

std::string WindowRule::describe() const {
  std::vector<std::string> list;
  const auto add = [&](const auto&... parts) { list.push_back(text(parts...)); };
  if (kernel_.is_set()) add("kernel_size=", kernel_);
  if (stride_.is_set()) add("stride=", stride_);
  if (padding_.automatic || !all_are(padding_.before, 0) || !all_are(padding_.after, 0)) add("padding=", padding_);
  if (!all_are(dilation_, 1)) add("dilation=", dilation_);
  if (ceil_mode_) add("ceil_mode=true");
  if (output_.is_set()) add("output_size=", output_);
  if (!ratio_.values.empty()) add("output_ratio=", joined(ratio_.values, "x"));
  return joined(list);
}

}  // namespace tarn::core
