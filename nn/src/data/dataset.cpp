#include <tarn/core/random.hpp>
#include <tarn/data/dataset.hpp>

#include <cmath>

namespace tarn::data {
namespace {

Tensor row(const Tensor& rows, Index i) {
  if (!rows.defined()) return {};
  return Tensor(
      rows.array().strided(rows.shape().without(0), rows.strides().without(0), i * rows.strides()[0]).clone());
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

Subset::Subset(std::shared_ptr<const Dataset> whole, std::vector<Index> positions)
    : whole_(std::move(whole)), positions_(std::move(positions)) {
  check(whole_ != nullptr, "Subset: the dataset is null");
  for (const Index i : positions_)
    check(i >= 0 && i < whole_->size(), "Subset: there is no example ", i, " among ", whole_->size());
}

Index Subset::position(Index i) const {
  check(i >= 0 && i < size(), "Subset: there is no example ", i, " among ", size());
  return positions_[static_cast<std::size_t>(i)];
}

std::pair<Subset, Subset> random_split(const std::shared_ptr<const Dataset>& whole, double share, std::uint64_t seed) {
  check(whole != nullptr && share >= 0 && share <= 1, "random_split: needs a dataset and a share in [0, 1], got ",
        share);
  std::vector<Index> rest = Tensor(core::permutation(whole->size(), {seed})).to_vector<Index>();
  const auto count = static_cast<Index>(std::ceil(share * static_cast<double>(whole->size()) - 1e-9));
  std::vector<Index> chosen(rest.end() - count, rest.end());
  rest.resize(rest.size() - chosen.size());
  std::sort(rest.begin(), rest.end());
  std::sort(chosen.begin(), chosen.end());
  return {Subset(whole, rest), Subset(whole, chosen)};
}

}  // namespace tarn::data
