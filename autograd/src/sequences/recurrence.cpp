// Cells and sequences in ops. The one op that runs a built-in cell quickly is in recurrence_op.cpp.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/autograd/ops/shared.hpp>

namespace tarn::ops {
namespace {

CellState cell_forward(Cell cell, const Tensor& from_input, const CellState& state, const CellWeights& weights) {
  const Tensor from_hidden = linear(state.h, weights.weight_hh, weights.bias_hh);
  const Index size = from_hidden.size(-1) / gate_count(cell);
  const auto gate = [&](const Tensor& all, Index i) { return all.slice(-1, i * size, (i + 1) * size); };
  if (cell == Cell::gru) {
    const Tensor reset = sigmoid(gate(from_input, 0) + gate(from_hidden, 0));
    const Tensor update = sigmoid(gate(from_input, 1) + gate(from_hidden, 1));
    const Tensor candidate = tanh(gate(from_input, 2) + reset * gate(from_hidden, 2));
    return {candidate + update * (state.h - candidate)};
  }
  const Tensor sum = from_input + from_hidden;
  if (cell != Cell::lstm) return {cell == Cell::tanh ? tanh(sum) : relu(sum)};
  const Tensor input = sigmoid(gate(sum, 0)), forget = sigmoid(gate(sum, 1));
  const Tensor candidate = tanh(gate(sum, 2)), output = sigmoid(gate(sum, 3));
  const Tensor c = forget * state.c + input * candidate;
  const Tensor h = output * tanh(c);
  return {weights.weight_hr.defined() ? linear(h, weights.weight_hr) : h, c};
}

// A slice's recorded gradient is as large as what it was cut from. Cutting in rounds keeps those from adding up to the
// square of the length.
void append_steps(const Tensor& sequence, std::vector<Tensor>& steps) {
  if (sequence.size(0) == 1) return steps.push_back(sequence.squeeze(0));
  for (const Tensor& part : chunk(sequence, 16)) append_steps(part, steps);
}

}  // namespace

CellStep step_of(Cell cell, const CellWeights& weights) {
  return [cell, &weights](const Tensor& from_input, const CellState& state) {
    return cell_forward(cell, from_input, state, weights);
  };
}

Tensor within_lengths(Index steps, const Tensor& lengths) {
  return arange(steps).reshape({steps, 1, 1}) < lengths.unsqueeze(1);
}

void check_lengths(const char* op, const Tensor& lengths, Index count, Index least, Index most) {
  check(lengths.dtype() == int64 && lengths.shape() == Shape{count}, op, ": needs an int64 length for each of ", count,
        " sequences, got ", lengths.dtype(), ' ', lengths.shape());
  apply(CheckLengths{op, least, most}, {lengths});
}

Recurred unroll(const CellStep& step, const Tensor& from_inputs, const CellState& first, const Course& course) {
  const Index steps = from_inputs.size(0);
  const Tensor within = course.lengths.defined() ? within_lengths(steps, course.lengths) : Tensor();
  std::vector<Tensor> inputs;
  append_steps(from_inputs, inputs);
  std::vector<Tensor> outputs(inputs.size());
  CellState state = first;
  for (Index i = 0; i < steps; ++i) {
    const Index t = course.reverse ? steps - 1 - i : i;
    const CellState next = step(inputs.data()[t], state);
    outputs.data()[t] = next.h;
    const auto renewed = [&](const Tensor& now, const Tensor& old) {
      return within.defined() && now.defined() ? where(within[t], now, old) : now;
    };
    state = {renewed(next.h, state.h), renewed(next.c, state.c)};
  }
  return {within.defined() ? where(within, stack(outputs), 0) : stack(outputs), state};
}

Recurred recur(Cell cell, const Tensor& x, const CellState& first, const CellWeights& w, const Course& course) {
  if (w.weight_hr.defined()) return unroll(step_of(cell, w), linear(x, w.weight_ih, w.bias_ih), first, course);
  const char* name = cell == Cell::lstm ? "lstm" : cell == Cell::gru ? "gru" : "rnn";
  // A layer's weights can be replaced, and the op's kernels trust their shapes.
  const Index size = first.h.size(1), rows = gate_count(cell) * size;
  const auto check_weight = [&](const char* key, const Tensor& weight, const Shape& shape) {
    check(weight.shape() == shape && weight.dtype() == x.dtype(), name, ": ", key, " must be ", x.dtype(), ' ', shape,
          ", got ", weight.dtype(), ' ', weight.shape());
  };
  check_weight("weight_ih", w.weight_ih, {rows, x.size(2)});
  check_weight("weight_hh", w.weight_hh, {rows, size});
  if (w.bias_hh.defined()) check_weight("bias_hh", w.bias_hh, {rows});
  const Tensor all = apply(Recurrence{name, cell, course.reverse},
                           {x, first.h, first.c, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, course.lengths});
  const Index steps = x.size(0);
  return {all.slice(0, 0, steps), {all[steps], cell == Cell::lstm ? all[steps + 1] : Tensor()}};
}

}  // namespace tarn::ops
