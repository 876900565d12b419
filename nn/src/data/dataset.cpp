#include <tarn/autograd/indexing.hpp>
#include <tarn/core/random.hpp>
#include <tarn/data/dataset.hpp>

#include <cmath>
#include <typeinfo>

namespace tarn {

std::size_t TensorList::checked(std::size_t i) const {
  check(i < size(), "TensorList: there is no tensor [", i, "] in a list of ", size());
  return i;
}

}  // namespace tarn

namespace tarn::data {
namespace {

TensorList listed(const Tensor& first, const std::vector<Tensor>& more) {
  if (more.empty()) return first;
  TensorList all = more;
  all.insert(all.begin(), first);
  return all;
}

// A view of one example.
Array row_of(const Tensor& table, Index i) {
  check(i >= 0 && i < table.size(0), "TensorDataset: there is no example ", i, " among ", table.size(0));
  return table.array().strided(table.shape().without(0), table.strides().without(0), i * table.strides()[0]);
}

TensorList row_of_each(const TensorList& tables, Index i) {
  TensorList each;
  for (const Tensor& table : tables) each.emplace_back(row_of(table, i).clone());
  return each;
}

TensorList rows_of_each(const TensorList& tables, const std::vector<Index>& positions) {
  TensorList each;
  for (const Tensor& table : tables) {
    std::vector<Tensor> rows;
    rows.reserve(positions.size());
    for (const Index i : positions) rows.emplace_back(row_of(table, i));
    each.push_back(stack(rows));
  }
  return each;
}

}  // namespace

Example Example::of(const TensorList& inputs, const TensorList& targets) {
  check(!inputs.empty(), "Example: needs at least one input");
  if (targets.empty()) return {inputs[0], {}, {inputs.begin() + 1, inputs.end()}};
  return {inputs[0], targets[0], {inputs.begin() + 1, inputs.end()}, {targets.begin() + 1, targets.end()}};
}

TensorList Example::inputs() const { return listed(input, more_inputs); }

TensorList Example::targets() const { return listed(target, more_targets); }

TensorDataset::TensorDataset(TensorList inputs, TensorList targets)
    : inputs_(std::move(inputs)), targets_(std::move(targets)) {
  check(!inputs_.empty() && inputs_[0].dim() > 0, "TensorDataset: needs inputs with an axis of examples");
  for (const TensorList* list : {&inputs_, &targets_}) {
    for (const Tensor& rows : *list) {
      check(rows.dim() > 0 && rows.size(0) == inputs_[0].size(0), "TensorDataset: tensors of shapes ",
            inputs_[0].shape(), " and ", rows.shape(), " must have equally many examples");
    }
  }
}

Example TensorDataset::get(Index i) const { return Example::of(row_of_each(inputs_, i), row_of_each(targets_, i)); }

Example TensorDataset::known_batch(const std::vector<Index>& positions) const {
  if (typeid(*this) != typeid(TensorDataset)) return {};  // A derived class may have a `get` of its own.
  return Example::of(rows_of_each(inputs_, positions), rows_of_each(targets_, positions));
}

Subset::Subset(std::shared_ptr<const Dataset> whole, std::vector<Index> positions)
    : whole_(std::move(whole)), positions_(std::move(positions)) {
  check(whole_ != nullptr, "Subset: the dataset is null");
  for (const Index i : positions_)
    check(i >= 0 && i < whole_->size(), "Subset: there is no example ", i, " among ", whole_->size());
}

Example Subset::known_batch(const std::vector<Index>& positions) const {
  if (typeid(*this) != typeid(Subset)) return {};  // A derived class may have a `get` of its own.
  std::vector<Index> in_whole = positions;
  for (Index& i : in_whole) i = position(i);
  return whole_->known_batch(in_whole);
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
