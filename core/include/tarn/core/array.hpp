#pragma once

#include <tarn/core/allocator.hpp>
#include <tarn/core/deferred.hpp>
#include <tarn/core/dtype.hpp>

#include <atomic>
#include <cstddef>
#include <memory>

namespace tarn {

/// Where the channels of an (N, C, spatial...) array lie in memory: a plane each, or side by side in each pixel.
enum class Layout { planar, channels_last };

namespace core {

class DerivedCache;

/// The axes of a layout as they lie in memory, outermost first.
Shape order_of(Layout layout, int rank);
/// The strides of an array without gaps whose axes lie in that order.
Shape dense_strides(const Shape& shape, const Shape& order);

/// The memory that an array and its views share.
struct Storage {
  Storage() = default;
  Storage(Index count, DType dtype) : block(count, size_of(dtype)) {}

  /// Does what must come before a read, or before a write: deferred ops, and the copies for snapshots.
  void settle(bool writes) const {
    if (deferred_writes > 0 || (writes && deferred_reads > 0)) Deferred::finish_using(*this);
    if (writes && snapshots > 0) copy_for_snapshots();
  }
  /// See snapshot.hpp.
  void copy_for_snapshots() const;
  /// While it is not lent, this goes up with each change.
  std::uint64_t revision() const { return version + loans; }
  /// Whether someone can write to it at any time, without a new version.
  bool is_lent() const { return loans != returns; }

  Block block;
  std::atomic<std::uint64_t> version = 0;             ///< Goes up with each write access.
  std::atomic<std::uint64_t> loans = 0, returns = 0;  ///< Counts of views whose writes the version cannot see.
  std::atomic<long> saved = 0;                        ///< How many of its holders only keep it for a backward pass.
  std::atomic<long> readers = 0;                      ///< Accessors that may read it at any time.
  mutable std::atomic<long> snapshots = 0;            ///< How many of its holders need a copy before it changes.
  std::shared_ptr<DerivedCache> derived;              ///< Rearranged copies of the contents, such as packed weights.
  std::atomic<long> deferred_reads = 0, deferred_writes = 0;  ///< How many of its holders are ops that wait to run.
  std::uint64_t birth = Deferred::latest();  ///< It is newer than the deferred ops of this number and below.
};

/// Counts as a loan of the storage while a copy of it lives.
std::shared_ptr<Storage> lend(const std::shared_ptr<Storage>& storage);
/// The same for one who only reads.
std::shared_ptr<Storage> lend_to_reader(const std::shared_ptr<Storage>& storage);

}  // namespace core

/// Data with no history: a strided view of shared storage. Copies share; `clone` copies.
class Array {
 public:
  /// An undefined array, which stands for "none".
  Array() = default;
  Array(const Array&) = default;
  Array(Array&&) = default;
  /// Only a variable can be assigned to; write to a view with `copy_from`.
  Array& operator=(const Array&) & = default;
  Array& operator=(Array&&) & = default;

  /// Uninitialised, in row-major or channels-last order.
  static Array empty(const Shape& shape, DType dtype, Layout layout = Layout::planar);
  /// Uninitialised and without gaps, with the axes in memory in the given order, outermost first.
  static Array empty_in_order(const Shape& shape, DType dtype, const Shape& order);
  /// The same, in the order of `other`.
  static Array empty_like(const Array& other, DType dtype);
  /// Filled with `value`.
  static Array full(const Shape& shape, double value, DType dtype, Layout layout = Layout::planar);
  /// The same in any order of the axes.
  static Array full_in_order(const Shape& shape, double value, DType dtype, const Shape& order);
  /// A view of memory that someone else owns. No kernel may read it, as those read past the last element.
  static Array borrowed(void* data, const Shape& shape, const Shape& strides, DType dtype);
  /// A vector of first + i * step, worked out in float64.
  static Array in_steps(Index count, double first, double step, DType dtype);

  /// An outline: the shape, strides and dtype that `empty_in_order` would give, without memory. Its views and `reshape`
  /// are outlines too.
  static Array outline(const Shape& shape, DType dtype, const Shape& order);
  static Array outline(const Shape& shape, DType dtype, Layout layout = Layout::planar);
  /// That of this array, with its strides.
  Array outline() const;
  /// Gives an outline the memory of an array that lies as it says.
  void fill_in(const Array& values);

  /// False for an array that stands for "none".
  bool defined() const { return storage_ != nullptr; }
  /// Whether `borrowed` made its storage.
  bool is_borrowed() const { return storage_ != nullptr && storage_->block.is_borrowed(); }
  /// The type of the elements.
  DType dtype() const { return dtype_; }
  /// The size of each axis.
  const Shape& shape() const { return shape_; }
  /// Steps between neighbours along each axis, in elements. They are never negative.
  const Shape& strides() const { return strides_; }
  /// The number of axes.
  int rank() const { return shape_.size(); }
  /// The number of elements.
  Index numel() const { return numel_; }
  /// The size of one axis; a negative axis counts from the end.
  Index size(Index axis) const { return shape_[core::wrap_axis("size", axis, shape_)]; }

  /// The first element. Throws unless T is the dtype's type.
  template <Element T>
  const T* data() const {
    check(dtype_of<T> == dtype_, "data: asked for ", dtype_of<T>, " from an array of ", dtype_);
    return static_cast<const T*>(bytes());
  }
  /// The first element, for writing at any time. So from now on tarn keeps nothing that it derives from this memory,
  /// which makes a weight slower to use. An accessor, or `writable`, has no such cost.
  template <Element T>
  T* mutable_data() const {
    data<T>();
    return static_cast<T*>(mutable_bytes());
  }
  /// The same for one change, which must be over before anything else uses the array.
  template <Element T>
  T* writable() const {
    data<T>();
    return static_cast<T*>(writable_bytes());
  }
  /// `data`, for any dtype.
  const void* bytes() const {
    storage_->settle(false);
    return address();
  }
  /// `mutable_data`, for any dtype.
  void* mutable_bytes() const {
    void* const first = writable_bytes();
    ++storage_->loans;  // It is never returned.
    return first;
  }
  /// `writable`, for any dtype.
  void* writable_bytes() const {
    storage_->settle(true);
    storage_->version.fetch_add(1, std::memory_order_relaxed);
    return address();
  }
  /// The memory that all views share.
  const std::shared_ptr<core::Storage>& storage() const { return storage_; }

  /// Whether both have the same shape, strides and dtype.
  bool lies_as(const Array& other) const {
    return dtype_ == other.dtype_ && shape_ == other.shape_ && strides_ == other.strides_;
  }
  /// Whether both are the same view of the same memory.
  bool is(const Array& other) const { return storage_ == other.storage_ && offset_ == other.offset_ && lies_as(other); }
  /// Whether `reshape` to this shape, which has no -1, needs no copy.
  bool can_view_as(const Shape& shape) const;
  /// Whether the elements lie without gaps in the order of `layout`. Axes of size 1 may have any stride.
  bool has_layout(Layout layout) const;
  /// The same for any order of the axes in memory, outermost first.
  bool has_order(const Shape& order) const;
  /// Channels-last if the channels are closer in memory than any other axis, else planar.
  Layout nearest_layout() const;
  /// Whether the elements lie without gaps or repeats, in any order of axes.
  bool is_dense() const;
  /// The axes, from the one with the longest stride to the one with the shortest.
  Shape memory_order() const;

  /// A view with the given geometry, `offset` elements further on. The caller keeps it inside the storage.
  Array strided(const Shape& shape, const Shape& strides, Index offset = 0) const;
  /// A view with the axes reordered.
  Array permute(const Shape& axes) const;
  /// A view with two axes swapped.
  Array transpose(Index first, Index second) const;
  /// A view of [start, stop) in steps along one axis. As in Python, bounds may be negative and are clamped.
  Array slice(Index axis, Index start, Index stop, Index step = 1) const;
  /// A view that repeats axes of size 1 and adds leading ones. A size of -1 keeps an axis.
  Array expand(const Shape& shape) const;
  /// The same elements in logical order under a new shape: a view where possible. One size may be -1.
  Array reshape(const Shape& shape) const;

  /// This array if it has the layout, else a copy that does.
  Array in_layout(Layout layout) const;
  /// The same for any order of the axes in memory, outermost first.
  Array in_order(const Shape& order) const;
  /// `in_layout` for row-major order.
  Array contiguous() const { return in_layout(Layout::planar); }
  /// This array if it has the dtype, else a converted copy.
  Array to(DType dtype) const;
  /// A copy with storage of its own, and the axes in the same order in memory.
  Array clone() const;
  /// Overwrites the elements with `source`, broadcast and converted.
  void copy_from(const Array& source) const;

 private:
  Array(const Shape& shape, const Shape& strides, DType dtype);  // An outline.
  void* address() const { return static_cast<std::byte*>(storage_->block.data()) + offset_ * size_of(dtype_); }

  std::shared_ptr<core::Storage> storage_;
  Shape shape_, strides_;
  Index offset_ = 0, numel_ = 0;
  DType dtype_ = float32;
};

/// Prints the values as NumPy does, shortened when there are more than 1,000.
std::ostream& operator<<(std::ostream& out, const Array& array);

}  // namespace tarn
