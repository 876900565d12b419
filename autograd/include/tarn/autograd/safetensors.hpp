// Weights in files. Every error names the file.
#pragma once

#include <tarn/autograd/tensor.hpp>

#include <filesystem>
#include <map>

namespace tarn {

/// Tensors by name, as in a `state_dict`.
using TensorMap = std::map<std::string, Tensor>;
/// The notes in a safetensors file's header.
using Metadata = std::map<std::string, std::string>;

/// Writes a safetensors file. If that fails, a file that was there stays whole.
void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors, const Metadata& metadata = {});

/// Reads a safetensors file, and its metadata if asked. Narrow integers widen to int64, and 16-bit floats to float32.
TensorMap load_safetensors(const std::filesystem::path& path, Metadata* metadata = nullptr);

/// The same from bytes in memory. Errors name `source`.
TensorMap parse_safetensors(std::string_view bytes, Metadata* metadata = nullptr,
                            std::string_view source = "safetensors");

}  // namespace tarn
