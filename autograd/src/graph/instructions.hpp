// The steps of a pure graph as functions of arrays, with all that depends on the weights and shapes done beforehand.
#pragma once

#include <tarn/core/parallel.hpp>

#include <mutex>

#include "graph.hpp"

namespace tarn::graph {

/// Memory that one thread uses again in each call. A buffer is free once no array looks at it.
class Workspace {
 public:
  Array empty(const Shape& shape, DType dtype, const Shape& order);
  /// `array` if it lies in that order without gaps, and else a copy.
  Array in_order(const Array& array, const Shape& order);

  std::vector<Array> values;    ///< By variable.
  std::vector<Array> operands;  ///< Of the instruction that is running.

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

struct Instruction {
  struct Operand {
    Id id;
    bool is_cut;
  };
  std::vector<Operand> operands;
  std::function<Value(std::span<Array> operands, Workspace&)> run;
  bool holds_weights = false;  ///< It has been made for the values of the inputs that do not vary.
};

using ValueOf = std::function<Array(Id)>;

/// For one of so many pieces of the batch, with so many threads to help. `fixed` has the variables that do not vary.
Instruction make_instruction(const Graph& graph, const Step& step, const ValueOf& fixed, Index pieces, int threads);

/// The value of any op that has one of its own.
Value value_of(const Op& op, std::span<const Array> inputs);

}  // namespace tarn::graph
