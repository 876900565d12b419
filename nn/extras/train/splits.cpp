#include "splits.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>

namespace tarn::training {
namespace {

using Positions = std::vector<Index>;

// The examples of each group, or else each by itself, in random order.
std::vector<Positions> shuffled_groups(const data::Part& whole, std::uint64_t seed) {
  std::map<Index, Positions> by_number;
  for (Index i = 0; i < whole.size(); ++i) by_number[whole.groups.empty() ? i : whole.groups.data()[i]].push_back(i);
  const std::vector<Index> places = Tensor(core::permutation(std::ssize(by_number), {seed})).to_vector<Index>();
  std::vector<Positions> groups(places.size());
  auto place = places.begin();
  for (auto& entry : by_number) groups.data()[*place++] = std::move(entry.second);
  return groups;
}

Sides sides_of(const data::Part& whole, const std::vector<bool>& is_held, const Tensor& labels) {
  Positions rest, held;
  for (Index i = 0; i < whole.size(); ++i) (is_held[static_cast<std::size_t>(i)] ? held : rest).push_back(i);
  return {named({whole.examples, rest}, whole), named({whole.examples, held}, whole),
          labels.defined() ? index_select(labels, 0, from_vector(rest, {std::ssize(rest)})) : labels};
}

// Each group that brings the count nearer to the share, but at least one, and never all.
Positions groups_for_share(const data::Part& whole, double share, std::uint64_t seed) {
  std::vector<Positions> groups = shuffled_groups(whole, seed);
  check(groups.size() > 1, "all training examples are of one `group`, so none can be held out; set `validation` to 0");
  groups.pop_back();
  const double wanted = share * static_cast<double>(whole.size());
  Positions held;
  for (const Positions& group : groups) {
    if (static_cast<double>(2 * held.size() + group.size()) < 2 * wanted)
      held.insert(held.end(), group.begin(), group.end());
  }
  return held.empty() ? std::ranges::min(groups, {}, &Positions::size) : held;
}

}  // namespace

data::Part named(const data::Subset& subset, const data::Part& whole) {
  const auto examples = std::make_shared<const data::Subset>(subset);
  data::Part part{
      examples, {}, whole.origin, [examples, whole](Index i) { return whole.name_of(examples->position(i)); }};
  for (Index i = 0; !whole.groups.empty() && i < subset.size(); ++i)
    part.groups.push_back(whole.groups.data()[subset.position(i)]);
  return part;
}

Sides validation_split(const data::Part& whole, const Record& record, Index classes, const Tensor& labels) {
  const double share = record.recipe.at("validation");
  const std::uint64_t seed = record.recipe.at("seed");
  std::vector<bool> is_held(static_cast<std::size_t>(whole.size()));
  if (whole.groups.empty()) {
    // Each class keeps an example, so with about as many classes as examples, a stratified split would hold out none.
    const bool by_class = record.stratified && labels.defined() && classes > 0 && 2 * classes <= whole.size();
    const data::Subset held = by_class ? data::stratified_split(whole.examples, share, seed, labels).second
                                       : data::random_split(whole.examples, share, seed).second;
    for (Index i = 0; i < held.size(); ++i) is_held[static_cast<std::size_t>(held.position(i))] = true;
  } else {
    for (const Index i : groups_for_share(whole, share, seed)) is_held[static_cast<std::size_t>(i)] = true;
  }
  return sides_of(whole, is_held, labels);
}

// From the largest group on, each goes to the fold that has least of its classes, and then to the smallest.
Sides fold_split(const data::Part& whole, const nn::Fold& fold, const Tensor& labels) {
  std::vector<Positions> groups = shuffled_groups(whole, fold.seed);
  check(fold.count <= std::ssize(groups), "there are ", groups.size(), whole.groups.empty() ? " examples" : " groups",
        ", which cannot make ", fold.count, " `folds`");
  std::ranges::stable_sort(groups, std::greater(), &Positions::size);
  const std::vector<Index> label = (labels.defined() ? labels : zeros({whole.size()}, int64)).to_vector<Index>();
  std::map<Index, double> in_all;
  for (const Index one : label) ++in_all[one];

  struct Filling {
    std::map<Index, double> shares{};  // Of each class.
    Index size = 0;
  };
  std::vector<Filling> folds(static_cast<std::size_t>(fold.count));
  std::vector<bool> is_held(label.size());
  for (const Positions& group : groups) {
    const auto chosen = std::ranges::min_element(folds, {}, [&](Filling& one) {
      double crowding = 0;
      for (const Index i : group) crowding += one.shares[label.data()[i]];
      return std::pair(crowding, one.size);
    });
    chosen->size += std::ssize(group);
    for (const Index i : group) {
      chosen->shares[label.data()[i]] += 1 / in_all[label.data()[i]];
      is_held[static_cast<std::size_t>(i)] = chosen - folds.begin() == fold.number - 1;
    }
  }
  return sides_of(whole, is_held, labels);
}

}  // namespace tarn::training
