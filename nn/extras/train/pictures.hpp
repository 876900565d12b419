#pragma once

#include <tarn/nn/predictor.hpp>

namespace tarn::training {

/// Where in one example the model found support for a class: a map of its spatial shape, or of its features, from 0 to
/// 1. Undefined if no gradient reaches back from that class.
Tensor evidence_map(const nn::Predictor& predictor, const Tensor& input, Index guess);

/// HTML for an image or a slice of a volume, or for a line through a signal or a row of features, with that map if
/// there is one.
std::string picture(Tensor input, Tensor evidence);

}  // namespace tarn::training
