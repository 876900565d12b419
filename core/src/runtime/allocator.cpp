#include <tarn/core/allocator.hpp>
#include <tarn/core/compiler.hpp>
#include <tarn/core/error.hpp>
#include <tarn/core/os.hpp>

#include <bit>
#include <mutex>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace tarn {
namespace {

constexpr Index alignment = core::os::alignment;
constexpr Index least_cache_limit = 64 << 20;
constexpr Index most_cache_limit = 1 << 30;

// Four sizes to each power of two, so that near sizes share blocks and at most a fifth of a block is spare.
struct SizeClass {
  explicit SizeClass(Index wanted) {
    const auto last = static_cast<std::uint64_t>(std::max(wanted, 8 * alignment) - 1);
    const auto shift = static_cast<std::uint64_t>(std::bit_width(last)) - 3;
    number = 4 * shift + (last >> shift);
    bytes = static_cast<Index>(((last >> shift) + 1) << shift);
  }
  std::uint64_t number;
  Index bytes;
};

void* from_system(Index bytes) { return core::os::allocate(static_cast<std::size_t>(bytes)); }

// Freed blocks wait here, since the page faults of fresh memory cost more than most kernels do.
class Cache {
 public:
  void* take(SizeClass size) {
    const std::lock_guard lock(mutex_);
    void*& head = heads_[size.number];
    void* block = head;
    if (block != nullptr) {
      head = next_of(block);
      stats_.cached_bytes -= size.bytes;
    } else {
      block = from_system(size.bytes);
      if (block == nullptr) {
        flush();
        block = from_system(size.bytes);
      }
      check(block != nullptr, "allocate: out of memory, asked for ", size.bytes, " bytes with ", stats_.live_bytes,
            " in use");
      ++stats_.system_allocations;
    }
    stats_.live_bytes += size.bytes;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    return block;
  }

  void give(void* block, SizeClass size) {
    const std::lock_guard lock(mutex_);
    stats_.live_bytes -= size.bytes;
    const Index limit = std::clamp(2 * stats_.peak_bytes, least_cache_limit, most_cache_limit);
    next_of(block) = std::exchange(heads_[size.number], block);
    stats_.cached_bytes += size.bytes;
    if (stats_.cached_bytes > limit) flush();
  }

  MemoryStats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  void release() {
    const std::lock_guard lock(mutex_);
    flush();
    stats_.peak_bytes = stats_.live_bytes;
  }

 private:
  // A waiting block holds the link to the next, so freeing never allocates.
  static void*& next_of(void* block) { return *static_cast<void**>(block); }

  void flush() {
    for (void*& head : heads_) {
      while (head != nullptr) core::os::release(std::exchange(head, next_of(head)));
    }
    stats_.cached_bytes = 0;
  }

  std::mutex mutex_;
  std::array<void*, 256> heads_{};
  MemoryStats stats_;
};

// Never destroyed: static tensors may be freed after it would be.
Cache& cache() {
  static auto* const instance = new Cache;
  return *instance;
}

struct LocalStack {
  static constexpr Index size = 1 << 20;
  std::byte* bottom;
  Index used;
};

// The stack outlives its memory, and is then full, since ops may still run while the thread ends.
LocalStack& local_stack() {
  thread_local LocalStack stack{nullptr, 0};
  if (stack.bottom != nullptr || stack.used > 0) return stack;
  stack.bottom = static_cast<std::byte*>(from_system(LocalStack::size));
  if (stack.bottom == nullptr) stack.used = LocalStack::size;
  core::os::at_thread_exit([memory = stack.bottom] {
    core::os::release(memory);
    stack = {nullptr, LocalStack::size};
  });
  return stack;
}

}  // namespace

MemoryStats memory_stats() { return cache().stats(); }

void release_cached_memory() { cache().release(); }

Index machine_memory() {
  static const Index bytes = std::min<Index>(core::os::memory_bytes(), PTRDIFF_MAX);
  return bytes;
}

core::Block::Block(Index count, Index element_size) {
  const Index machine_bytes = machine_memory();
  check(count >= 0 && !TARN_MUL_OVERFLOWS(count, element_size, &bytes_) && bytes_ <= machine_bytes, "allocate: ", count,
        " elements of ", element_size, " bytes do not fit the machine's ", machine_bytes, " bytes of memory");
  bytes_ += spare_bytes;
  const SizeClass size(bytes_);
  data_ = cache().take(size);
  ASAN_POISON_MEMORY_REGION(data_, static_cast<std::size_t>(size.bytes));
  ASAN_UNPOISON_MEMORY_REGION(data_, static_cast<std::size_t>(bytes_));
}

core::Block::~Block() {
  if (data_ == nullptr || is_borrowed()) return;
  ASAN_POISON_MEMORY_REGION(static_cast<void**>(data_) + 1, static_cast<std::size_t>(bytes_) - sizeof(void*));
  cache().give(data_, SizeClass(bytes_));
}

core::LocalBlock::LocalBlock(Index count, Index element_size) {
  LocalStack& stack = local_stack();
  const Index room = LocalStack::size - stack.used - Block::spare_bytes - alignment;
  if (room < 0 || count > room / element_size) {
    overflow_ = Block(count, element_size);
    data_ = overflow_.data();
    return;
  }
  const Index bytes = count * element_size + Block::spare_bytes;
  stacked_bytes_ = ceil_div(bytes, alignment) * alignment;
  data_ = stack.bottom + std::exchange(stack.used, stack.used + stacked_bytes_);
  ASAN_UNPOISON_MEMORY_REGION(data_, static_cast<std::size_t>(bytes));
}

core::LocalBlock::~LocalBlock() {
  local_stack().used -= stacked_bytes_;
  ASAN_POISON_MEMORY_REGION(data_, static_cast<std::size_t>(stacked_bytes_));
}

}  // namespace tarn
