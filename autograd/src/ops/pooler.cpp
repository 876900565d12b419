#include <tarn/autograd/create.hpp>
#include <tarn/autograd/ops/pooling.hpp>
#include <tarn/autograd/pooler.hpp>

#include <cmath>

namespace tarn {

using namespace ops;

using core::Divisor;
using core::WindowRule;

TARN_DEFINE_SPECIAL_MEMBERS(Pooler);

Pooler Pooler::max(std::string op, int rank, const Size& kernel, const MaxPoolOptions& o) {
  return {WindowRule::sliding(std::move(op), rank, kernel, o.stride, o.padding, o.dilation, o.ceil_mode), Kind::max};
}

Pooler Pooler::avg(std::string op, int rank, const Size& kernel, const AvgPoolOptions& o) {
  check(o.divisor_override != 0, op, ": divisor_override must not be 0");
  Pooler pooler(WindowRule::sliding(std::move(op), rank, kernel, o.stride, o.padding, o.dilation, o.ceil_mode),
                Kind::avg);
  pooler.divisor_.kind = o.count_include_pad ? Divisor::Kind::padded_taps : Divisor::Kind::real_taps;
  if (o.divisor_override) pooler.divisor_ = {Divisor::Kind::fixed, static_cast<double>(*o.divisor_override)};
  return pooler;
}

Pooler Pooler::lp(std::string op, int rank, double p, const Size& kernel, const LPPoolOptions& o) {
  check(p != 0 && !std::isnan(p), op, ": norm_type must be a number other than 0, got ", p);
  Pooler pooler(WindowRule::sliding(std::move(op), rank, kernel, o.stride, o.padding, o.dilation, o.ceil_mode),
                Kind::lp);
  pooler.power_ = {p, o.absolute};
  if (o.rescale_partial) pooler.divisor_.kind = Divisor::Kind::padded_share;
  return pooler;
}

Pooler Pooler::adaptive_max(std::string op, int rank, const Size& output_size) {
  return {WindowRule::adaptive(std::move(op), rank, output_size), Kind::max};
}

Pooler Pooler::adaptive_avg(std::string op, int rank, const Size& output_size) {
  Pooler pooler(WindowRule::adaptive(std::move(op), rank, output_size), Kind::avg);
  pooler.divisor_.kind = Divisor::Kind::real_taps;
  return pooler;
}

Pooler Pooler::fractional_max(const std::string& op, int rank, const Size& kernel, const FractionalMaxPoolOptions& o) {
  check(rank > 1, op, ": needs 2 or 3 spatial axes, got ", rank);
  Pooler pooler(WindowRule::fractional(op, rank, kernel, o.output_size, o.output_ratio), Kind::fractional_max);
  pooler.fractional_ = o;
  if (!o.random_samples.defined()) return pooler;

  const Array& given = o.random_samples.array();
  check(is_floating(given.dtype()) && given.rank() == 3 && given.size(2) == rank, op,
        ": random_samples must be floating and have shape (N, C, ", rank, "), got ", given.dtype(), " ", given.shape());
  for (const double u : o.random_samples.to_vector<double>())
    check(u >= 0 && u < 1, op, ": random_samples must lie in [0, 1), got ", u);
  // A private copy, with its columns in the order of the axes. PyTorch's are (W, H) in 2d.
  const Array own = Array::empty(given.shape(), given.dtype());
  for (Index i = 0; i < rank; ++i) {
    const Index column = rank == 2 ? 1 - i : i;
    own.slice(2, i, i + 1).copy_from(given.slice(2, column, column + 1));
  }
  pooler.fractional_.random_samples = Tensor(own);
  return pooler;
}

Tensor Pooler::samples(const Tensor& x, bool training) const {
  const Shape shape{x.size(0), fractional_.share_channels ? 1 : x.size(1), rule_.rank()};
  const DType dtype = x.dtype() == float64 ? float64 : float32;
  const Tensor& given = fractional_.random_samples;
  // They are drawn as float32 for any input, so that a seed gives the same samples in both precisions.
  if (!given.defined())
    return fractional_.deterministic_eval && !training ? full(shape, 0.5, dtype) : rand(shape).to(dtype);
  check(given.size(0) == shape[0] && (given.size(1) == x.size(1) || given.size(1) == shape[1]), rule_.op(),
        ": random_samples must have shape ", shape, " for input ", x.shape(), ", got ", given.shape());
  const Tensor result = given.slice(1, 0, shape[1]).contiguous().to(dtype);
  const bool may_round_to_one = given.dtype() == float64 && dtype == float32;
  return may_round_to_one ? clamp_max(result, std::nextafter(1.0F, 0.0F)) : result;
}

ValuesAndIndices Pooler::run(const Tensor& x, bool wants_indices, bool training) const {
  const std::string& op = rule_.op();
  const core::Geometry geometry = rule_.on(x.shape());
  if (!geometry.batched) {
    const auto [values, indices] = run(x.unsqueeze(0), wants_indices, training);
    return {values.squeeze(0), wants_indices ? indices.squeeze(0) : indices};
  }
  const PoolWindows windows{op, geometry, x.outline().nearest_layout()};
  core::Track track = needs_grad(x) ? core::Track::for_backward : core::Track::nothing;
  if (wants_indices) track = core::Track::indices;
  const MaxPoolOp max_op{windows, track};
  if (kind_ == Kind::max || kind_ == Kind::fractional_max) {
    check(x.dtype() != boolean, op, ": needs float32, float64, int64 or uint8, got bool");
    Tensor indices;
    Tensor* const extra = wants_indices ? &indices : nullptr;
    const Tensor y = kind_ == Kind::max ? apply(max_op, {x}, extra)
                                        : apply(FractionalMaxPoolOp{max_op, fractional_.sequence, fractional_.overlap},
                                                {x, samples(x, training)}, extra);
    return {y, indices};
  }

  check(!wants_indices, op, ": only max pooling has indices");
  core::check_floating(op, x.dtype());
  if (kind_ == Kind::avg) return {apply(AvgPoolOp{windows, divisor_}, {x}), {}};
  if (std::isinf(power_.p)) return {apply(InfiniteLPPoolOp{max_op, power_}, {x}), {}};
  return {apply(LPPoolOp{windows, divisor_, power_}, {x}), {}};
}

std::string Pooler::describe() const {
  return text(rule_.op(), '(', kind_ == Kind::lp ? text("norm_type=", power_.p, ", ") : "", rule_.describe(), ')');
}

Unpooler::Unpooler(std::string op, int rank, const Size& kernel, const MaxUnpoolOptions& o)
    : rule_(WindowRule::convolution(std::move(op), rank, kernel, o.stride.is_set() ? o.stride : kernel, o.padding,
                                    o.dilation)),
      output_size_(o.output_size) {
  if (output_size_.empty()) return;
  check(output_size_.size() >= rank && output_size_.size() <= rank + 2 &&
            output_size_.sub(output_size_.size() - rank, output_size_.size()).numel(rule_.op()) > 0,
        rule_.op(), ": output_size must be ", rank, " positive sizes or a whole shape, got ", output_size_);
}

Tensor Unpooler::operator()(const Tensor& x, const Tensor& indices, const Shape& output_size) const {
  const std::string& op = rule_.op();
  const Shape shape = rule_.unpooled_shape(x.shape(), output_size.empty() ? output_size_ : output_size);
  check(x.dtype() != boolean, op, ": needs float32, float64, int64 or uint8, got bool");
  check(indices.defined(), op, ": needs the indices from max pooling, got an undefined tensor");
  check(indices.dtype() == int64 && indices.shape() == x.shape(), op,
        ": indices must be int64 and have the input's shape ", x.shape(), ", got ", indices.dtype(), " ",
        indices.shape());
  if (x.dim() == rule_.rank() + 1) return (*this)(x.unsqueeze(0), indices.unsqueeze(0), shape.with(0, 1)).squeeze(0);
  return apply(UnpoolOp{{op, rule_.between(shape, x.shape()), x.outline().nearest_layout()}}, {x, indices});
}

}  // namespace tarn
