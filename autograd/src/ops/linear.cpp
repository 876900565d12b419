#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/linear.hpp>
#include <tarn/core/matmul.hpp>

namespace tarn {

using namespace ops;

namespace {

Tensor with_batch(const Tensor& x, Shape batch) {
  batch.push_back(x.size(-2));
  batch.push_back(x.size(-1));
  return batch == x.shape() ? x : x.expand(batch);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  core::check_floating("matmul", a.dtype());
  check_same_dtype("matmul", a, "other operand", b);
  check(a.dim() > 0 && b.dim() > 0 && a.size(-1) == b.size(b.dim() > 1 ? -2 : -1), "matmul: shapes ", a.shape(),
        " and ", b.shape(), " do not match; the columns of the first must be as many as the rows of the second");
  if (b.dim() == 1) return matmul(a, b.unsqueeze(-1)).squeeze(-1);
  if (a.dim() == 1) return matmul(a.unsqueeze(0), b).squeeze(-2);
  const Shape batch = core::broadcast("matmul", a.shape().sub(0, a.dim() - 2), b.shape().sub(0, b.dim() - 2));
  return apply(Matmul(), {with_batch(a, batch), with_batch(b, batch)});
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  core::check_floating("linear", x.dtype());
  check_same_dtype("linear", x, "weight", weight);
  check(x.dim() > 0 && weight.dim() == 2 && x.size(-1) == weight.size(1), "linear: input ", x.shape(),
        " does not match weight ", weight.shape(), "; the weight is (out, in), and the input's last axis must be `in`");
  check_vector("linear", x, "bias", bias, weight.size(0));
  if (x.dim() != 2) {
    const Shape batch = x.shape().without(x.dim() - 1);
    return linear(x.reshape({batch.numel(), x.size(-1)}), weight, bias)
        .reshape(batch.with(batch.size(), weight.size(0)));
  }
  return apply(Linear(), {x, weight, bias});
}

}  // namespace tarn
