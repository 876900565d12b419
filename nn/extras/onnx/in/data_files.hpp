#pragma once

#include "../model.hpp"

namespace tarn::onnx {

/// Reads a model, with the weights that it keeps in files of its own folder.
Model read_model_file(const std::filesystem::path& path);

}  // namespace tarn::onnx
