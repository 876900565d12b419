// Recurrent layers, attention and Einsum.
#include <tarn/autograd/attention.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/recurrent.hpp>

#include "operators.hpp"

namespace tarn::onnx {
namespace {

using ops::Cell;
using ops::CellState;

// ONNX's default GRU resets the state before the product, where PyTorch's does after it.
CellState gru_with_early_reset(const Tensor& from_input, const CellState& state, const ops::CellWeights& w) {
  const std::vector inputs = chunk(from_input + w.bias_hh, 3, 1), weights = chunk(w.weight_hh, 3);
  const Tensor reset = sigmoid(inputs[0] + linear(state.h, weights[0]));
  const Tensor update = sigmoid(inputs[1] + linear(state.h, weights[1]));
  const Tensor candidate = tanh(inputs[2] + linear(reset * state.h, weights[2]));
  return {candidate + update * (state.h - candidate)};
}

// The input, output and forget gates also see the cell, each through a row of `peepholes`.
CellState lstm_with_peepholes(const Tensor& from_input, const CellState& state, const ops::CellWeights& w,
                              const Tensor& peepholes) {
  const std::vector sums = chunk(from_input + linear(state.h, w.weight_hh, w.bias_hh), 4, 1);
  const Tensor input = sigmoid(sums[0] + peepholes[0] * state.c);
  const Tensor forget = sigmoid(sums[1] + peepholes[2] * state.c);
  const Tensor c = forget * state.c + input * tanh(sums[2]);
  return {sigmoid(sums[3] + peepholes[1] * c) * tanh(c), c};
}

// RNN, GRU and LSTM. All inputs but the data and the lengths have an axis for the directions.
class Recurrent {
 public:
  explicit Recurrent(Settings& settings)
      : direction_(settings.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        hidden_size_(settings.within("hidden_size", 0, 1)),
        batch_first_(settings.flag("layout")) {
    const std::string& op = settings.node.op;
    const Strings named = settings.get("activations", Strings());
    const bool has_relu = !named.empty() && named[0] == "Relu";
    cell_ = op == "LSTM" ? Cell::lstm : op == "GRU" ? Cell::gru : has_relu ? Cell::relu : Cell::tanh;
    const Strings usual = op == "LSTM"  ? Strings{"Sigmoid", "Tanh", "Tanh"}
                          : op == "GRU" ? Strings{"Sigmoid", "Tanh"}
                                        : Strings{has_relu ? "Relu" : "Tanh"};
    bool is_usual = named.size() % usual.size() == 0;
    for (std::size_t i = 0; i < named.size(); ++i) is_usual = is_usual && named[i] == usual[i % usual.size()];
    settings.refuse_unless(is_usual, text("activations=[", joined(named), ']'));
    if (cell_ == Cell::gru) resets_early_ = !settings.flag("linear_before_reset");
    if (cell_ == Cell::lstm) settings.within("input_forget", 0, 0, 0);
    settings.accept({"output_sequence"});
  }

  Outputs operator()(const Args& in) const {
    const Tensor x = checked_input(in);
    std::vector<Tensor> outputs, last_h, last_c;
    for (Index direction = 0; direction < directions_; ++direction) {
      const auto [steps, last] = run(in, x, direction);
      outputs.push_back(steps);
      last_h.push_back(last.h);
      last_c.push_back(last.c);
    }
    const Tensor y = stack(outputs, 1);
    std::vector results{batch_first_ ? y.permute({2, 0, 1, 3}) : y, in_layout(stack(last_h))};
    if (cell_ == Cell::lstm) results.push_back(in_layout(stack(last_c)));
    return results;
  }

 private:
  enum Input : std::size_t { data, weight_ih, weight_hh, biases, lengths, first_h, first_c, peepholes };

  Tensor in_layout(const Tensor& x) const { return batch_first_ ? x.transpose(0, 1) : x; }

  // As (steps, batch, features).
  Tensor checked_input(const Args& in) const {
    check(in[data].dim() == 3 && is_floating(in[data].dtype()) && in[data].numel() > 0,
          "the input must be floating, have three axes and not be empty, got ", in[data].dtype(), ' ',
          in[data].shape());
    Tensor x = in_layout(in[data]);
    const Index rows = ops::gate_count(cell_) * hidden_size_, batch = x.size(1);
    const Shape state =
        batch_first_ ? Shape{batch, directions_, hidden_size_} : Shape{directions_, batch, hidden_size_};
    const auto check_input = [&](Input i, const Shape& shape) {
      if (!in[i].defined()) return;
      check(in[i].shape() == shape && in[i].dtype() == x.dtype(), "input ", i, " must be ", x.dtype(), ' ', shape,
            ", got ", in[i].dtype(), ' ', in[i].shape());
    };
    check_input(weight_ih, {directions_, rows, x.size(2)});
    check_input(weight_hh, {directions_, rows, hidden_size_});
    check_input(biases, {directions_, 2 * rows});
    check_input(first_h, state);
    check_input(first_c, state);
    check_input(peepholes, {directions_, 3 * hidden_size_});
    if (in[lengths].defined()) ops::check_lengths("sequence_lens", in[lengths], batch, 0, x.size(0));
    in.check_room({x.size(0), batch, directions_, rows});
    return x;
  }

  Tensor in_own_order(const Tensor& gates) const {
    const std::vector parts = chunk(gates, ops::gate_count(cell_));
    std::vector<Tensor> ordered(parts.size());
    for (std::size_t i = 0; const Index gate : gate_order(std::ssize(parts))) ordered.data()[gate] = parts[i++];
    return cat(ordered);
  }

  ops::Recurred run(const Args& in, const Tensor& x, Index direction) const {
    const auto state = [&](Input i) {
      return in[i].defined() ? in_layout(in[i])[direction] : zeros({x.size(1), hidden_size_}, x.dtype());
    };
    const CellState first{state(first_h), cell_ == Cell::lstm ? state(first_c) : Tensor()};
    const Tensor both =
        in[biases].defined() ? in[biases][direction].reshape({2, -1}) : zeros({2, in[weight_hh].size(1)}, x.dtype());
    const ops::CellWeights w{in_own_order(in[weight_ih][direction]), in_own_order(in[weight_hh][direction]),
                             in_own_order(both[0]), in_own_order(both[1])};
    const ops::Course course{in[lengths], direction == 1 || direction_ == "reverse"};
    if (!resets_early_ && !in[peepholes].defined()) return ops::recur(cell_, x, first, w, course);
    const auto step = [&](const Tensor& from_input, const CellState& before) {
      return resets_early_ ? gru_with_early_reset(from_input, before, w)
                           : lstm_with_peepholes(from_input, before, w, in[peepholes][direction].reshape({3, -1}));
    };
    return ops::unroll(step, linear(x, w.weight_ih, w.bias_ih), first, course);
  }

  std::string direction_;
  Index directions_, hidden_size_;
  bool batch_first_, resets_early_ = false;
  Cell cell_ = Cell::tanh;
};

Kernel recurrent(Settings& settings) { return Recurrent(settings); }

// Inputs are (batch, heads, steps, features), or (batch, steps, heads * features).
Kernel attention(Settings& settings) {
  settings.accept({"softmax_precision", "qk_matmul_output_mode"});
  settings.refuse_unless(settings.real("softcap", 0) == 0, "softcap");
  const auto scale = settings.has("scale") ? std::optional(settings.real("scale", 1)) : std::nullopt;
  return [scale, is_causal = settings.flag("is_causal"), query_heads = settings.within("q_num_heads", 0, 0),
          key_heads = settings.within("kv_num_heads", 0, 0)](const Args& in) {
    const bool are_merged = in[0].dim() == 3;
    const auto by_head = [&](const Tensor& x, Index heads) {
      check(x.dim() == in[0].dim() && (x.dim() == 4 || (are_merged && heads > 0)),
            "the inputs must all have four axes, or three and numbers of heads, got shape ", x.shape());
      return are_merged ? x.unflatten(2, {heads, -1}).transpose(1, 2) : x;
    };
    const Tensor q = by_head(in[0], query_heads), k = by_head(in[1], key_heads), v = by_head(in[2], key_heads);
    const Index batch = std::max({q.size(0), k.size(0), v.size(0)}), features = std::max(k.size(3), v.size(3));
    for (const Index size : {Shape{q.size(2), k.size(2)}.numel(), Shape{q.size(2) + k.size(2), features}.numel()})
      in.check_room({batch, q.size(1), size});
    const Tensor y = scaled_dot_product_attention(
        q, k, v, {.attn_mask = in[3], .is_causal = is_causal, .scale = scale, .enable_gqa = true});
    return are_merged ? y.transpose(1, 2).flatten(2) : y;
  };
}

Kernel einstein_sum(Settings& settings) {
  settings.refuse_unless(settings.has("equation"), "no equation");
  return [equation = settings.get("equation", std::string())](const Args& in) {
    return detail::einsum(equation, {in.tensors.begin(), in.tensors.end()},
                          [&](const Shape& product) { in.check_room(product); });
  };
}

}  // namespace

Operators sequence_operators() {
  return {
      {"RNN", {"xww|wsx", recurrent, 2}},  {"GRU", {"xww|wsx", recurrent, 2}}, {"LSTM", {"xww|wsxxw", recurrent, 3}},
      {"Attention", {"xxx|x", attention}}, {"Einsum", {"x*", einstein_sum}},
  };
}

}  // namespace tarn::onnx
