#include "survey.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/parallel.hpp>

#include <cmath>
#include <iostream>
#include <limits>
#include <set>

#include "../readers/labelled.hpp"
#include "../terminal/terminal.hpp"
#include "fingerprint.hpp"

namespace tarn::training {
namespace {

bool is_label(const Tensor& target) { return target.dim() == 0 && !is_floating(target.dtype()); }
bool has_label(const TensorList& targets) { return targets.size() == 1 && is_label(targets[0]); }

struct Finding {
  std::uint64_t hash;
  Index label;          // 0 if the target is of another kind.
  Shape other_shape{};  // Of an input, if that differs from the first example's.
};

struct Examiner {
  Finding operator()(const data::Part& part, Index i) const {
    // These files were all read before. Their values depend a little on the decoder, and their bytes do not.
    const auto* known = dynamic_cast<const data::Labelled*>(part.examples.get());
    if (known != nullptr && part.read_file && may_skip_files) {
      const Tensor target = known->target(i);
      const Index label = is_label(target) ? target.item<Index>() : 0;
      const std::uint64_t of_target = is_label(target) ? static_cast<std::uint64_t>(label) : hash_of(target);
      return {mixed(hash_of(part.read_file(part.name_of(i))), of_target), label};
    }
    const data::Example example = repeatable_example(part, i);
    const TensorList inputs = example.inputs(), targets = example.targets();
    const std::string name = part.name_of(i);
    check(!inputs.empty(), source, ": ", name, " needs an input");
    check(inputs.size() == first_inputs.size() && targets.size() == first_targets.size(), source, ": ", name, " has ",
          inputs.size(), " inputs and ", targets.size(), " targets, but the first has ", first_inputs.size(), " and ",
          first_targets.size());
    Finding found{0, has_label(targets) ? targets[0].item<Index>() : 0};
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Tensor &input = inputs[k], &first = first_inputs[k];
      check(input.dim() == first.dim(), source, ": ", name, " has shape ", input.shape(), ", but those for training ",
            first.shape());
      check_size(input, name);
      if (input.shape() != first.shape()) found.other_shape = input.shape();
      found.hash = k == 0 ? hash_of(input) : mixed(found.hash, hash_of(input));
    }
    for (std::size_t k = 0; k < targets.size(); ++k) {
      const Tensor &target = targets[k], &first = first_targets[k];
      check((!found.other_shape.empty() || target.shape() == first.shape()) && is_label(target) == is_label(first),
            source, ": ", name, " has a target of ", target.dtype(), " and shape ", target.shape(),
            ", but the first is ", first.dtype(), " of shape ", first.shape());
      check_size(target, name);
      found.hash = mixed(found.hash, hash_of(target));
    }
    return found;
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
  TensorList first_inputs, first_targets;
  bool may_skip_files;
};

}  // namespace

data::Example repeatable_example(const data::Part& part, Index i) {
  const RandomScope own({.seed = static_cast<std::uint64_t>(i)});
  return part.examples->get(i);
}

Survey::Survey(const data::Source& source, const std::string& name, bool quiet)
    : first(repeatable_example(source.train, 0)) {
  const bool files = source.train.read_file != nullptr;
  const Examiner examine{name, first.inputs(), first.targets(), !source.conventions.resizing.keep_aspect};
  const Index training = source.train.size();
  bool repeats = true;
  for (Index i = 0; i < std::min<Index>(training, files ? 1 : 16); ++i)
    repeats = repeats && examine(source.train, i).hash == examine(source.train, i).hash;

  terminal::Tally tally(quiet ? nullptr : &std::cout, "checking examples",
                        training + source.validation.size() + source.test.size(), false);
  const Index round = (files ? 8 : 512) * Index{num_threads()};
  std::vector<Index> seen;
  std::set<std::string> sizes;
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    for (Index start = 0; start < part->size(); start += round) {
      std::vector<Finding> found(static_cast<std::size_t>(std::min(round, part->size() - start)));
      core::parallel_for(std::ssize(found), files ? 1 << 20 : 1024, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) found.data()[i] = examine(*part, start + i);
      });
      tally.advance(std::ssize(found));
      for (Index i = 0; i < std::ssize(found); ++i) {
        const auto& [hash, label, other_shape] = found.data()[i];
        if (!other_shape.empty() && sizes.size() < 32 && sizes.insert(text(other_shape)).second)
          other_sizes[part->name_of(start + i)] = repeatable_example(*part, start + i);
        if (label > largest_label) std::tie(largest_label, largest_at) = std::tuple(label, part->name_of(start + i));
        if (part == &source.test) continue;
        if (part == &source.train) seen.push_back(label);
        fingerprint = mixed(*fingerprint, hash);
      }
    }
  }
  if (has_label(first.targets())) labels = from_vector(seen, {training});
  shapes_differ = !sizes.empty();
  if (!repeats) fingerprint.reset();
}

}  // namespace tarn::training
