// The networks that tarn can build from a hub's files. Each is a list of JSON layers that ends in its head.
#pragma once

#include "layers.hpp"

namespace tarn::hub {

/// All of them, in words.
extern const char* const known_architectures;

/// By timm's name for the architecture. Throws if it is not known.
json timm_network(const std::string& architecture, Layers& make);

json transformers_resnet(const json& config, Layers& make);

}  // namespace tarn::hub
