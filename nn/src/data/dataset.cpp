#include <tarn/data/dataset.hpp>

namespace tarn::data {
namespace {

Tensor row(const Tensor& rows, Index i) {
  if (!rows.defined()) return {};
  return Tensor(rows.array().strided(rows.shape().without(0), rows.strides().without(0), i * rows.strides()[0]));
}

}  // namespace

TensorDataset::TensorDataset(const Tensor& inputs, const Tensor& targets) : inputs_(inputs), targets_(targets) {
  check(inputs.dim() > 0, "TensorDataset: the inputs need an axis of examples, got shape ", inputs.shape());
  if (!targets.defined()) return;
  check(targets.dim() > 0 && targets.size(0) == inputs.size(0), "TensorDataset: inputs ", inputs.shape(),
        " and targets ", targets.shape(), " must have equally many examples");
}

Example TensorDataset::get(Index i) const {
  check(i >= 0 && i < size(), "TensorDataset: there is no example ", i, " among ", size());
  return {row(inputs_, i), row(targets_, i)};
}

}  // namespace tarn::data
