// A weight's storage keeps its packed copies until it changes.
#pragma once

#include <mutex>

#include "fast/conv/method.hpp"

namespace tarn::core {

class DerivedCache {
 public:
  /// If it `may_wait`, it gives null when it is first asked about these values, as they may serve only once.
  template <class T>
  static std::shared_ptr<const fast::PackedWeights<T>> packed(const Array& weight, Index groups,
                                                              const fast::ConvMethod<T>& method, bool may_wait) {
    const Key key{weight.bytes(), weight.shape(), weight.strides(), groups, method.name, method.panel_width};
    const std::optional<Packed> found = find(*weight.storage(), key);
    if (found && *found != nullptr) return std::static_pointer_cast<const fast::PackedWeights<T>>(*found);
    std::shared_ptr<const fast::PackedWeights<T>> fresh;
    if (found || !may_wait)
      fresh = std::make_shared<const fast::PackedWeights<T>>(fast::pack_all<T>(method, {weight.contiguous(), groups}));
    keep(*weight.storage(), key, fresh);
    return fresh;
  }

 private:
  using Packed = std::shared_ptr<const void>;

  struct Key {
    const void* data;
    Shape shape, strides;
    Index groups;
    std::string_view method;
    Index panel_width;
    bool operator==(const Key&) const = default;
  };

  static std::optional<Packed> find(Storage& storage, const Key& key) {
    const std::lock_guard lock(mutex);
    if (storage.derived == nullptr) storage.derived = std::make_shared<DerivedCache>();
    DerivedCache& cache = *storage.derived;
    const std::uint64_t version = storage.version + storage.loans + storage.returns;
    if (std::exchange(cache.version_, version) != version || storage.is_lent()) cache.entries_.clear();
    for (const auto& [known, value] : cache.entries_) {
      if (known == key) return value;
    }
    return std::nullopt;
  }

  static void keep(Storage& storage, const Key& key, Packed value) {
    const std::lock_guard lock(mutex);
    auto& entries = storage.derived->entries_;
    std::erase_if(entries, [&](const auto& entry) { return entry.first == key; });
    if (entries.size() == 4) entries.erase(entries.begin());  // The method depends on the input's size.
    entries.emplace_back(key, std::move(value));
  }

  static inline std::mutex mutex;
  std::uint64_t version_ = 0;
  std::vector<std::pair<Key, Packed>> entries_;
};

}  // namespace tarn::core
