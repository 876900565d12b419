#include "fingerprint.hpp"

#include <tarn/core/random.hpp>

#include <cstring>

namespace tarn::training {
namespace {

std::uint64_t hash_of_weights(const nn::Module& model) {
  std::uint64_t hash = 0;
  for (const auto& [key, weight] : model.named_tensors()) hash = mixed(hash, hash_of(weight));
  return hash;
}

}  // namespace

std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) { return RandomState{hash, more}.next(); }

std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min<std::size_t>(8, bytes.size() - at));
    hash = (hash ^ word ^ (hash >> 29U)) * 0x9E3779B97F4A7C15U;
  }
  return hash;
}

std::uint64_t hash_of(const Tensor& tensor) {
  const Array values = tensor.array().contiguous();
  return hash_of(
      {static_cast<const char*>(values.bytes()), static_cast<std::size_t>(values.numel() * size_of(values.dtype()))});
}

WeightWatch::Versions WeightWatch::versions_of(const nn::Module& model) {
  Versions versions;
  for (const auto& [key, weight] : model.named_tensors()) {
    const std::shared_ptr<core::Storage>& storage = weight.array().storage();
    versions.emplace_back(storage, storage->version.load());
  }
  return versions;
}

bool WeightWatch::has_changed(const nn::Module& model) {
  Versions now = versions_of(model);
  const std::lock_guard lock(mutex_);
  if (now != versions_ && hash_of_weights(model) != hash_) return true;
  versions_ = std::move(now);
  return false;
}

void WeightWatch::accept(const nn::Module& model) {
  Versions now = versions_of(model);
  const std::lock_guard lock(mutex_);
  if (now != versions_) hash_ = hash_of_weights(model);
  versions_ = std::move(now);
}

}  // namespace tarn::training
