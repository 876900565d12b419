// Pretrained networks, as a model hub stores them. docs/pretrained.md lists the architectures.
#pragma once

#include <tarn/nn/checkpoint.hpp>

namespace tarn::nn {

/// Whether the path is a folder with a hub's `config.json` or `model.safetensors`, and not with a run.
bool is_pretrained(const std::filesystem::path& folder);

/// The network in such a folder as a JSON model of tarn's layers, with its weights, its classes, and the size, crop and
/// normalisation that it wants. Throws for an architecture that tarn does not know, and lists those that it does.
Checkpoint load_pretrained(const std::filesystem::path& folder);

/// The same for fine-tuning: its last layer is a new `Linear` of zeros, for these classes.
Checkpoint with_new_head(Checkpoint pretrained, const std::vector<std::string>& classes);

}  // namespace tarn::nn
