#pragma once

#include <tarn/autograd/create.hpp>
#include <tarn/data/dataset.hpp>

namespace tarn::data {

/// Inputs with class numbers that are known without reading them.
struct Labelled : Dataset {
  Labelled(std::shared_ptr<const Dataset> its_inputs, std::vector<Index> its_targets)
      : inputs(std::move(its_inputs)), targets(std::move(its_targets)) {}

  Index size() const override { return inputs->size(); }
  Example get(Index i) const override { return {inputs->get(i).input, tensor(targets.data()[i])}; }
  Tensor known_labels() const override { return from_vector(targets, {size()}); }
  Example known_batch(const std::vector<Index>& positions) const override {
    const Tensor batch = inputs->known_batch(positions).input;
    if (!batch.defined()) return {};
    std::vector<Index> labels = positions;
    for (Index& i : labels) i = targets.data()[i];
    return {batch, from_vector(labels, {std::ssize(labels)})};
  }

  std::shared_ptr<const Dataset> inputs;
  std::vector<Index> targets;
};

}  // namespace tarn::data
