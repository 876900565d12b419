#pragma once

#include <tarn/autograd/tensor.hpp>

#include <concepts>

namespace tarn {

/// A model's inputs, its outputs or its targets: `{a, b}`, or just `x`. It is a vector whose `[]` is checked.
class TensorList : public std::vector<Tensor> {
 public:
  TensorList() = default;
  /// A list of one, or of none if the tensor is undefined.
  TensorList(const Tensor& one) : vector(one.defined() ? 1 : 0, one) {}
  TensorList(std::initializer_list<Tensor> all) : vector(all) {}
  TensorList(std::vector<Tensor> all) : vector(std::move(all)) {}

  /// Throws if there is no such tensor.
  const Tensor& operator[](std::size_t i) const { return data()[checked(i)]; }
  Tensor& operator[](std::size_t i) { return data()[checked(i)]; }

 private:
  std::size_t checked(std::size_t i) const;
};

}  // namespace tarn

namespace tarn::data {

/// An input and its target, or a batch of each. The target is undefined for data without labels.
struct Example {
  /// One with any number of each, as in `Example::of({left, right}, is_same)`.
  static Example of(const TensorList& inputs, const TensorList& targets);
  /// All inputs, from `input` on.
  TensorList inputs() const;
  /// All targets, from `target` on.
  TensorList targets() const;

  Tensor input, target;
  std::vector<Tensor> more_inputs{}, more_targets{};  ///< Those after the first.
};

/// What `const auto& [input, target] = example` calls. Throws if those two are not all that the example has.
template <std::size_t I, class E>
requires std::same_as<std::remove_cvref_t<E>, Example>
auto&& get(E&& example) {
  check(example.more_inputs.empty() && example.more_targets.empty(),
        "Example: [input, target] would leave out a further input or target; use inputs() and targets()");
  return I == 0 ? std::forward<E>(example).input : std::forward<E>(example).target;
}

/// Examples by number. `get` may be called from several threads at once.
class Dataset {
 public:
  virtual ~Dataset() = default;
  /// The number of examples.
  virtual Index size() const = 0;
  /// Example `i`, in [0, size()). Inputs are (C, spatial...) or (features), of any dtype.
  virtual Example get(Index i) const = 0;
  /// All class numbers, if they are known without reading the inputs. `labels_of` then takes these.
  virtual Tensor known_labels() const { return {}; }
  /// What stacking the examples at these positions would give, if they are at hand in memory; else its input is
  /// undefined. A loader then takes this, which saves making and freeing tensors for each example.
  virtual Example known_batch(const std::vector<Index>& /*positions*/) const { return {}; }
};

/// The slices of tensors along their first axis: `TensorDataset(x, y)`, or `TensorDataset({a, b}, {y, z})`. The tensors
/// are shared, but `get` gives copies, which an augmentation may write to.
class TensorDataset : public Dataset {
 public:
  explicit TensorDataset(TensorList inputs, TensorList targets = {});
  Index size() const override { return inputs_[0].size(0); }
  Example get(Index i) const override;
  Example known_batch(const std::vector<Index>& positions) const override;

 private:
  TensorList inputs_, targets_;
};

/// Some examples of another dataset.
class Subset : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::vector<Index> positions);
  Index size() const override { return std::ssize(positions_); }
  Example get(Index i) const override { return whole_->get(position(i)); }
  Example known_batch(const std::vector<Index>& positions) const override;
  /// Where example `i` is in the whole.
  Index position(Index i) const;

 private:
  std::shared_ptr<const Dataset> whole_;
  std::vector<Index> positions_;
};

/// The rest, and a random share of the examples, rounded up. Both keep the order of the whole.
std::pair<Subset, Subset> random_split(const std::shared_ptr<const Dataset>& whole, double share, std::uint64_t seed);

/// The class number of each example, as int64. It reads them all.
Tensor labels_of(const Dataset& dataset);

/// As `random_split`, but each class gives that share of its examples, and keeps at least one among the rest. Give the
/// labels if they are at hand.
std::pair<Subset, Subset> stratified_split(const std::shared_ptr<const Dataset>& whole, double share,
                                           std::uint64_t seed, const Tensor& labels = {});

/// For each class, the weight with which all that have examples count equally: 1 if they are equally common. It serves
/// `cross_entropy`, and `index_select(weights, 0, labels)` serves a loader.
Tensor class_weights(const Tensor& labels, Index classes);

}  // namespace tarn::data

template <>
struct std::tuple_size<tarn::data::Example> : std::integral_constant<std::size_t, 2> {};
template <std::size_t I>
struct std::tuple_element<I, tarn::data::Example> : std::type_identity<tarn::Tensor> {};
