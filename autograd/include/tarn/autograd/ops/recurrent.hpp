// The cells of recurrent layers, and the op that runs one along a sequence. Sequences here are (steps, batch,
// features).
#pragma once

#include <tarn/autograd/op.hpp>

namespace tarn::ops {

enum class Cell { tanh, relu, gru, lstm };

/// A cell's weights have `hidden_size` rows for each gate: reset, update and new for a GRU, and input, forget, cell and
/// output for an LSTM.
constexpr Index gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

/// The biases, and an LSTM's projection `weight_hr`, may be undefined.
struct CellWeights {
  Tensor weight_ih, weight_hh, bias_ih, bias_hh, weight_hr{};
};

/// Each is (batch, features), and only an LSTM has `c`.
struct CellState {
  Tensor h, c{};
};

/// One step, from an input that has been through `weight_ih` and `bias_ih`.
using CellStep = std::function<CellState(const Tensor& from_input, const CellState& state)>;

/// That of a built-in cell. The weights must outlive it.
CellStep step_of(Cell cell, const CellWeights& weights);

/// Each step's `h`, and the state after the last.
struct Recurred {
  Tensor outputs;
  CellState last;
};

/// The way through a batch of sequences. Beyond its length a sequence keeps its state, and its outputs are 0.
struct Course {
  Tensor lengths;  ///< Undefined if all are whole.
  bool reverse = false;
};

/// Bools (steps, batch, 1), which hold where a sequence has not ended.
Tensor within_lengths(Index steps, const Tensor& lengths);

/// Runs any cell, with each op of each step on the tape.
Recurred unroll(const CellStep& step, const Tensor& from_inputs, const CellState& first, const Course& course);

/// Runs a built-in cell. The caller has checked the shapes.
Recurred recur(Cell cell, const Tensor& x, const CellState& first, const CellWeights& weights, const Course& course);

/// All steps as one op, so that a weight's gradient is one large product, a graph does not grow with the sequence, and
/// ONNX gets its own operator. It gives the outputs, and then the last `h` and `c` as if they were further steps.
struct Recurrence {
  enum Input : std::size_t { x, h, c, weight_ih, weight_hh, bias_ih, bias_hh, lengths };
  const char* name;
  Cell cell;
  bool reverse;

  Value value(const Inputs& in) const;
  Inferred infer(const Outlines& in) const;
  bool operator==(const Recurrence&) const = default;
  static Reads reads(const Outlines&) { return {.all_inputs = true}; }
  Grads gradient(const Backprop& b) const;
};

/// Throws unless each int64 length lies in [least, most]. As an op, the check does not keep a model from being
/// exported.
struct CheckLengths {
  const char* name;
  Index least, most;

  Value value(const Inputs& in) const {
    for (const Index length : Tensor(in[0]).to_vector<Index>())
      check(length >= least && length <= most, name, ": a length must lie in [", least, ", ", most, "], got ", length);
    return in[0];
  }
  static Inferred infer(const Outlines& in) {
    Inferred same = Inferred::view(in[0].outline());
    same.checks_values = true;
    return same;
  }
};

/// The same, and that there is a length for each of `count` sequences.
void check_lengths(const char* op, const Tensor& lengths, Index count, Index least, Index most);

}  // namespace tarn::ops
