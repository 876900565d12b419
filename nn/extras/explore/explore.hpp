// The page of `tarn explore`. All that it shows is worked out here, and its script only draws.
#pragma once

#include <tarn/core/json.hpp>
#include <tarn/data/loader.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::explore {

/// A list with the picture (C, H, W), and then each layer's maps, windows, receptive fields and pooling gradients.
nlohmann::json look_inside(const nn::Layer& model, const Tensor& picture, const data::Normalization& normalization);

/// The windows of each setting of the playground along one axis, or the error that it gives.
nlohmann::json playground_windows();

/// `model` is null for the playground alone. Otherwise it has a `title`, an `answer`, and the `layers` from above.
std::string page_for(const nlohmann::json& model);

}  // namespace tarn::explore
