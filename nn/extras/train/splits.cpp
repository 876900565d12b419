#include "splits.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>

#include <cmath>
#include <set>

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

// For each example, its fold from 0 on. From the largest group on, each goes to the fold that has least of its classes,
// and then to the smallest.
std::vector<Index> assign_folds(std::vector<Positions> groups, const std::vector<Index>& labels, Index count) {
  std::ranges::stable_sort(groups, std::greater(), &Positions::size);
  std::map<Index, double> in_all;
  for (const Index label : labels) ++in_all[label];

  struct Filling {
    std::map<Index, double> shares{};  // Of each class.
    Index size = 0;
  };
  std::vector<Filling> folds(static_cast<std::size_t>(count));
  std::vector<Index> assigned(labels.size());
  for (const Positions& group : groups) {
    const auto chosen = std::ranges::min_element(folds, {}, [&](Filling& one) {
      double crowding = 0;
      for (const Index i : group) crowding += one.shares[labels.data()[i]];
      return std::pair(crowding, one.size);
    });
    chosen->size += std::ssize(group);
    for (const Index i : group) {
      chosen->shares[labels.data()[i]] += 1 / in_all[labels.data()[i]];
      assigned.data()[i] = chosen - folds.begin();
    }
  }
  return assigned;
}

std::vector<Index> labels_or_zeros(const Tensor& labels, Index count) {
  return (labels.defined() ? labels : zeros({count}, int64)).to_vector<Index>();
}

std::vector<bool> members_of(Index fold, const std::vector<Index>& assigned) {
  std::vector<bool> is_member(assigned.size());
  for (std::size_t i = 0; i < assigned.size(); ++i) is_member[i] = assigned[i] == fold;
  return is_member;
}

// Of folds that have about that share each, the one that leaves the most classes on both sides.
std::vector<bool> held_groups(const data::Part& whole, double share, std::uint64_t seed,
                              const std::vector<Index>& labels) {
  const std::vector<Positions> groups = shuffled_groups(whole, seed);
  check(groups.size() > 1, "all training examples are of one `group`, so none can be held out; set `validation` to 0");
  const Index count = std::clamp<Index>(std::lround(std::min(1 / share, 1000.0)), 2, std::ssize(groups));
  const std::vector<Index> assigned = assign_folds(groups, labels, count);
  std::map<Index, std::set<Index>> folds_of_class;
  for (std::size_t i = 0; i < labels.size(); ++i) folds_of_class[labels[i]].insert(assigned[i]);
  std::vector<Index> worth(static_cast<std::size_t>(count));
  for (const auto& [label, folds] : folds_of_class) {
    for (const Index fold : folds) worth.data()[fold] += folds.size() > 1 ? 1 : -1;
  }
  return members_of(std::ranges::max_element(worth) - worth.begin(), assigned);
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
  if (!whole.groups.empty())
    return sides_of(whole, held_groups(whole, share, seed, labels_or_zeros(labels, whole.size())), labels);
  // Each class keeps an example, so with about as many classes as examples, a stratified split would hold out none.
  const bool by_class = record.stratified && labels.defined() && classes > 0 && 2 * classes <= whole.size();
  const data::Subset held = by_class ? data::stratified_split(whole.examples, share, seed, labels).second
                                     : data::random_split(whole.examples, share, seed).second;
  std::vector<bool> is_held(static_cast<std::size_t>(whole.size()));
  for (Index i = 0; i < held.size(); ++i) is_held[static_cast<std::size_t>(held.position(i))] = true;
  return sides_of(whole, is_held, labels);
}

Sides fold_split(const data::Part& whole, const nn::Fold& fold, const Tensor& labels) {
  const std::vector<Positions> groups = shuffled_groups(whole, fold.seed);
  check(fold.count <= std::ssize(groups), "there are ", groups.size(), whole.groups.empty() ? " examples" : " groups",
        ", which cannot make ", fold.count, " `folds`");
  return sides_of(whole,
                  members_of(fold.number - 1, assign_folds(groups, labels_or_zeros(labels, whole.size()), fold.count)),
                  labels);
}

}  // namespace tarn::training
