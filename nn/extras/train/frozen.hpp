// For `freeze`: the layers before the last run once on each example, and the last is trained on what they gave.
#pragma once

#include <tarn/nn/fit.hpp>

namespace tarn::training {

/// The layer that is trained. Throws unless the model is a Sequential of several.
nn::Layer& head_of(nn::Layer& model);

/// The part with each input replaced by the head's. The features are kept in memory.
data::Part features_of(nn::Layer& model, const nn::Checkpoint& about, const data::Part& part);

}  // namespace tarn::training
