#include <tarn/autograd/activations.hpp>
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/nn/init.hpp>
#include <tarn/nn/recurrent.hpp>

#include <cmath>

namespace tarn::nn {
namespace {

using ops::Cell;
using ops::CellState;

const char* layer_name(Cell cell) { return cell == Cell::lstm ? "LSTM" : cell == Cell::gru ? "GRU" : "RNN"; }

Cell cell_with(Nonlinearity nonlinearity) { return nonlinearity == Nonlinearity::tanh ? Cell::tanh : Cell::relu; }

// PyTorch's default for all of them: uniform within 1 / sqrt(hidden_size).
Tensor drawn_for(Index hidden_size, const Shape& shape) {
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  return init::uniform_(zeros(shape), -bound, bound);
}

Index rows_of_gates(std::string_view op, Cell cell, Index input_size, Index hidden_size) {
  check(input_size > 0 && hidden_size > 0, op, ": input_size and hidden_size must be positive, got ", input_size,
        " and ", hidden_size);
  return Shape{ops::gate_count(cell), hidden_size}.numel(op);
}

// The state that was given, or zeros. `leading` is its shape but for the features.
CellState first_state(std::string_view op, Cell cell, const CellState& given, const Tensor& x, const Shape& leading,
                      const Tensor& weight_hh) {
  ops::check_same_dtype(op, x, "weight", weight_hh);
  const auto part = [&](const char* name, const Tensor& state, Index features) {
    const Shape shape = leading.with(leading.size(), features);
    if (!state.defined()) return zeros(shape, x.dtype());
    ops::check_same_dtype(op, x, name, state);
    check(state.shape() == shape, op, ": the ", name, " must have shape ", shape, ", got ", state.shape());
    return state;
  };
  return {part("state h", given.h, weight_hh.size(1)),
          cell == Cell::lstm ? part("state c", given.c, weight_hh.size(0) / ops::gate_count(cell)) : Tensor()};
}

template <class Function>
CellState each_part(const CellState& state, Function function) {
  return {function(state.h), state.c.defined() ? function(state.c) : Tensor()};
}

}  // namespace

RNNBase::RNNBase(Cell cell, Index input_size, Index hidden_size, const LSTMOptions& options)
    : cell_(cell), input_size_(input_size), hidden_size_(hidden_size), options_(options) {
  constexpr Index most_layers = 10'000;
  const char* op = layer_name(cell);
  const Index rows = rows_of_gates(op, cell, input_size, hidden_size);
  check(options.num_layers > 0 && options.num_layers <= most_layers, op, ": num_layers must lie in [1, ", most_layers,
        "], got ", options.num_layers);
  check(options.dropout >= 0 && options.dropout <= 1, op, ": dropout must lie in [0, 1], got ", options.dropout);
  check(options.proj_size >= 0 && options.proj_size < hidden_size, op, ": proj_size must lie in [0, ", hidden_size,
        "), got ", options.proj_size);
  const Index directions = options.bidirectional ? 2 : 1;
  const Index features = options.proj_size > 0 ? options.proj_size : hidden_size;
  all_weights.resize(static_cast<std::size_t>(options.num_layers * directions));
  for (Index i = 0; ops::CellWeights & weights : all_weights) {
    const auto weight = [&](const char* name, const Shape& shape, bool wanted = true) {
      return parameter(text(name, "_l", i / directions, i % directions == 1 ? "_reverse" : ""),
                       wanted ? drawn_for(hidden_size, shape) : Tensor());
    };
    weights.weight_ih = weight("weight_ih", {rows, i < directions ? input_size : directions * features});
    weights.weight_hh = weight("weight_hh", {rows, features});
    weights.bias_ih = weight("bias_ih", {rows}, options.bias);
    weights.bias_hh = weight("bias_hh", {rows}, options.bias);
    weights.weight_hr = weight("weight_hr", {features, hidden_size}, options.proj_size > 0);
    ++i;
  }
}

Tensor RNNBase::forward(const Tensor& x) const { return compute(x, {}, {}).outputs; }

ops::Recurred RNNBase::run(const Tensor& x, const CellState& first, const Tensor& lengths) const {
  ops::Recurred result;
  const Tensor outputs = call(x, [&](Tensor& y) {
    result = compute(x, first, lengths);
    y = result.outputs;
  });
  return {outputs, result.last};
}

// Brings any input to (steps, batch, features), and the results back.
ops::Recurred RNNBase::compute(const Tensor& x, const CellState& first, const Tensor& lengths) const {
  const char* op = layer_name(cell_);
  const bool is_batched = x.dim() == 3, turns = is_batched && options_.batch_first && !lengths.defined();
  check((is_batched || (x.dim() == 2 && !lengths.defined())) && x.size(-1) == input_size_ && x.size(turns ? 1 : 0) > 0,
        op, ": the input must have shape (", options_.batch_first ? "batch, steps, " : "steps, batch, ", input_size_,
        ") or (steps, ", input_size_, "), with at least one step, got ", x.shape());
  Shape leading{std::ssize(all_weights)};
  if (is_batched) leading.push_back(x.size(turns ? 0 : 1));
  if (lengths.defined()) ops::check_lengths(op, lengths, x.size(1), 1, x.size(0));
  const CellState state = first_state(op, cell_, first, x, leading, all_weights[0].weight_hh);
  if (is_batched) {
    const auto [outputs, last] = through_layers(turns ? x.transpose(0, 1) : x, state, lengths);
    return {turns ? outputs.transpose(0, 1) : outputs, last};
  }
  const auto [outputs, last] =
      through_layers(x.unsqueeze(1), each_part(state, [](const Tensor& part) { return part.unsqueeze(1); }), {});
  return {outputs.squeeze(1), each_part(last, [](const Tensor& part) { return part.squeeze(1); })};
}

ops::Recurred RNNBase::through_layers(Tensor x, const CellState& first, const Tensor& lengths) const {
  std::vector<Tensor> last_h, last_c;
  const auto run_next = [&](bool reverse) {
    const CellState own = each_part(first, [&](const Tensor& all) { return all[std::ssize(last_h)]; });
    const auto [outputs, last] = ops::recur(cell_, x, own, all_weights.at(last_h.size()), {lengths, reverse});
    last_h.push_back(last.h);
    last_c.push_back(last.c);
    return outputs;
  };
  for (Index layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0 && options_.dropout > 0) x = dropout(x, options_.dropout, is_training());
    const Tensor forwards = run_next(false);
    x = options_.bidirectional ? cat({forwards, run_next(true)}, 2) : forwards;
  }
  return {x, {stack(last_h), cell_ == Cell::lstm ? stack(last_c) : Tensor()}};
}

std::string RNNBase::describe() const {
  const LSTMOptions& o = options_;
  return text(layer_name(cell_), '(', input_size_, ", ", hidden_size_,
              o.num_layers > 1 ? text(", num_layers=", o.num_layers) : "",
              cell_ == Cell::relu ? ", nonlinearity=relu" : "", o.bias ? "" : ", bias=false",
              o.batch_first ? ", batch_first=true" : "", o.dropout > 0 ? text(", dropout=", o.dropout) : "",
              o.bidirectional ? ", bidirectional=true" : "", o.proj_size > 0 ? text(", proj_size=", o.proj_size) : "",
              ')');
}

RNN::RNN(Index input_size, Index hidden_size, const RNNOptions& o)
    : RNNBase(cell_with(o.nonlinearity), input_size, hidden_size,
              {o.num_layers, o.bias, o.batch_first, o.dropout, o.bidirectional}) {}

std::pair<Tensor, Tensor> RNN::operator()(const Tensor& x, const Tensor& hx) const {
  const auto [outputs, last] = run(x, {hx});
  return {outputs, last.h};
}

std::pair<PackedSequence, Tensor> RNN::operator()(const PackedSequence& x, const Tensor& hx) const {
  const auto [outputs, last] = run(x.padded, {hx}, x.lengths);
  return {{outputs, x.lengths}, last.h};
}

GRU::GRU(Index input_size, Index hidden_size, const GRUOptions& o)
    : RNN(Cell::gru, input_size, hidden_size, {o.num_layers, o.bias, o.batch_first, o.dropout, o.bidirectional}) {}

LSTM::LSTM(Index input_size, Index hidden_size, const LSTMOptions& options)
    : RNNBase(Cell::lstm, input_size, hidden_size, options) {}

std::pair<Tensor, LSTM::State> LSTM::operator()(const Tensor& x, const State& hx) const {
  const auto [outputs, last] = run(x, {hx.first, hx.second});
  return {outputs, {last.h, last.c}};
}

std::pair<PackedSequence, LSTM::State> LSTM::operator()(const PackedSequence& x, const State& hx) const {
  const auto [outputs, last] = run(x.padded, {hx.first, hx.second}, x.lengths);
  return {{outputs, x.lengths}, {last.h, last.c}};
}

RNNCellBase::RNNCellBase(Cell cell, Index input_size, Index hidden_size, bool bias) : cell_(cell) {
  const Index rows = rows_of_gates(text(layer_name(cell), "Cell"), cell, input_size, hidden_size);
  weight_ih = parameter("weight_ih", drawn_for(hidden_size, {rows, input_size}));
  weight_hh = parameter("weight_hh", drawn_for(hidden_size, {rows, hidden_size}));
  bias_ih = parameter("bias_ih", bias ? drawn_for(hidden_size, {rows}) : Tensor());
  bias_hh = parameter("bias_hh", bias ? drawn_for(hidden_size, {rows}) : Tensor());
}

CellState RNNCellBase::run(const Tensor& x, const CellState& state) const {
  CellState next;
  const Tensor h = call(x, [&](Tensor& y) {
    next = compute(x, state);
    y = next.h;
  });
  return {h, next.c};
}

CellState RNNCellBase::compute(const Tensor& x, const CellState& state) const {
  const std::string op = layer_name(cell_) + std::string("Cell");
  const Index features = weight_ih.size(1);
  check((x.dim() == 1 || x.dim() == 2) && x.size(-1) == features, op, ": the input must have shape (batch, ", features,
        ") or (", features, "), got ", x.shape());
  const CellState first = first_state(op, cell_, state, x, x.shape().without(-1), weight_hh);
  const ops::CellWeights weights{weight_ih, weight_hh, bias_ih, bias_hh};
  return ops::step_of(cell_, weights)(linear(x, weight_ih, bias_ih), first);
}

std::string RNNCellBase::describe() const {
  return text(layer_name(cell_), "Cell(", weight_ih.size(1), ", ", weight_hh.size(1),
              bias_ih.defined() ? "" : ", bias=false", cell_ == Cell::relu ? ", nonlinearity=relu)" : ")");
}

RNNCell::RNNCell(Index input_size, Index hidden_size, const RNNCellOptions& options)
    : RNNCellBase(cell_with(options.nonlinearity), input_size, hidden_size, options.bias) {}

GRUCell::GRUCell(Index input_size, Index hidden_size, const CellOptions& options)
    : RNNCellBase(Cell::gru, input_size, hidden_size, options.bias) {}

LSTMCell::LSTMCell(Index input_size, Index hidden_size, const CellOptions& options)
    : RNNCellBase(Cell::lstm, input_size, hidden_size, options.bias) {}

LSTM::State LSTMCell::operator()(const Tensor& x, const LSTM::State& hx) const {
  const CellState next = run(x, {hx.first, hx.second});
  return {next.h, next.c};
}

}  // namespace tarn::nn
