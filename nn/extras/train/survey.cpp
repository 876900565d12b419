#include "survey.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>
#include <iostream>
#include <limits>

#include "data/labelled.hpp"
#include "../terminal/terminal.hpp"
#include "fingerprint.hpp"

namespace tarn::training {
namespace {

bool is_label(const Tensor& target) { return target.dim() == 0 && !is_floating(target.dtype()); }

data::Example repeatable_example(const data::Part& part, Index i) {
  const RandomScope own({.seed = static_cast<std::uint64_t>(i)});
  return part.examples->get(i);
}

struct Finding {
  std::uint64_t hash;
  Index label;  // 0 if the target is of another kind.
  bool has_other_shape = false;
};

struct Examiner {
  Finding operator()(const data::Part& part, Index i) const {
    // These images were all read before. Their pixels depend a little on the decoder, and their files do not.
    const auto* known = dynamic_cast<const data::Labelled*>(part.examples.get());
    if (known != nullptr && part.read_file) {
      const Index label = known->targets.data()[i];
      return {mixed(hash_of(part.read_file(part.name_of(i))), static_cast<std::uint64_t>(label)), label};
    }
    const auto [input, target] = repeatable_example(part, i);
    const std::string name = part.name_of(i);
    check(input.defined() && target.defined(), source, ": ", name, " needs an input and a target");
    check(!one_shape || input.shape() == first.input.shape(), source, ": ", name, " has shape ", input.shape(),
          ", but those for training ", first.input.shape());
    check((!one_shape || target.shape() == first.target.shape()) && is_label(target) == is_label(first.target), source,
          ": ", name, " has a target of ", target.dtype(), " and shape ", target.shape(), ", but the first is ",
          first.target.dtype(), " of shape ", first.target.shape());
    check_size(input, name);
    check_size(target, name);
    return {mixed(hash_of(input), hash_of(target)), is_label(target) ? target.item<Index>() : 0,
            input.shape() != first.input.shape()};
  }

  // Beyond half of float32's range, subtracting the mean can overflow.
  void check_size(const Tensor& values, const std::string& name) const {
    if (!is_floating(values.dtype()) || values.numel() == 0) return;
    const auto largest = abs(values.detach()).max().item<double>();
    check(!std::isnan(largest), source, ": ", name, " holds NaN");
    check(largest < std::numeric_limits<float>::max() / 2, source, ": ", name, " holds a value of size ", largest,
          ", which is too large to compute with; does it stand for a missing one?");
  }

  const std::string& source;
  const data::Example& first;
  bool one_shape;
};

}  // namespace

Survey::Survey(const data::Source& source, const std::string& name, bool one_shape, bool quiet)
    : first(repeatable_example(source.train, 0)), counts(source.classes.size()) {
  const bool files = source.format == "images";
  const Examiner examine{name, first, one_shape};
  const Index training = source.train.examples->size();
  bool repeats = true;
  for (Index i = 0; i < std::min<Index>(training, files ? 1 : 16); ++i)
    repeats = repeats && examine(source.train, i).hash == examine(source.train, i).hash;

  const auto size = [](const data::Part& part) { return part.examples ? part.examples->size() : 0; };
  terminal::Tally tally(quiet ? nullptr : &std::cout, "checking examples",
                        training + size(source.validation) + size(source.test), false);
  const Index round = (files ? 8 : 512) * Index{num_threads()};
  std::vector<Index> seen;
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    for (Index start = 0; start < size(*part); start += round) {
      std::vector<Finding> found(static_cast<std::size_t>(std::min(round, size(*part) - start)));
      core::parallel_for(std::ssize(found), files ? 1 << 20 : 1024, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) found.data()[i] = examine(*part, start + i);
      });
      tally.advance(std::ssize(found));
      for (Index i = 0; i < std::ssize(found); ++i) {
        const auto [hash, label, has_other_shape] = found.data()[i];
        shapes_differ = shapes_differ || has_other_shape;
        if (label > largest_label) std::tie(largest_label, largest_at) = std::tuple(label, part->name_of(start + i));
        if (part == &source.test) continue;
        if (part == &source.train) seen.push_back(label);
        if (label >= 0 && label < std::ssize(counts)) ++counts.data()[label];
        fingerprint = mixed(*fingerprint, hash);
      }
    }
  }
  if (is_label(first.target)) labels = from_vector(seen, {training});
  if (!repeats) fingerprint.reset();
}

void Survey::check_labels(const data::Source& source, const std::string& name) const {
  const Index used = std::ssize(counts) - std::count(counts.begin(), counts.end(), 0);
  if (!labels.defined()) return;
  if (used == 0) {  // The classes have no names.
    check(labels.min().item<Index>() < largest_label, name,
          ": training needs at least two classes, but every label is ", largest_label);
    return;
  }
  check(used > 1, name, ": training needs at least two classes, but every label is '",
        source.classes.data()[std::max_element(counts.begin(), counts.end()) - counts.begin()], "'");
}

}  // namespace tarn::training
