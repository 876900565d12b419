// The ops that reduce axes, or work along one.
#pragma once

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/gather.hpp>
#include <tarn/core/lines.hpp>
#include <tarn/core/reduce.hpp>

#include <cmath>

namespace tarn::ops {

/// The checked axes of a reduction, and the shapes that go with them.
struct Reduced {
  Reduced(std::string_view op, const Shape& input, const Axes& wanted, bool keepdim);

  /// That of a reduction of x.
  Array outline(const Array& x, DType dtype) const { return outline_like(x, kept, dtype).reshape(result); }
  bool operator==(const Reduced&) const = default;

  Shape axes, kept, result;
  Index count = 1;  ///< Elements that go into each result.
};

struct Sum {
  static constexpr const char* name = "sum";
  Reduced reduced;
  Value value(const Inputs& in) const {
    Shape shape = reduced.result;
    if (samples(in[0].rank()) != Samples::mixed) shape[0] = in[0].shape()[0];
    return core::reduce(core::Reduce::sum, in[0], reduced.axes).reshape(shape);
  }
  Inferred infer(const Outlines& in) const { return reduced.outline(in[0], std::max(in[0].dtype(), int64)); }
  bool operator==(const Sum&) const = default;
  Samples samples(int rank) const {
    return rank == 0 || std::count(reduced.axes.begin(), reduced.axes.end(), 0) > 0 ? Samples::mixed
                                                                                    : Samples::first_input;
  }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {b.grad.reshape(reduced.kept).expand(b.shape(0))}; }
};

inline Tensor first_along(Tensor x, const Shape& axes) {
  for (const Index axis : axes) x = x.slice(axis, 0, 1);
  return x;
}

/// The variance, or its root.
struct Variance {
  const char* name;
  Reduced reduced;
  double freedom;
  bool takes_root;

  // The extra is the mean.
  Value value(const Inputs& in) const {
    const DType dtype = in[0].dtype();
    Value result = in_own_dtype(Tensor(in[0]));
    if (dtype == float64 || result.output.numel() == 0) return result;
    // The squares may leave float32's range where the result does not.
    const Tensor y(result.output);
    if (y.max().item<double>() < HUGE_VAL && (!takes_root || y.min().item<double>() > 1e-15)) return result;
    result.output =
        where((y < HUGE_VAL) & (y > 1e-15), y, Tensor(in_own_dtype(Tensor(in[0].to(float64))).output.to(dtype)))
            .array();
    return result;
  }
  Value in_own_dtype(const Tensor& x) const {
    const auto total = [&](core::Binary op, const Tensor& centre) {
      return Tensor(core::map_sum(op, {x.array(), centre.array()}, x.dtype(), reduced.kept));
    };
    const Tensor first = x.numel() > 0 ? first_along(x, reduced.axes) : zeros({}, x.dtype());
    const Tensor mean = first + total(core::Binary::sub, first) / reduced.count;
    const Tensor variance = total(core::Binary::squared_error, mean) / freedom;
    return {(takes_root ? sqrt(variance) : variance).array(), mean.array()};
  }
  Inferred infer(const Outlines& in) const { return outline_like(in[0], reduced.kept, in[0].dtype()); }
  bool operator==(const Variance&) const = default;
  Reads reads(const Outlines&) const { return {.inputs = {true}, .output = takes_root}; }
  Grads gradient(const Backprop& b) const {
    Tensor grad = b.grad / freedom;
    if (takes_root) grad = where(b.output() == 0, 0, grad / (2 * where(b.output() == 0, 1, b.output())));
    if (b.creates_graph()) return {2 * grad * centred(b.input(0), reduced.axes)};
    const core::Formula slope(core::Binary::squared_error, core::Formula::x_grad);
    return {binary_grad(slope, b.input(0), Tensor(b.extra()), grad, b.shape(0))};
  }
};

/// The sums from the start and from the end are each other's gradient.
struct CumSum {
  static constexpr const char* name = "cumsum";
  int axis;
  bool from_end;
  Value value(const Inputs& in) const { return core::cumsum(in[0], axis, from_end); }
  static Inferred infer(const Outlines& in) {
    return outline_like(in[0], in[0].shape(), std::max(in[0].dtype(), int64));
  }
  static Reads reads(const Outlines&) { return {}; }
  Grads gradient(const Backprop& b) const { return {apply(CumSum{axis, !from_end}, {b.grad})}; }
};

struct Softmax {
  const char* name;
  int axis;
  bool log;

  Value value(const Inputs& in) const { return core::softmax(in[0], axis, log); }
  static Inferred infer(const Outlines& in) { return outline_like(in[0]); }
  bool operator==(const Softmax&) const = default;
  Samples samples(int) const { return axis == 0 ? Samples::mixed : Samples::first_input; }
  static Reads reads(const Outlines&) { return {.output = true}; }
  Grads gradient(const Backprop& b) const {
    const Tensor y = b.output();
    if (!b.creates_graph()) return {Tensor(core::softmax_grad(y.array(), b.grad.array(), axis, log))};
    return {log ? b.grad - exp(y) * b.grad.sum(axis, true) : y * (b.grad - (b.grad * y).sum(axis, true))};
  }
};

inline core::Ranking middle_of(Index count) {
  return {.first = (count - 1) / 2, .count = 1, .largest = false, .nan_wins = true};
}

/// The positions of some places in each sorted line.
struct Rank {
  const char* name;
  int axis;
  core::Ranking ranking;
  Value value(const Inputs& in) const { return core::rank(in[0], axis, ranking); }
  Inferred infer(const Outlines& in) const {
    Shape shape = in[0].shape();
    shape[axis] = ranking.count;
    return outline_like(in[0], shape, int64);
  }
};

/// A value that is picked from among the elements. All that are equal to it share its gradient.
struct SharedPick {
  const char* name;
  std::optional<core::Reduce> extreme;  // Without one, the median of all.
  Reduced reduced;

  Value value(const Inputs& in) const {
    if (extreme) return core::reduce(*extreme, in[0], reduced.axes).reshape(reduced.result);
    const Array all = in[0].permute(in[0].memory_order()).reshape({-1});
    return core::gather(all, 0, core::rank(all, 0, middle_of(reduced.count))).reshape({});
  }
  Inferred infer(const Outlines& in) const { return reduced.outline(in[0], in[0].dtype()); }
  bool operator==(const SharedPick&) const = default;
  static Reads reads(const Outlines&) { return {.inputs = {true}, .output = true}; }
  Grads gradient(const Backprop& b) const {
    const Tensor x = b.input(0).detach();
    const Tensor picked = b.output().detach().reshape(reduced.kept);
    const Tensor ties = binary_op(core::Binary::if_equal, x, picked, 0, reduced.kept);
    const Tensor share = b.grad.reshape(reduced.kept) / ties;
    return {binary_grad({core::Binary::if_equal, core::Formula::x_grad}, x, picked, share, x.shape())};
  }
};

}  // namespace tarn::ops
