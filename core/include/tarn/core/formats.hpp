// Arrays in files. Each parser takes the bytes, and a name for them that its errors start with.
#pragma once

#include <tarn/core/array.hpp>
#include <tarn/core/file.hpp>

#include <map>

namespace tarn::core {

/// The IDX format of the MNIST family, plain or gzip.
Array parse_idx(std::string_view source, std::string_view bytes);

/// The contents of a safetensors file.
struct Safetensors {
  std::map<std::string, Array> arrays;
  std::map<std::string, std::string> metadata;
};

Safetensors parse_safetensors(std::string_view source, std::string_view bytes);
void write_safetensors(const std::filesystem::path& path, const Safetensors& contents);

}  // namespace tarn::core
