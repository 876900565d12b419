#include <tarn/core/snapshot.hpp>

#include <map>
#include <mutex>

namespace tarn::core {
namespace {

// The snapshots that still share memory, by that memory.
struct Sharing {
  std::mutex mutex;
  std::multimap<const Storage*, Snapshot*> snapshots;
};

Sharing& sharing() {
  static auto* const all = new Sharing;  // Never destroyed: a tape may outlive main.
  return *all;
}

}  // namespace

Snapshot::Snapshot(const Array& values) : values_(values) {
  const std::lock_guard lock(sharing().mutex);
  sharing().snapshots.emplace(values.storage().get(), this);
  ++values.storage()->snapshots;
}

Snapshot::~Snapshot() {
  const std::lock_guard lock(sharing().mutex);
  const auto [first, end] = sharing().snapshots.equal_range(values_.storage().get());
  const auto own = std::find_if(first, end, [&](const auto& entry) { return entry.second == this; });
  if (own == end) return;
  sharing().snapshots.erase(own);
  --values_.storage()->snapshots;
}

void Storage::copy_for_snapshots() const {
  const std::lock_guard lock(sharing().mutex);
  for (auto entry = sharing().snapshots.find(this); entry != sharing().snapshots.end();
       entry = sharing().snapshots.find(this)) {
    entry->second->values_ = entry->second->values_.clone();
    sharing().snapshots.erase(entry);
    --snapshots;
  }
}

}  // namespace tarn::core
