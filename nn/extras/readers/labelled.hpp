#pragma once

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/data/dataset.hpp>

namespace tarn::data {

/// Inputs with targets that are known without reading them: the rows of a tensor, or else masks.
struct Labelled : Dataset {
  Labelled(std::shared_ptr<const Dataset> its_inputs, Tensor its_targets, std::shared_ptr<const Dataset> its_masks)
      : inputs(std::move(its_inputs)), masks(std::move(its_masks)), targets(std::move(its_targets)) {}

  Tensor target(Index i) const { return masks ? masks->get(i).input : targets[i].clone(); }

  Index size() const override { return inputs->size(); }
  Example get(Index i) const override { return {inputs->get(i).input, target(i)}; }
  Tensor known_labels() const override { return !masks && targets.dim() == 1 ? targets.clone() : Tensor(); }
  Example known_batch(const std::vector<Index>& positions) const override {
    const Tensor batch = masks ? Tensor() : inputs->known_batch(positions).input;
    if (!batch.defined()) return {};
    return {batch, index_select(targets, 0, from_vector(positions, {std::ssize(positions)}))};
  }

  std::shared_ptr<const Dataset> inputs, masks;
  Tensor targets;
};

}  // namespace tarn::data
