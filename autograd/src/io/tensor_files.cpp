#include <tarn/autograd/files.hpp>
#include <tarn/core/formats.hpp>

namespace tarn {

void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors, const Metadata& metadata) {
  core::Safetensors contents{{}, metadata};
  for (const auto& [name, tensor] : tensors) {
    check(tensor.defined(), path.string(), ": the tensor '", name, "' is undefined");
    contents.arrays[name] = tensor.array();
  }
  core::write_safetensors(path, contents);
}

TensorMap parse_safetensors(std::string_view bytes, Metadata* metadata, std::string_view source) {
  const core::Safetensors contents = core::parse_safetensors(source, bytes);
  TensorMap tensors;
  for (const auto& [name, array] : contents.arrays) tensors[name] = Tensor(array);
  if (metadata != nullptr) *metadata = contents.metadata;
  return tensors;
}

TensorMap load_safetensors(const std::filesystem::path& path, Metadata* metadata) {
  return parse_safetensors(core::read_file(path), metadata, path.string());
}

Tensor load_npy(const std::filesystem::path& path) {
  return Tensor(core::parse_npy(path.string(), core::read_file(path)));
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) { core::write_npy(path, tensor.array()); }

Tensor load_npz(const std::filesystem::path& path, const std::string& name) {
  return Tensor(core::Npz(path).read(name));
}

TensorMap load_npz(const std::filesystem::path& path) {
  core::Npz archive(path);
  TensorMap tensors;
  for (const std::string& name : archive.names()) tensors[name] = Tensor(archive.read(name));
  return tensors;
}

Tensor load_idx(const std::filesystem::path& path) {
  return Tensor(core::parse_idx(path.string(), core::read_file(path)));
}

}  // namespace tarn
