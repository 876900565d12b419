// A module's own methods, such as a `forward` of two inputs, run unseen. A layer that it forgot to add shows all the
// same: `backward` reaches its parameters beside those that are trained, though nobody has ever asked for them.
#pragma once

#include <tarn/autograd/replay.hpp>

namespace tarn::detail {

/// Says that a module has made `parameter`, and what to throw if it turns out to be forgotten.
void note_owner(const Tensor& parameter, const std::shared_ptr<const graph::Scope>& module, std::string complaint);
/// Says that the program knows of it, and perhaps that it has asked for it to train it.
void note_claimed(const Tensor& parameter, bool to_train = false);

}  // namespace tarn::detail
