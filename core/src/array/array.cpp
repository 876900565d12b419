#include <tarn/core/array.hpp>

#include <optional>

namespace tarn {

Shape core::order_of(Layout layout, int rank) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  if (layout == Layout::channels_last && rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape core::dense_strides(const Shape& shape, const Shape& order) {
  shape.numel();  // Refuses sizes that would overflow below.
  Shape strides = shape;
  Index step = 1;
  for (int i = shape.size() - 1; i >= 0; --i) {
    strides[order[i]] = step;
    step *= std::max<Index>(shape[order[i]], 1);
  }
  return strides;
}

std::shared_ptr<core::Storage> core::lend(const std::shared_ptr<Storage>& storage) {
  storage->settle(true);
  ++storage->loans;
  return {storage.get(), [storage](Storage*) { ++storage->returns; }};
}

std::shared_ptr<core::Storage> core::lend_to_reader(const std::shared_ptr<Storage>& storage) {
  ++storage->readers;
  return {storage.get(), [storage](Storage*) { --storage->readers; }};
}

namespace {

using core::dense_strides, core::order_of;

// What all outlines point to. They do not own it, so copying one counts no references.
struct NoStorage : core::Storage {
  NoStorage() { deferred_writes = core::Deferred::never; }
} no_storage;

std::shared_ptr<core::Storage> nowhere() { return {std::shared_ptr<core::Storage>(), &no_storage}; }

// Strides that show `array` as `shape`. There are none if a new axis would span two old ones with a gap between.
std::optional<Shape> view_strides(const Array& array, const Shape& shape) {
  if (array.has_layout(Layout::planar)) return dense_strides(shape, order_of(Layout::planar, shape.size()));
  Shape strides = shape;
  int old_axis = array.rank();
  Index left = 1;  // Elements of the current run of old axes that no new axis has taken yet.
  Index step = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    while (left % shape[axis] != 0) {
      const Index size = array.shape()[--old_axis];
      const Index stride = array.strides()[old_axis];
      if (size == 1) continue;
      if (left == 1) step = stride;
      if (stride != step * left) return std::nullopt;
      left *= size;
    }
    strides[axis] = step;
    step *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

}  // namespace

Array::Array(const Shape& shape, const Shape& strides, DType dtype)
    : storage_(nowhere()), shape_(shape), strides_(strides), numel_(shape.numel()), dtype_(dtype) {}

Array Array::outline(const Shape& shape, DType dtype, const Shape& order) {
  return {shape, dense_strides(shape, order), dtype};
}

Array Array::outline(const Shape& shape, DType dtype, Layout layout) {
  return outline(shape, dtype, order_of(layout, shape.size()));
}

Array Array::outline() const { return {shape_, strides_, dtype_}; }

void Array::fill_in(const Array& values) {
  storage_ = values.storage_;
  offset_ = values.offset_;
}

Array Array::empty_in_order(const Shape& shape, DType dtype, const Shape& order) {
  Array result = outline(shape, dtype, order);
  result.storage_ = std::make_shared<core::Storage>(result.numel_, dtype);
  return result;
}

Array Array::borrowed(void* data, const Shape& shape, const Shape& strides, DType dtype) {
  check(data != nullptr && strides.size() == shape.size() &&
            std::ranges::all_of(strides, [](Index stride) { return stride >= 0; }),
        "from_blob: needs a pointer, and a stride of 0 or more for each axis of ", shape, "; got ", data, " and ",
        strides);
  Array result(shape, strides, dtype);
  result.storage_ = std::make_shared<core::Storage>();
  result.storage_->block = core::Block(data);
  ++result.storage_->loans;  // Its owner may write to it at any time.
  return result;
}

Array Array::empty(const Shape& shape, DType dtype, Layout layout) {
  return empty_in_order(shape, dtype, order_of(layout, shape.size()));
}

Array Array::empty_like(const Array& other, DType dtype) {
  return empty_in_order(other.shape_, dtype, other.memory_order());
}

Array Array::in_order(const Shape& order) const {
  if (has_order(order)) return *this;
  if (storage_.get() == &no_storage) return outline(shape_, dtype_, order);
  Array result = empty_in_order(shape_, dtype_, order);
  result.copy_from(*this);
  return result;
}

Array Array::in_layout(Layout layout) const { return in_order(order_of(layout, rank())); }

bool Array::has_order(const Shape& order) const {
  Index step = 1;
  for (int i = rank() - 1; i >= 0 && numel_ > 0; --i) {
    const Index size = shape_[order[i]];
    if (size > 1 && strides_[order[i]] != step) return false;
    step *= size;
  }
  return true;
}

bool Array::can_view_as(const Shape& shape) const { return view_strides(*this, shape).has_value(); }

bool Array::has_layout(Layout layout) const { return has_order(order_of(layout, rank())); }

bool Array::is_dense() const { return has_order(memory_order()); }

Layout Array::nearest_layout() const {
  if (rank() < 3 || shape_[1] == 1 || strides_[1] == 0) return Layout::planar;
  for (int axis = 2; axis < rank(); ++axis) {
    if (shape_[axis] > 1 && strides_[axis] <= strides_[1]) return Layout::planar;
  }
  return Layout::channels_last;
}

Shape Array::memory_order() const {
  // Axes of size 1 and repeated axes say nothing about the order, so they stay where they are.
  const auto tells = [&](Index axis) { return shape_[axis] > 1 && strides_[axis] > 0; };
  Shape order = order_of(Layout::planar, rank());
  for (int i = 0; i < rank(); ++i) {
    for (int j = i + 1; j < rank(); ++j) {
      if (tells(order[i]) && tells(order[j]) && strides_[order[i]] < strides_[order[j]]) std::swap(order[i], order[j]);
    }
  }
  return order;
}

Array Array::strided(const Shape& shape, const Shape& strides, Index offset) const {
  Array view = *this;
  view.shape_ = shape;
  view.strides_ = strides;
  view.numel_ = shape.numel();
  if (view.numel_ > 0) view.offset_ += offset;
  return view;
}

Array Array::permute(const Shape& axes) const {
  Array view = *this;
  unsigned seen = 0;
  for (int i = 0; i < std::min(rank(), axes.size()); ++i) {
    const int axis = core::wrap_axis("permute", axes[i], shape_);
    seen |= 1U << axis;
    view.shape_[i] = shape_[axis];
    view.strides_[i] = strides_[axis];
  }
  check(axes.size() == rank() && seen + 1 == 1U << rank(), "permute: ", axes, " must name each axis of shape ", shape_,
        " once");
  return view;
}

Array Array::transpose(Index first, Index second) const {
  Shape axes = order_of(Layout::planar, rank());
  std::swap(axes[core::wrap_axis("transpose", first, shape_)], axes[core::wrap_axis("transpose", second, shape_)]);
  return permute(axes);
}

Array Array::slice(Index axis, Index start, Index stop, Index step) const {
  const int a = core::wrap_axis("slice", axis, shape_);
  check(step > 0, "slice: the step must be positive, got ", step);
  const auto bound = [&](Index i) { return std::clamp<Index>(i < 0 ? i + shape_[a] : i, 0, shape_[a]); };
  Shape shape = shape_;
  Shape strides = strides_;
  shape[a] = std::max<Index>(core::ceil_div(bound(stop) - bound(start), step), 0);
  if (shape[a] > 1) strides[a] *= step;
  return strided(shape, strides, bound(start) * strides_[a]);
}

Array Array::expand(const Shape& shape) const {
  check(shape.size() >= rank(), "expand: shape ", shape_, " has more axes than ", shape);
  Shape sizes = shape;
  Shape strides = Shape::filled(shape.size(), 0);
  for (int i = -rank(); i < 0; ++i) {
    if (sizes[i] == -1) sizes[i] = shape_[i];
    check(sizes[i] == shape_[i] || shape_[i] == 1, "expand: shape ", shape_, " cannot become ", shape,
          "; only axes of size 1 can grow");
    if (sizes[i] == shape_[i]) strides[i] = strides_[i];
  }
  sizes.numel("expand");
  return strided(sizes, strides);
}

Array Array::reshape(const Shape& shape) const {
  Shape sizes = shape;
  if (Index* unknown = std::find(sizes.begin(), sizes.end(), -1); unknown != sizes.end()) {
    check(std::count(sizes.begin(), sizes.end(), -1) == 1, "reshape: only one size may be -1, got ", shape);
    *unknown = 1;
    const Index known = sizes.numel("reshape");
    check(known > 0, "reshape: the -1 in ", shape, " could be any size");
    *unknown = numel_ / known;
  }
  check(sizes.numel("reshape") == numel_, "reshape: shape ", shape_, " has ", numel_, " elements, which do not fill ",
        shape);
  const std::optional<Shape> strides = view_strides(*this, sizes);
  return strides ? strided(sizes, *strides) : contiguous().reshape(sizes);
}

}  // namespace tarn
