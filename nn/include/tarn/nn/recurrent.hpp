// Recurrent layers. A call gives the output and the last state, as in PyTorch. `forward` gives the output alone, and so
// does a layer that stands in a `Sequential`.
#pragma once

#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/nn/module.hpp>

namespace tarn::nn {

/// Where `pad_sequence` puts the padding.
enum class PaddingSide { right, left };

/// For `pad_sequence`.
struct PadSequenceOptions {
  bool batch_first = false;
  double padding_value = 0;
  PaddingSide padding_side = PaddingSide::right;
};

/// Stacks sequences (steps, ...) of unequal length as (steps, batch, ...), padded to the longest.
Tensor pad_sequence(const std::vector<Tensor>& sequences, const PadSequenceOptions& options = {});

/// Sequences of unequal length, of which a recurrent layer skips the padding. Unlike PyTorch's, they stay padded.
struct PackedSequence {
  Tensor padded;   ///< (steps, batch, ...), with zeros beyond each length.
  Tensor lengths;  ///< int64 (batch).
};

/// For `pack_padded_sequence`.
struct PackOptions {
  bool batch_first = false;
  bool enforce_sorted = true;  ///< It changes nothing, as the lengths may come in any order.
};

/// From (steps, batch, ...) and an int64 length of at least 1 for each sequence.
PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, const PackOptions& options = {});

/// For `pad_packed_sequence`.
struct UnpackOptions {
  bool batch_first = false;
  double padding_value = 0;
  std::optional<Index> total_length{};  ///< The steps of the result. The default is the greatest length.
};

/// The other way round: the padded sequences and their lengths.
std::pair<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, const UnpackOptions& options = {});

/// That of a plain recurrent layer.
enum class Nonlinearity { tanh, relu };

/// For `RNN`.
struct RNNOptions {
  Index num_layers = 1;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
  bool bias = true;
  bool batch_first = false;    ///< Inputs and outputs are (batch, steps, features). States stay as they are.
  double dropout = 0;          ///< On the outputs of each layer but the last.
  bool bidirectional = false;  ///< Each layer also runs backward, and joins the features of both directions.
};

/// For `GRU`, with the same meanings.
struct GRUOptions {
  Index num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

/// For `LSTM`, with the same meanings.
struct LSTMOptions {
  Index num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  Index proj_size = 0;  ///< If it is not 0, `h` is projected to so many features.
};

/// What the three layers share. The input is (steps, batch, input_size) or (steps, input_size). A state is (layers *
/// directions, batch, features), likewise without the batch, and starts as zeros unless it is given.
class RNNBase : public Layer {
 public:
  /// The output alone, as a Sequential needs it.
  Tensor forward(const Tensor& x) const final;
  std::string describe() const override;

  /// The `weight_ih`, `weight_hh`, `bias_ih`, `bias_hh` and `weight_hr` of each layer, and within it of each direction.
  std::vector<ops::CellWeights> all_weights;

 protected:
  RNNBase(ops::Cell cell, Index input_size, Index hidden_size, const LSTMOptions& options);
  /// A call with its hooks. With lengths, x is a PackedSequence's.
  ops::Recurred run(const Tensor& x, const ops::CellState& first, const Tensor& lengths = {}) const;

 private:
  ops::Recurred compute(const Tensor& x, const ops::CellState& first, const Tensor& lengths) const;
  ops::Recurred through_layers(Tensor x, const ops::CellState& first, const Tensor& lengths) const;
  bool is_a_model() const override { return false; }  // A first state may be another module's parameter.

  ops::Cell cell_;
  Index input_size_, hidden_size_;
  LSTMOptions options_;
};

/// Elman's network: h = tanh(weight_ih x + bias_ih + weight_hh h + bias_hh).
class RNN : public RNNBase {
 public:
  RNN(Index input_size, Index hidden_size, const RNNOptions& options = {});
  /// The last layer's `h` at each step, and each layer's last `h`.
  std::pair<Tensor, Tensor> operator()(const Tensor& x, const Tensor& hx = {}) const;
  std::pair<PackedSequence, Tensor> operator()(const PackedSequence& x, const Tensor& hx = {}) const;

 protected:
  using RNNBase::RNNBase;
};

/// Gated recurrent units, which are called as an `RNN` is.
struct GRU : RNN {
  GRU(Index input_size, Index hidden_size, const GRUOptions& options = {});
};

/// Long short-term memory.
struct LSTM : RNNBase {
  /// `h` and `c`.
  using State = std::pair<Tensor, Tensor>;

  LSTM(Index input_size, Index hidden_size, const LSTMOptions& options = {});
  /// The last layer's `h` at each step, and each layer's last state.
  std::pair<Tensor, State> operator()(const Tensor& x, const State& hx = {}) const;
  std::pair<PackedSequence, State> operator()(const PackedSequence& x, const State& hx = {}) const;
};

/// For `GRUCell` and `LSTMCell`.
struct CellOptions {
  bool bias = true;
};

/// For `RNNCell`.
struct RNNCellOptions {
  bool bias = true;
  Nonlinearity nonlinearity = Nonlinearity::tanh;
};

/// What the three cells share. A cell takes one step, from (batch, input_size) and a state (batch, hidden_size), or
/// from both without the batch. A state that is not given is zeros.
class RNNCellBase : public Layer {
 public:
  /// The output alone, as a Sequential needs it.
  Tensor forward(const Tensor& x) const final { return compute(x, {}).h; }
  std::string describe() const override;

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;

 protected:
  RNNCellBase(ops::Cell cell, Index input_size, Index hidden_size, bool bias);
  /// A call with its hooks.
  ops::CellState run(const Tensor& x, const ops::CellState& state) const;

 private:
  ops::CellState compute(const Tensor& x, const ops::CellState& state) const;
  bool is_a_model() const override { return false; }

  ops::Cell cell_;
};

/// One step of an `RNN`.
struct RNNCell : RNNCellBase {
  RNNCell(Index input_size, Index hidden_size, const RNNCellOptions& options = {});
  /// The next `h`.
  Tensor operator()(const Tensor& x, const Tensor& hx = {}) const { return run(x, {hx}).h; }
};

/// One step of a `GRU`.
struct GRUCell : RNNCellBase {
  GRUCell(Index input_size, Index hidden_size, const CellOptions& options = {});
  /// The next `h`.
  Tensor operator()(const Tensor& x, const Tensor& hx = {}) const { return run(x, {hx}).h; }
};

/// One step of an `LSTM`.
struct LSTMCell : RNNCellBase {
  LSTMCell(Index input_size, Index hidden_size, const CellOptions& options = {});
  /// The next `h` and `c`.
  LSTM::State operator()(const Tensor& x, const LSTM::State& hx = {}) const;
};

}  // namespace tarn::nn
