// Arrays in the files of other programs. Every error names the file.
#pragma once

#include <tarn/autograd/safetensors.hpp>

namespace tarn {

/// Reads a NumPy .npy file, of any version, byte order and axis order.
Tensor load_npy(const std::filesystem::path& path);
/// Writes a .npy file. If that fails, a file that was there stays whole.
void save_npy(const std::filesystem::path& path, const Tensor& tensor);

/// Reads one array of a NumPy .npz file, whatever the state of the others, or all of them.
Tensor load_npz(const std::filesystem::path& path, const std::string& name);
TensorMap load_npz(const std::filesystem::path& path);

/// Reads an IDX file of the MNIST family, plain or gzip.
Tensor load_idx(const std::filesystem::path& path);

}  // namespace tarn
