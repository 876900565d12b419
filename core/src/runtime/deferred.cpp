#include <tarn/core/array.hpp>
#include <tarn/core/parallel.hpp>

#include <mutex>

namespace tarn::core {
namespace {

std::atomic<std::uint64_t> latest_number = 0;
std::mutex enlisted_mutex;

// Never destroyed: a static object's destructor may still call a compiled model.
std::vector<Deferred*>& enlisted() {
  static auto* const all = new std::vector<Deferred*>;
  return *all;
}

}  // namespace

Deferred::Deferred() : number(++latest_number) {}

std::uint64_t Deferred::latest() { return latest_number.load(std::memory_order_relaxed); }

void Deferred::enlist() {
  const std::lock_guard lock(enlisted_mutex);
  enlisted().push_back(this);
}

void Deferred::delist() {
  const std::lock_guard lock(enlisted_mutex);
  std::erase(enlisted(), this);
}

// In both of these a thread tries its own first, which holds up no other.
void Deferred::finish_using(const Storage& storage) {
  check(storage.deferred_writes != never,
        "array: it is an outline, which has a shape but no values; an op's `infer` cannot compute");
  if (modes().replays) return;
  if (Deferred* own = modes().deferred) own->finish_if_using(storage);
  if (storage.deferred_reads == 0 && storage.deferred_writes == 0) return;
  const std::lock_guard lock(enlisted_mutex);
  for (Deferred* ops : enlisted()) ops->finish_if_using(storage);
}

void Deferred::finish_numbered(std::uint64_t number, const char* reason) {
  if (Deferred* own = modes().deferred; own != nullptr && own->number == number) return own->finish(reason);
  const std::lock_guard lock(enlisted_mutex);
  for (Deferred* ops : enlisted()) {
    if (ops->number == number) ops->finish(reason);
  }
}

}  // namespace tarn::core
