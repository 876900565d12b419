#pragma once

#include <functional>
#include <memory>
#include <vector>

namespace tarn {

/// Keeps a hook alive. The hook is removed with the last copy of its handle.
class [[nodiscard]] HookHandle {
 public:
  HookHandle() = default;
  explicit HookHandle(std::shared_ptr<const void> hook) : hook_(std::move(hook)) {}

  /// Lets go of the hook before the handle's end.
  void remove() { hook_ = nullptr; }

 private:
  std::shared_ptr<const void> hook_;
};

namespace detail {

/// Hooks in the order in which they were added. Their handles own them.
template <class Hook>
class HookList {
 public:
  HookHandle add(Hook hook) {
    std::erase_if(hooks_, [](const auto& old) { return old.expired(); });
    const auto owned = std::make_shared<const Hook>(std::move(hook));
    hooks_.push_back(owned);
    return HookHandle(owned);
  }

  /// A list of its own, since a hook may add or remove hooks.
  std::vector<std::shared_ptr<const Hook>> alive() const {
    std::vector<std::shared_ptr<const Hook>> list;
    for (const auto& hook : hooks_) {
      if (auto owned = hook.lock()) list.push_back(std::move(owned));
    }
    return list;
  }

 private:
  std::vector<std::weak_ptr<const Hook>> hooks_;
};

}  // namespace detail
}  // namespace tarn
