#pragma once

#include <tarn/autograd/hooks.hpp>
#include <tarn/core/array.hpp>

#include <optional>
#include <vector>

// In C++20, `x[0, 1]` would mean `x[1]`. This makes it an error in each file that includes tarn.
#if defined(__clang__)
#pragma clang diagnostic error "-Wdeprecated-comma-subscript"
#elif defined(__GNUC__)
#pragma GCC diagnostic error "-Wcomma-subscript"
#endif

namespace tarn {

struct Node;
class Operand;
template <class T, int Rank>
class Accessor;
namespace detail {
class Slot;
}  // namespace detail
namespace graph {
class Capture;
}  // namespace graph

/// The axes of a reduction: one, a list such as `{2, 3}`, or all if none is given.
struct Axes {
  Axes() = default;
  Axes(Index axis) : list{axis} {}
  Axes(std::initializer_list<Index> axes) : list(axes) {}
  Axes(const Shape& axes) : list(axes) {}

  Shape list;
};

/// For `Tensor::var` and `Tensor::std`.
struct VarianceOptions {
  Index correction = 1;  ///< Taken off the count that divides.
  bool keepdim = false;
};

struct ValuesAndIndices;

/// For `Tensor::backward`.
struct BackwardOptions {
  bool retain_graph = false;  ///< Keep what the ops saved, so that backward can run again.
  /// Record the gradients too, and retain the graph. A gradient then keeps its own graph alive until `zero_grad`, so
  /// prefer `tarn::grad`.
  bool create_graph = false;
};

/// An array and its place on the tape. Copies share both; `clone` copies the data.
/// Anything but `defined` and `describe` throws on an undefined tensor.
class Tensor {
 public:
  /// An undefined tensor, which stands for "none".
  Tensor() = default;
  /// A tensor with no history.
  explicit Tensor(Array value);
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  /// Makes this variable stand for another tensor. If it is the member that a module registered, the module's parameter
  /// changes with it. `p.grad() = g` and `x.slice(0, 0, 2) = y` do not compile: use `set_grad` and `copy_`.
  Tensor& operator=(const Tensor& other) &;
  Tensor& operator=(Tensor&& other) & noexcept;
  ~Tensor();

  /// False for a tensor that stands for "none".
  bool defined() const { return state_ != nullptr; }
  /// Whether both are copies of one tensor.
  bool is(const Tensor& other) const { return state_ == other.state_; }
  /// The data, without the history.
  const Array& array() const { return computed("forward reads the values of a tensor, as item() and data() do").value; }
  /// The same for one who asks only how the data lies in memory. In a compiled model, it may not be there yet.
  const Array& outline() const { return state().value; }
  /// The size of each axis.
  const Shape& shape() const { return outline().shape(); }
  /// The steps between neighbours along each axis, in elements.
  const Shape& strides() const { return outline().strides(); }
  /// The type of the elements.
  DType dtype() const { return outline().dtype(); }
  /// The number of axes.
  int dim() const { return outline().rank(); }
  /// The number of elements.
  Index numel() const { return outline().numel(); }
  /// The size of one axis; a negative axis counts from the end.
  Index size(Index axis) const { return outline().size(axis); }
  /// Whether the elements lie without gaps in row-major order.
  bool is_contiguous() const { return outline().has_layout(Layout::planar); }
  /// Whether they lie without gaps, with axis 1 innermost.
  bool is_channels_last() const { return outline().has_layout(Layout::channels_last); }
  /// All but the values, on one line, as in `float32 (2, 3), strides (3, 1), result of mul`.
  std::string describe() const;

  /// The only element, converted to T. Throws if there are more or fewer.
  template <class T>
  T item() const {
    StoredAs<T> value{};
    read_item(dtype_of<T>, &value);
    return static_cast<T>(value);
  }
  /// The element at a position, converted to T. Negative numbers count from the end.
  template <class T>
  T at(const Shape& position) const {
    check(position.size() == dim(), "at: position ", position, " needs a number for each axis of shape ", shape());
    Tensor element = detach();
    for (const Index i : position) element = element[i];
    return element.item<T>();
  }
  /// The elements in row-major order, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Array values = in_order_as(dtype_of<T>);
    const auto* first = static_cast<const StoredAs<T>*>(values.bytes());
    return std::vector<T>(first, first + values.numel());
  }
  /// The elements for a loop of your own, as `a[n][c][y][x]` in any layout; see loops.hpp. Throws unless T is the
  /// dtype's type and `Rank` the number of axes.
  template <Element T, int Rank>
  Accessor<const T, Rank> accessor() const {
    return Accessor<const T, Rank>(array());
  }
  /// The same for writing, which is not recorded. To take one counts as a change in place.
  template <Element T, int Rank>
  Accessor<T, Rank> mutable_accessor() const {
    return Accessor<T, Rank>(array());
  }

  // The tape.

  /// Whether ops on this tensor are recorded.
  bool requires_grad() const { return is_pending() ? state_->will_require_grad : state_->node != nullptr; }
  /// Makes a floating tensor with no history collect its gradient, or stop doing so. One that it has stays.
  Tensor requires_grad_(bool on = true) const;
  /// Makes the result of an op collect its gradient too.
  void retain_grad() const;
  /// The sum of the gradients since `zero_grad`. It is undefined if there were none. The result of an op keeps none
  /// without `retain_grad`; the first time that one is asked, a warning on stderr says so.
  Tensor grad() const;
  /// Replaces the gradient with a copy of `value`, which has this tensor's shape, or with none if that is undefined.
  void set_grad(const Tensor& value) const;
  /// While the handle lives, `backward` calls `hook` with this tensor's gradient, and goes on with what it returns,
  /// unless that is undefined.
  HookHandle register_hook(std::function<Tensor(const Tensor& grad)> hook) const;
  /// Forgets the gradient.
  void zero_grad() const;
  /// Adds this tensor's derivative, weighted by `seed`, to the gradient of each tensor that collects one. Without a
  /// seed, it must have one element. If it throws, no gradient has changed.
  void backward(const Tensor& seed = {}, const BackwardOptions& options = {}) const;
  /// The same data with no history.
  Tensor detach() const;
  /// This tensor's node on the tape, or null.
  const std::shared_ptr<Node>& node() const { return computed("forward uses the tape").node; }

  // Views, which share the data.

  /// The same elements in row-major order; one size may be -1. It copies if no view can show them.
  Tensor reshape(const Shape& shape) const;
  /// Merges the axes from `first` to `last`, both included.
  Tensor flatten(Index first = 0, Index last = -1) const;
  /// Splits an axis into several; one of their sizes may be -1.
  Tensor unflatten(Index axis, const Shape& sizes) const;
  /// Removes an axis if its size is 1, or all such axes.
  Tensor squeeze(std::optional<Index> axis = {}) const;
  /// Inserts an axis of size 1.
  Tensor unsqueeze(Index axis) const;
  /// Axis i of the result is axis `axes[i]` of this.
  Tensor permute(const Shape& axes) const;
  /// Swaps two axes.
  Tensor transpose(Index first, Index second) const;
  /// [start, stop) in steps along one axis. As in Python, bounds may be negative and are clamped.
  Tensor slice(Index axis, Index start, Index stop, Index step = 1) const;
  /// Repeats axes of size 1 and adds leading ones. A size of -1 keeps an axis.
  Tensor expand(const Shape& shape) const;
  /// One position along an axis, without that axis.
  Tensor select(Index axis, Index position) const;
  /// One position along the first axis. Write to it with `copy_`.
  Tensor operator[](Index position) const { return select(0, position); }

  // Copies, made only if need be, except by `clone`.

  /// The same shape and values, in row-major order.
  Tensor contiguous() const;
  /// The same shape and values, with axis 1 innermost in memory.
  Tensor channels_last() const;
  /// Converted to a dtype. Floats become integers by rounding toward zero.
  Tensor to(DType dtype) const;
  /// A copy with data of its own, through which the gradient flows.
  Tensor clone() const;
  /// Tiled so many times along each axis. Counts beyond the rank add leading axes.
  Tensor repeat(const Shape& counts) const;

  // Reductions. With `keepdim` the reduced axes stay, with size 1.

  /// The sum. Integers and bools give int64.
  Tensor sum(const Axes& axes = {}, bool keepdim = false) const;
  /// The mean of a floating tensor.
  Tensor mean(const Axes& axes = {}, bool keepdim = false) const;
  /// The variance of a floating tensor, unbiased by default.
  Tensor var(const Axes& axes = {}, const VarianceOptions& options = {}) const;
  /// Its square root, whose gradient at 0 is 0.
  Tensor std(const Axes& axes = {}, const VarianceOptions& options = {}) const;
  /// log(sum(exp(x))), without overflow.
  Tensor logsumexp(const Axes& axes = {}, bool keepdim = false) const;
  /// Whether any element is not 0, as bool.
  Tensor any(const Axes& axes = {}, bool keepdim = false) const;
  /// Whether no element is 0.
  Tensor all(const Axes& axes = {}, bool keepdim = false) const;
  /// The maximum. Equal maxima share the gradient.
  Tensor amax(const Axes& axes = {}, bool keepdim = false) const;
  /// The maximum of all elements.
  Tensor max() const { return amax(); }
  /// The first maximum along an axis, which alone gets the gradient, and its position.
  ValuesAndIndices max(Index axis, bool keepdim = false) const;
  /// The int64 position of the first maximum along an axis, or among all elements in row-major order.
  Tensor argmax(std::optional<Index> axis = {}, bool keepdim = false) const;
  /// The minimum, by the rules of `amax`. A NaN is both the maximum and the minimum.
  Tensor amin(const Axes& axes = {}, bool keepdim = false) const;
  /// The minimum of all elements, or that along an axis with its positions.
  Tensor min() const { return amin(); }
  ValuesAndIndices min(Index axis, bool keepdim = false) const;
  /// As `argmax`, for the minimum.
  Tensor argmin(std::optional<Index> axis = {}, bool keepdim = false) const;
  /// The middle value, or the lower of two, of all elements or along an axis. It is NaN if any of them is.
  Tensor median() const;
  ValuesAndIndices median(Index axis, bool keepdim = false) const;

  // Changes in place, which all copies and views see.

  /// Overwrites the elements with a number or a tensor, broadcast and converted. It is not recorded, so it throws if
  /// either side requires a gradient, unless under NoGrad.
  const Tensor& copy_(const Operand& source) const;
  /// Arithmetic in place. Throws if the result would have another shape or kind of dtype. If either side requires a
  /// gradient it is recorded, and then throws for a leaf that requires one, or if a view or another tensor has the
  /// data.
  const Tensor& operator+=(const Operand& other) const;
  const Tensor& operator-=(const Operand& other) const;
  const Tensor& operator*=(const Operand& other) const;
  const Tensor& operator/=(const Operand& other) const;
  /// Makes this tensor, which must have no history, and all its copies stand for other data of the same shape.
  void set_data(const Array& value) const;

 private:
  struct State {
    explicit State(Array values) : value(std::move(values)) {}

    Array value;
    std::shared_ptr<Node> node;
    std::shared_ptr<Node> frozen{};  // A leaf's node while it requires no gradient. Recorded ops may still lead to it.

    // A pending tensor is the result of an op that has not run yet, and its value is an outline; see graph/capture.hpp.
    std::atomic<std::uint64_t> capture = 0;  // The number of the capture that it waits for, or 0.
    std::size_t variable = 0;                // Its place in that one's graph.
    bool will_require_grad = false;
  };
  bool is_pending() const { return state().capture.load(std::memory_order_acquire) != 0; }
  State& computed(const char* reason) const {
    if (is_pending()) compute(reason);
    return *state_;
  }
  void compute(const char* reason) const;
  State& state() const {
    if (!defined()) refuse_undefined();
    return *state_;
  }
  [[noreturn]] static void refuse_undefined();
  Array in_order_as(DType dtype) const;
  void read_item(DType dtype, void* value) const;
  Node* gradient_holder() const;
  const Tensor& update(char symbol, const Operand& other) const;
  friend struct Node;
  friend class graph::Capture;
  friend class detail::Slot;

  std::shared_ptr<State> state_;
  std::shared_ptr<detail::Slot> slot_;  // Null but in a module's member and its copies; see slot.hpp.
};

/// Values that an op picked, and their int64 positions.
struct ValuesAndIndices {
  Tensor values, indices;
};

/// A tensor or a plain number, as one side of an elementwise op.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(tensor) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number)
      : tensor_(Array::empty({}, std::is_floating_point_v<T> ? float64 : dtype_of<T>)), is_number_(true) {
    core::dispatch(tensor_.dtype(),
                   [&]<class Stored>() { *tensor_.array().writable<Stored>() = static_cast<Stored>(number); });
  }

  /// The tensor. As in PyTorch, a number does not widen a partner of its own kind, and makes integers float32.
  Tensor promoted_for(const Operand& partner) const;
  /// The tensor, in which a number is not rounded.
  const Tensor& exact() const { return tensor_; }
  /// Whether it was made from a number.
  bool is_number() const { return is_number_; }

 private:
  Tensor tensor_;
  bool is_number_ = false;
};

/// Prints the values as NumPy does.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace tarn
