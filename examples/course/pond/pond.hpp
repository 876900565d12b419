// pond is the small framework that you build in the course. This header declares all of it, step by step. You write the
// definitions, in one file for each step, and each step uses those before it.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <random>
#include <vector>

namespace pond {

using Index = std::int64_t;
using Shape = std::vector<Index>;  ///< Also for strides, positions and lists of axes.

/// A strided view of floats. Copies share the memory, so the numbers of a const Array can still be changed.
struct Array {
  std::shared_ptr<float[]> storage;  ///< Keeps the memory alive.
  float* data = nullptr;             ///< The element at position (0, 0, ...). It is null in an array that is not there.
  Shape shape;                       ///< Empty for a single number.
  Shape strides;                     ///< In elements.
};

// Step 1: tensor.cpp

/// The number of elements. A single number has one.
Index numel(const Shape& shape);
/// Those of an array that lies row after row, without gaps. Such an array is called contiguous.
Shape dense_strides(const Shape& shape);
/// A new contiguous array, filled with one value.
Array full(const Shape& shape, float value);
/// One element.
float& at(const Array& x, const Shape& position);
/// A view whose axis i is x's axis axes[i].
Array permute(const Array& x, const Shape& axes);
/// A view of `count` positions along one axis: start, start + step, and so on.
Array slice(const Array& x, Index axis, Index start, Index count, Index step = 1);
/// Adds each element of `from` to that of `to`. They have the same shape, and any strides.
void add_into(const Array& to, const Array& from);
/// x itself if it is contiguous, and else a copy that is.
Array contiguous(const Array& x);
/// The same elements, row after row, in another shape. It is a view if x is contiguous.
Array reshape(const Array& x, const Shape& shape);

// Step 2: broadcasting.cpp

/// The shape of a + b. Throws std::invalid_argument if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// A view that repeats x to a shape that it broadcasts to.
Array expand(const Array& x, const Shape& shape);
/// The reverse: adds up the elements that `expand` would have made from one.
Array sum_to(const Array& x, const Shape& shape);
/// Each of these gives a new contiguous array.
Array map(const Array& x, float (*function)(float));
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
/// (rows, depth) times (depth, columns), with any strides.
Array plain_matmul(const Array& a, const Array& b);

// Step 3: tape.cpp

struct Node;
/// An array with its history.
using Tensor = std::shared_ptr<Node>;
/// From the gradient of an op's result, that of each input. For one that does not require it, Array() will do.
using Backward = std::function<std::vector<Array>(const Array& grad)>;

struct Node {
  Array value;
  bool requires_grad = false;
  Array grad{};                  ///< Of a leaf, once `backward` has reached it.
  std::vector<Tensor> inputs{};  ///< Empty for a leaf.
  Backward backward{};
};

/// The result of an op. It keeps the inputs and the function only if one of the inputs requires a gradient.
Tensor record(const Array& value, const std::vector<Tensor>& inputs, const Backward& backward);
/// Adds to the `grad` of each leaf that requires one. `seed` is the gradient of `result` itself.
void backward(const Tensor& result, const Array& seed);
/// These two broadcast.
Tensor add(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor relu(const Tensor& x);
Tensor reshape(const Tensor& x, const Shape& shape);

// Step 4: modules.cpp

struct Module {
  virtual ~Module() = default;
  /// `training` is false when the model is only asked for predictions.
  virtual Tensor forward(const Tensor& x, bool training) = 0;
  virtual std::vector<Tensor> parameters() const { return {}; }
};

/// From (N, inputs) to (N, outputs).
struct Linear : Module {
  Linear(Index inputs, Index outputs);
  Tensor forward(const Tensor& x, bool training) override;
  std::vector<Tensor> parameters() const override { return {weight, bias}; }

  Tensor weight, bias;  ///< (inputs, outputs) and (outputs).
};

struct ReLU : Module {
  Tensor forward(const Tensor& x, bool /*training*/) override { return relu(x); }
};

/// From (N, ...) to (N, all the rest).
struct Flatten : Module {
  Tensor forward(const Tensor& x, bool training) override;
};

struct Sequential : Module {
  /// As in `model.push_back(Linear(4, 2))`.
  template <class Layer>
  void push_back(Layer layer) {
    layers.push_back(std::make_shared<Layer>(std::move(layer)));
  }
  Tensor forward(const Tensor& x, bool training) override;
  std::vector<Tensor> parameters() const override;

  std::vector<std::shared_ptr<Module>> layers;
};

/// The mean loss of logits (N, classes), as a single number.
Tensor cross_entropy(const Tensor& logits, const std::vector<Index>& labels);

// Step 5: optimizer.cpp

struct Optimizer {
  Optimizer(std::vector<Tensor> trained, float learning_rate) : parameters(std::move(trained)), rate(learning_rate) {}
  virtual ~Optimizer() = default;
  /// Forgets the parameters' gradients.
  void zero_grad();
  /// Changes the value of each parameter that has a gradient.
  virtual void step() = 0;

  std::vector<Tensor> parameters;
  float rate;
};

/// With a momentum of 0.9.
struct SGD : Optimizer {
  SGD(const std::vector<Tensor>& trained, float learning_rate);
  void step() override;

  std::vector<Array> velocities;
};

struct Adam : Optimizer {
  Adam(const std::vector<Tensor>& trained, float learning_rate);
  void step() override;

  std::vector<Array> means, squares;
  int steps = 0;
};

// Step 6: convolution.cpp

/// Square windows, the same along both axes.
struct Windows {
  Index kernel, stride = 1, padding = 0;
};

/// How many windows fit along an axis.
Index output_size(Index input_size, const Windows& windows);
/// From x (N, C, H, W), all windows as a contiguous array (C, kernel, kernel, N, output height, output width).
Array unfold(const Array& x, const Windows& windows);
/// Its gradient: adds each element back at its place in an array of x's shape.
Array fold(const Array& unfolded, const Shape& shape, const Windows& windows);
/// The weight is (output channels, C, kernel, kernel). There is no bias, since batch norm will bring one.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Windows& windows);

struct Conv2d : Module {
  Conv2d(Index in_channels, Index out_channels, const Windows& how);
  Tensor forward(const Tensor& x, bool /*training*/) override { return conv2d(x, weight, windows); }
  std::vector<Tensor> parameters() const override { return {weight}; }

  Tensor weight;
  Windows windows;
};

// Step 7: pooling.cpp

struct Maxima {
  Array values;                ///< Contiguous, of shape (N, C, output height, output width).
  std::vector<Index> indices;  ///< For each of those in turn, its place in its plane of x, as row * width + column.
};

/// Of equal values in a window, the first wins. The padding never does.
Maxima max_pool_with_indices(const Array& x, const Windows& windows);
/// Zeros of x's shape, with each of the values added at its index.
Array max_unpool(const Array& values, const std::vector<Index>& indices, const Shape& shape);
Tensor max_pool2d(const Tensor& x, const Windows& windows);

struct MaxPool2d : Module {
  explicit MaxPool2d(const Windows& how) : windows(how) {}
  Tensor forward(const Tensor& x, bool /*training*/) override { return max_pool2d(x, windows); }

  Windows windows;
};

// Step 8: batch_norm.cpp

/// For x (N, C, H, W), the mean of each channel, in the shape (C, 1, 1), which broadcasts against x.
Array channel_mean(const Array& x);

struct BatchNorm2d : Module {
  explicit BatchNorm2d(Index channels);
  /// In training it uses the batch's statistics, and updates the running ones. Otherwise it uses the running ones.
  Tensor forward(const Tensor& x, bool training) override;
  std::vector<Tensor> parameters() const override { return {weight, bias}; }

  // Each is (C, 1, 1).
  Tensor weight, bias;
  Array running_mean, running_variance;
};

// Step 9: training.cpp

struct Dataset {
  Array inputs;  ///< (N, ...)
  std::vector<Index> labels;
};

/// A copy of the examples with those numbers, in that order.
Dataset take(const Dataset& data, const std::vector<Index>& numbers);
/// One step of the optimiser on a batch. Returns the loss from before the step.
float train_step(Module& model, Optimizer& optimizer, const Dataset& batch);
/// Trains with Adam, on shuffled batches of 64.
void train(Module& model, const Dataset& data, int epochs);
/// The share of the examples whose largest logit is at their label, from 0 to 1.
double accuracy(Module& model, const Dataset& data);
/// A CNN from (N, 1, 28, 28) to (N, 10).
Sequential make_model();

// Step 10: kernel.cpp

/// The size of the piece of a product that is summed in registers.
extern const Index tile_rows, tile_columns;

/// Calls `work` once for each number from 0 to count - 1, on all cores, and waits until all calls have ended.
void parallel_for(Index count, const std::function<void(Index)>& work);
/// Copies a matrix with any strides and up to `width` columns into rows of `width` floats, with zeros to fill them.
void pack(const Array& block, Index width, float* panel);
/// Sets a tile (tile_rows, tile_columns) to the product of two panels: a (depth, tile_rows), which is read as its
/// transpose, and b (depth, tile_columns). All three are contiguous.
void multiply_tile(const float* a, const float* b, Index depth, float* tile);
/// The same result as plain_matmul.
Array fast_matmul(const Array& a, const Array& b);

// The rest is given, and is made of what you write.

inline Array zeros(const Shape& shape) { return full(shape, 0); }
/// A single number, which broadcasts against anything.
inline Array scalar(float value) { return full({}, value); }
inline Array transpose(const Array& matrix) { return permute(matrix, {1, 0}); }

/// A leaf that needs no gradient, such as a batch, and one that does.
inline Tensor constant(const Array& value) { return std::make_shared<Node>(Node{value, false}); }
inline Tensor parameter(const Array& value) { return std::make_shared<Node>(Node{value, true}); }

/// The product of arrays that ops call. The last steps point it at fast_matmul, which then speeds up all of pond.
inline Array (*matmul_kernel)(const Array& a, const Array& b) = plain_matmul;

/// The source of all random numbers.
inline std::mt19937 generator;
/// Normally distributed numbers with mean 0 and that standard deviation.
Array randn(const Shape& shape, double deviation);

/// For debugging: `std::cout << x`, after `#include <iostream>`.
std::ostream& operator<<(std::ostream& out, const Array& x);

/// Stands in the starter files where your code goes. It throws.
[[noreturn]] void todo(const char* function);

}  // namespace pond
