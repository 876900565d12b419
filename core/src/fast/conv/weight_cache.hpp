// A weight's storage keeps its packed copies until it changes.
#pragma once

#include <mutex>

#include "fast/conv/method.hpp"

namespace tarn::core {

class DerivedCache {
 public:
  template <class T>
  static std::shared_ptr<const fast::PackedWeights<T>> packed(const Array& weight, Index groups,
                                                              const fast::ConvMethod<T>& method) {
    const Key key{weight.bytes(), weight.shape(), weight.strides(), groups, method.name, method.panel_width};
    if (const auto found = find(*weight.storage(), key))
      return std::static_pointer_cast<const fast::PackedWeights<T>>(found);
    auto fresh = std::make_shared<const fast::PackedWeights<T>>(method.pack({weight, groups}));
    keep(*weight.storage(), key, fresh);
    return fresh;
  }

 private:
  struct Key {
    const void* data;
    Shape shape, strides;
    Index groups;
    std::string_view method;
    Index panel_width;
    bool operator==(const Key&) const = default;
  };

  static std::shared_ptr<const void> find(Storage& storage, const Key& key) {
    const std::lock_guard lock(mutex);
    if (storage.derived == nullptr) storage.derived = std::make_shared<DerivedCache>();
    DerivedCache& cache = *storage.derived;
    const std::uint64_t version = storage.version + storage.loans + storage.returns;
    if (std::exchange(cache.version_, version) != version || storage.is_lent()) cache.entries_.clear();
    for (const auto& [known, value] : cache.entries_) {
      if (known == key) return value;
    }
    return nullptr;
  }

  static void keep(Storage& storage, const Key& key, std::shared_ptr<const void> value) {
    const std::lock_guard lock(mutex);
    auto& entries = storage.derived->entries_;
    if (entries.size() == 4) entries.erase(entries.begin());  // The method depends on the input's size.
    entries.emplace_back(key, std::move(value));
  }

  static inline std::mutex mutex;
  std::uint64_t version_ = 0;
  std::vector<std::pair<Key, std::shared_ptr<const void>>> entries_;
};

}  // namespace tarn::core
