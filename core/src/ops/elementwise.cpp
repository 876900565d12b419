#include <tarn/core/elementwise.hpp>

#include <cmath>
#include <functional>

#include "array/walk.hpp"
#include "kernels/table.hpp"

namespace tarn::core {
namespace {

int kind_of(DType dtype) { return dtype == boolean ? 0 : is_floating(dtype) ? 2 : 1; }

// Integers are computed as int64 and wrap around, which unsigned arithmetic makes defined.
Index integer_op(Binary op, Index a, Index b) {
  const auto u = static_cast<std::uint64_t>(a);
  const auto v = static_cast<std::uint64_t>(b);
  switch (op) {
    case Binary::add: return static_cast<Index>(u + v);
    case Binary::sub: return static_cast<Index>(u - v);
    case Binary::mul: return static_cast<Index>(u * v);
    case Binary::maximum: return std::max(a, b);
    case Binary::minimum: return std::min(a, b);
    default:
      check(b >= 0, "pow: integers need an exponent that is not negative, got ", b);
      return b == 0 ? 1 : integer_op(Binary::mul, integer_op(op, static_cast<Index>(u * u), b / 2), b % 2 == 1 ? a : 1);
  }
}

Index integer_op(Unary op, Index a) {
  switch (op) {
    case Unary::neg: return integer_op(Binary::sub, 0, a);
    case Unary::abs: return a < 0 ? integer_op(Unary::neg, a) : a;
    case Unary::sign: return std::clamp<Index>(a, -1, 1);
    default: return std::max<Index>(a, 0);
  }
}

// `operand` broadcast to `result`, and copied if need be so that it has step 0 or 1 along the result's rows.
Array aligned(const Array& operand, const Array& result) {
  Array view = operand.to(result.dtype()).expand(result.shape());
  if (Walk({&result, &view}).steps()[1] <= 1) return view;
  Array copy = Array::empty_like(result, result.dtype());
  copy.copy_from(view);
  return copy;
}

// `result` is dense, and of a floating dtype or int64.
void binary_into(Binary op, const Array& a, const Array& b, const Array& result) {
  const Array left = aligned(a, result);
  const Array right = aligned(b, result);
  const Walk walk({&result, &left, &right});
  const Offsets step = walk.steps();
  const auto rows = [&]<class T>() {
    T* out = result.mutable_data<T>();
    walk.run([&, u = left.data<T>(), v = right.data<T>()](const Offsets& at, Index n) {
      if constexpr (std::is_floating_point_v<T>) {
        kernels::table<T>().binary(op, u + at[1], step[1], v + at[2], step[2], out + at[0], n);
      } else {
        for (Index i = 0; i < n; ++i) out[at[0] + i] = integer_op(op, u[at[1] + i * step[1]], v[at[2] + i * step[2]]);
      }
    });
  };
  is_floating(result.dtype()) ? dispatch_floating(result.dtype(), rows) : rows.operator()<Index>();
}

// An uninitialised result in the layout of the first operand that has its whole shape.
Array result_for(std::string_view op, const Array& a, const Array& b, DType dtype) {
  const Shape shape = broadcast(op, a.shape(), b.shape());
  const bool follow_b = b.shape() == shape && (a.shape() != shape || (!a.is_dense() && b.is_dense()));
  return Array::empty_like((follow_b ? b : a).expand(shape), dtype);
}

DType result_dtype(Binary op, const Array& a, const Array& b) {
  const DType dtype = common_dtype(a, b);
  check(op != Binary::sub || dtype != boolean, "sub: cannot subtract bool tensors; convert with .to(tarn::int64)");
  return op == Binary::div && !is_floating(dtype) ? float32 : dtype;
}

}  // namespace

std::string_view name_of(Unary op) {
  constexpr std::array names{
#define TARN_UNARY(name, ...) #name,
#define TARN_UNARY_INNER TARN_UNARY
#include <tarn/core/unary_table.hpp>
  };
  return names.at(static_cast<std::size_t>(op));
}

std::string_view name_of(Binary op) {
  constexpr std::array names{"add", "sub", "mul", "div", "maximum", "minimum", "pow"};
  return names.at(static_cast<std::size_t>(op));
}

DType common_dtype(const Array& a, const Array& b) {
  if (a.rank() == 0 && b.rank() > 0 && kind_of(a.dtype()) <= kind_of(b.dtype())) return b.dtype();
  if (b.rank() == 0 && a.rank() > 0 && kind_of(b.dtype()) <= kind_of(a.dtype())) return a.dtype();
  return std::max(a.dtype(), b.dtype());
}

Array unary(Unary op, const Array& x, double a) {
  if (!is_floating(x.dtype())) {
    if (op >= Unary::sqrt) return unary(op, x.to(float32), a);
    check(op != Unary::neg || x.dtype() != boolean, "neg: cannot negate a bool tensor; convert with .to(tarn::int64)");
    const Array result = x.to(int64).clone();
    auto* values = result.mutable_data<Index>();
    std::transform(values, values + x.numel(), values, [&](Index value) { return integer_op(op, value); });
    return result.to(x.dtype());
  }
  const Array input = x.is_dense() ? x : x.clone();
  Array result = Array::empty_like(input, x.dtype());
  dispatch_floating(x.dtype(), [&]<class T>() {
    T* out = result.mutable_data<T>();
    parallel_for(x.numel(), op >= Unary::exp ? 4 : 1, [&](Index begin, Index end) {
      kernels::table<T>().unary(op, a, input.data<T>() + begin, out + begin, end - begin);
    });
  });
  return result;
}

Array unary_grad(Unary op, const Array& grad, const Array& used, double a) {
  const Array values = used.is_dense() ? used : used.clone();
  Array result = Array::empty_like(values, values.dtype());
  // The kernel takes three arrays in one order. A gradient in any other is put where the result will be.
  const bool in_order = grad.is_dense() && grad.memory_order() == values.memory_order();
  if (!in_order) result.copy_from(grad);
  dispatch_floating(values.dtype(), [&]<class T>() {
    const T* grads = (in_order ? grad : result).data<T>();
    T* out = result.mutable_data<T>();
    parallel_for(values.numel(), op >= Unary::exp ? 4 : 1, [&](Index begin, Index end) {
      kernels::table<T>().unary_grad(op, a, grads + begin, values.data<T>() + begin, out + begin, end - begin);
    });
  });
  return result;
}

Array binary(Binary op, const Array& a, const Array& b) {
  const DType dtype = result_dtype(op, a, b);
  const Array result = result_for(name_of(op), a, b, is_floating(dtype) ? dtype : int64);
  binary_into(op, a, b, result);
  return result.to(dtype);
}

void binary_in_place(Binary op, const Array& target, const Array& operand) {
  check(broadcast(name_of(op), target.shape(), operand.shape()) == target.shape(), name_of(op), "_: shape ",
        operand.shape(), " does not fit into ", target.shape());
  const DType dtype = result_dtype(op, target, operand);
  check(kind_of(dtype) == kind_of(target.dtype()), name_of(op), "_: a result of ", dtype, " cannot be stored in ",
        target.dtype());
  if (target.is_dense() && is_floating(dtype) && target.storage() != operand.storage()) {
    binary_into(op, target, operand, target);
  } else {
    target.copy_from(binary(op, target, operand));
  }
}

Array compare(Compare op, const Array& a, const Array& b) {
  const DType dtype = is_floating(common_dtype(a, b)) ? common_dtype(a, b) : int64;
  Array result = result_for("compare", a, b, boolean);
  const Array left = a.to(dtype).expand(result.shape());
  const Array right = b.to(dtype).expand(result.shape());
  const Walk walk({&result, &left, &right});
  bool* out = result.mutable_data<bool>();
  const auto rows = [&]<class T>() {
    walk.run([&, u = left.data<T>(), v = right.data<T>(), step = walk.steps()](const Offsets& at, Index n) {
      const auto each = [=](auto holds) {
        for (Index i = 0; i < n; ++i) out[at[0] + i] = holds(u[at[1] + i * step[1]], v[at[2] + i * step[2]]);
      };
      switch (op) {
        case Compare::equal: return each(std::equal_to());
        case Compare::unequal: return each(std::not_equal_to());
        case Compare::less: return each(std::less());
        case Compare::at_most: return each(std::less_equal());
      }
    });
  };
  dtype == int64 ? rows.operator()<Index>() : dispatch_floating(dtype, rows);
  return result;
}

Array where(const Array& condition, const Array& yes, const Array& no) {
  const Shape shape = broadcast("where", condition.shape(), broadcast("where", yes.shape(), no.shape()));
  const Array mask = condition.expand(shape);
  Array result = Array::empty_like(mask, common_dtype(yes, no));
  result.copy_from(no);
  const Array chosen = yes.to(result.dtype()).expand(shape);
  const Walk walk({&result, &mask, &chosen});
  dispatch(result.dtype(), [&]<class T>() {
    walk.run([out = result.mutable_data<T>(), holds = mask.data<bool>(), in = chosen.data<T>(), step = walk.steps()](
                 const Offsets& at, Index n) {
      for (Index i = 0; i < n; ++i) {
        const T* options[] = {out + at[0] + i, in + at[2] + i * step[2]};  // No branch to mispredict.
        out[at[0] + i] = *options[holds[at[1] + i * step[1]] ? 1 : 0];
      }
    });
  });
  return result;
}

bool allclose(const Array& a, const Array& b, double rtol, double atol) {
  if (a.shape() != b.shape()) return false;
  const Array left = a.to(float64).contiguous();
  const Array right = b.to(float64).contiguous();
  const auto close = [&](double u, double v) {
    return u == v || (std::isfinite(v) && std::abs(u - v) <= atol + rtol * std::abs(v));
  };
  return std::equal(left.data<double>(), left.data<double>() + left.numel(), right.data<double>(), close);
}

}  // namespace tarn::core
