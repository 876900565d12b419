// How each step runs: as its op, or as a kernel for which all that depends on weights and shapes is done beforehand.
#pragma once

#include <tarn/autograd/graph.hpp>
#include <tarn/core/loop_nest.hpp>
#include <tarn/core/prepared.hpp>

#include <mutex>

namespace tarn::graph {

/// Memory that one thread uses again in each call. A buffer is free once no array looks at it.
class Workspace {
 public:
  Array empty(const Shape& shape, DType dtype, const Shape& order);
  /// `array` if it lies in that order without gaps, and else a copy.
  Array in_order(const Array& array, const Shape& order);

  std::vector<Tensor> values;    ///< By variable.
  std::vector<Tensor> operands;  ///< Of the op that is running,
  std::vector<Array> arrays;     ///< or of the kernels.

 private:
  static constexpr std::size_t most_buffers = 64;  // So that the search stays short in a long recurrent loop.
  std::vector<Array> buffers_;
};

/// As many as there have been threads at one time.
class Workspaces {
 public:
  /// Calls `work` with one that has room for so many variables.
  void lend(std::size_t variables, core::Callback<Workspace&> work);
  void clear();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
};

/// A convolution or a linear layer, and the formula after it if any. Its operands are x, the addend and the formula's
/// inputs, of which one is the output.
struct ProductKernel {
  /// Puts the operands in the layouts that the other two need.
  void arrange(std::span<Array> operands, const Array& y, Workspace& space) const;
  /// `next` may be null.
  void run(std::span<Array> operands, const Array& y, const core::Sequel* next) const;
  void run_pixels(std::span<Array> operands, const Array& y, core::Window pixels) const;

  core::PreparedConvolution convolution;
  std::optional<core::LoopNest> formula;
};

struct Instruction {
  struct Operand {
    Id id;
    bool is_cut;
  };
  bool has_kernel() const { return kernel || product; }

  std::vector<Operand> operands;
  Shape shape;  ///< Of the result, for one micro-batch.
  OpPtr op;
  /// If there is one, it runs in place of the op, into an output whose axes lie in this order.
  std::function<void(std::span<Array> operands, const Array& output, Workspace&)> kernel{};
  std::shared_ptr<const ProductKernel> product{};  ///< Likewise.
  Shape order{};
  bool holds_weights = false;  ///< It has been made for the values of the inputs that do not vary.
};

/// A step's own op, on one of so many micro-batches.
Instruction plain_instruction(const Graph& graph, const Step& step, Index parts);

/// A kernel if the op has one, with so many threads to help. `fixed` gives the variables that do not vary.
Instruction lower(const Graph& graph, const Step& step, Index parts, const std::function<Array(Id)>& fixed,
                  int threads);

}  // namespace tarn::graph
