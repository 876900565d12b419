#include <tarn/core/parallel.hpp>
#include <tarn/core/watch.hpp>

namespace tarn::core {

std::atomic<int> watchers = 0;

void report_touch(const Storage& storage, bool writes) {
  if (Watcher* watcher = modes().watcher) watcher->touched(storage, writes);
}

void refuse_trace(std::string_view reason) {
  if (Watcher* watcher = modes().watcher) watcher->refuse(reason);
}

}  // namespace tarn::core
