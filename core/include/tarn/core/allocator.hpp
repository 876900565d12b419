#pragma once

#include <tarn/core/shape.hpp>

#include <utility>

namespace tarn {

/// Counters of the allocator behind all tensors and scratch space.
struct MemoryStats {
  Index live_bytes = 0;          ///< In use now.
  Index peak_bytes = 0;          ///< The most that was in use since `release_cached_memory`.
  Index cached_bytes = 0;        ///< Freed, and kept for reuse.
  Index system_allocations = 0;  ///< Requests that the cache could not serve.
};

/// The counters now.
MemoryStats memory_stats();

/// The bytes of memory that the machine has, or fewer if a container or a job says so.
Index machine_memory();

/// Hands cached blocks back to the system, and starts `peak_bytes` anew.
void release_cached_memory();

namespace core {

/// Uninitialised memory from the caching allocator. It is aligned to 64 bytes and followed by readable spare bytes,
/// so a kernel may load whole vectors at the last element. Throws if the memory is not to be had.
class Block {
 public:
  static constexpr Index spare_bytes = 256;

  Block() = default;
  Block(Index count, Index element_size);
  /// Stands for memory that someone else owns. That has neither the alignment nor the spare bytes.
  explicit Block(void* borrowed) : data_(borrowed) {}
  Block(Block&& other) noexcept : data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  Block& operator=(Block&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Block();

  void* data() const { return data_; }
  bool is_borrowed() const { return data_ != nullptr && bytes_ == 0; }

 private:
  void* data_ = nullptr;
  Index bytes_ = 0;
};

/// A Block of `count` values of a plain type, for scratch space.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index count) : block_(count, sizeof(T)) {}

  T* data() const { return static_cast<T*>(block_.data()); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  Block block_;
};

/// Scratch space for the length of a scope. It comes from a stack of the thread's own while that has room, so it takes
/// no lock and is still in this core's cache. It is aligned and padded as a Block is.
class LocalBlock {
 public:
  LocalBlock(Index count, Index element_size);
  LocalBlock(const LocalBlock&) = delete;
  LocalBlock& operator=(const LocalBlock&) = delete;
  ~LocalBlock();

  void* data() const { return data_; }

 private:
  Block overflow_;
  void* data_;
  Index stacked_bytes_ = 0;
};

/// A LocalBlock of `count` values of a plain type.
template <class T>
class Local {
 public:
  explicit Local(Index count) : block_(count, sizeof(T)) {}
  T* data() const { return static_cast<T*>(block_.data()); }

 private:
  LocalBlock block_;
};

}  // namespace core
}  // namespace tarn
