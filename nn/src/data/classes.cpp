// Splitting and weighting examples by their class.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/data/dataset.hpp>

#include <map>

namespace tarn::data {

Tensor labels_of(const Dataset& dataset) {
  if (Tensor known = dataset.known_labels(); known.defined()) return known;
  std::vector<Index> labels(static_cast<std::size_t>(dataset.size()));
  core::parallel_for(dataset.size(), 1024, [&](Index begin, Index end) {
    const RandomScope own({});
    for (Index i = begin; i < end; ++i) {
      const TensorList targets = dataset.get(i).targets();
      check(targets.size() == 1 && targets[0].numel() == 1 && !is_floating(targets[0].dtype()),
            "labels_of: the target of example ", i, " must be one integer");
      labels.data()[i] = targets[0].item<Index>();
    }
  });
  return from_vector(labels, {dataset.size()});
}

std::pair<Subset, Subset> stratified_split(const std::shared_ptr<const Dataset>& whole, double share,
                                           std::uint64_t seed, const Tensor& labels) {
  check(whole != nullptr && share >= 0 && share <= 1, "stratified_split: needs a dataset and a share in [0, 1], got ",
        share);
  const Index count = whole->size();
  const Tensor known = labels.defined() ? labels : labels_of(*whole);
  check(known.shape() == Shape{count} && !is_floating(known.dtype()),
        "stratified_split: needs an integer label for each of the ", count, " examples, got ", known.dtype(),
        " of shape ", known.shape());
  const std::vector<Index> label = known.to_vector<Index>();
  std::map<Index, std::vector<Index>> by_class;
  for (const Index example : Tensor(core::permutation(count, {seed})).to_vector<Index>())
    by_class[label.data()[example]].push_back(example);

  // Going through the classes in turn, take an example whenever fewer than the share of those seen are taken.
  std::vector<Index> rest, chosen;
  for (const auto& [its_label, examples] : by_class) {
    for (const Index example : examples) {
      const auto seen = static_cast<double>(rest.size() + chosen.size() + 1);
      const bool is_due = static_cast<double>(chosen.size()) + 1e-9 < share * seen;
      (is_due && example != examples.front() ? chosen : rest).push_back(example);
    }
  }
  std::sort(rest.begin(), rest.end());
  std::sort(chosen.begin(), chosen.end());
  return {Subset(whole, rest), Subset(whole, chosen)};
}

Tensor class_weights(const Tensor& labels, Index classes) {
  check(!is_floating(labels.dtype()) && labels.numel() > 0, "class_weights: needs some integer labels, got ",
        labels.dtype(), " of shape ", labels.shape());
  const Tensor all = labels.flatten().to(int64);
  check(all.min().item<Index>() >= 0 && all.max().item<Index>() < classes, "class_weights: labels must be from 0 to ",
        classes - 1, ", got some from ", all.min().item<Index>(), " to ", all.max().item<Index>());
  const Tensor counts = scatter_add(zeros({classes}, int64), 0, all, ones_like(all));
  return where(counts > 0, all.numel() / ((counts > 0).sum() * counts), 0);
}

}  // namespace tarn::data
