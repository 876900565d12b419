#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/parallel.hpp>

namespace tarn::ops {
namespace {

// One step of a cell, with all that its gradient reads.
struct Gates {
  CellState before, after;
  Tensor reset{}, update{}, hidden_part{};       // A GRU's.
  Tensor input{}, forget{}, output{}, tanh_c{};  // An LSTM's.
  Tensor candidate{};
};

Gates cell_forward(Cell cell, const Tensor& from_input, const CellState& state, const CellWeights& weights) {
  const Tensor from_hidden = linear(state.h, weights.weight_hh, weights.bias_hh);
  const Index size = from_hidden.size(-1) / gate_count(cell);
  const auto gate = [&](const Tensor& all, Index i) { return all.slice(-1, i * size, (i + 1) * size); };
  Gates g{state, {}};
  if (cell == Cell::gru) {
    g.reset = sigmoid(gate(from_input, 0) + gate(from_hidden, 0));
    g.update = sigmoid(gate(from_input, 1) + gate(from_hidden, 1));
    g.hidden_part = gate(from_hidden, 2);
    g.candidate = tanh(gate(from_input, 2) + g.reset * g.hidden_part);
    g.after.h = g.candidate + g.update * (state.h - g.candidate);
    return g;
  }
  const Tensor sum = from_input + from_hidden;
  if (cell != Cell::lstm) return {state, {cell == Cell::tanh ? tanh(sum) : relu(sum)}};
  g.input = sigmoid(gate(sum, 0));
  g.forget = sigmoid(gate(sum, 1));
  g.candidate = tanh(gate(sum, 2));
  g.output = sigmoid(gate(sum, 3));
  g.after.c = g.forget * state.c + g.input * g.candidate;
  g.tanh_c = tanh(g.after.c);
  g.after.h = g.output * g.tanh_c;
  if (weights.weight_hr.defined()) g.after.h = linear(g.after.h, weights.weight_hr);
  return g;
}

// The gradient of the state before a step, from that after it. Those of the step's two products go to `from_input` and
// `from_hidden`, which are the same memory but for a GRU.
CellState cell_backward(Cell cell, const Gates& g, const CellState& grad, const Tensor& weight_hh,
                        const Tensor& from_input, const Tensor& from_hidden) {
  const auto through_sigmoid = [](const Tensor& dy, const Tensor& y) {
    return unary_grad(core::Unary::sigmoid, dy, y);
  };
  const auto through_tanh = [](const Tensor& dy, const Tensor& y) { return unary_grad(core::Unary::tanh, dy, y); };
  const auto write = [size = grad.h.size(1)](const Tensor& all, std::initializer_list<Tensor> gates) {
    for (Index start = 0; const Tensor& gate : gates) {
      all.array().slice(1, start, start + size).copy_from(gate.array());
      start += size;
    }
  };
  if (cell == Cell::gru) {
    const Tensor kept = grad.h * g.update;
    const Tensor candidate = through_tanh(grad.h - kept, g.candidate);
    const Tensor reset = through_sigmoid(candidate * g.hidden_part, g.reset);
    const Tensor update = through_sigmoid(grad.h * (g.before.h - g.candidate), g.update);
    write(from_input, {reset, update, candidate});
    write(from_hidden, {reset, update, candidate * g.reset});
    return {matmul(from_hidden, weight_hh) + kept};
  }
  if (cell == Cell::lstm) {
    const Tensor c = grad.c + through_tanh(grad.h * g.output, g.tanh_c);
    write(from_hidden, {through_sigmoid(c * g.candidate, g.input), through_sigmoid(c * g.before.c, g.forget),
                        through_tanh(c * g.input, g.candidate), through_sigmoid(grad.h * g.tanh_c, g.output)});
    return {matmul(from_hidden, weight_hh), c * g.forget};
  }
  write(from_hidden, {unary_grad(cell == Cell::tanh ? core::Unary::tanh : core::Unary::relu, grad.h, g.after.h)});
  return {matmul(from_hidden, weight_hh)};
}

// Carries a state through the steps: state = advance(t, state).
template <class Advance>
CellState scan(Index steps, CellState state, const Course& course, Advance advance) {
  const Tensor within = course.lengths.defined() ? within_lengths(steps, course.lengths) : Tensor();
  for (Index i = 0; i < steps; ++i) {
    const Index t = course.reverse ? steps - 1 - i : i;
    const CellState next = advance(t, state);
    const auto renewed = [&](const Tensor& now, const Tensor& old) {
      return within.defined() && now.defined() ? where(within[t], now, old) : now;
    };
    state = {renewed(next.h, state.h), renewed(next.c, state.c)};
  }
  return state;
}

Tensor zero_beyond(const Tensor& lengths, const Tensor& sequence) {
  return lengths.defined() ? where(within_lengths(sequence.size(0), lengths), sequence, 0) : sequence;
}

// A slice's recorded gradient is as large as what it was cut from. Cutting in rounds keeps those from adding up to the
// square of the length.
void append_steps(const Tensor& sequence, std::vector<Tensor>& steps) {
  if (sequence.size(0) == 1) return steps.push_back(sequence.squeeze(0));
  for (const Tensor& part : chunk(sequence, 16)) append_steps(part, steps);
}

// Some sequences of a batch, which one thread takes through all steps, so that it need not wait for others at each.
struct Share {
  Tensor of(const Tensor& batch, Index axis = 0) const {
    return batch.defined() ? batch.slice(axis, begin, end) : batch;
  }

  Index begin, end;
  std::vector<Gates> steps{};
};

// A sample's values do not depend on how the batch is shared out. With few samples the threads share each product
// instead, and with small products they would only queue for memory.
std::vector<Share> shares_of(Index batch, Index weights) {
  constexpr Index least_samples = 4, least_products = 1 << 17;
  const Index most = batch >= least_samples * num_threads() ? num_threads() : 1;
  const Index count = std::clamp<Index>(batch * weights / least_products, 1, most);
  std::vector<Share> shares;
  for (Index i = 0; i < count; ++i) shares.push_back({batch * i / count, batch * (i + 1) / count});
  return shares;
}

template <class Shares, class Work>
void for_each_share(Shares& shares, Work work) {
  constexpr Index worth_a_thread = 1 << 20;
  core::parallel_for(std::ssize(shares), worth_a_thread, [&](Index begin, Index end) {
    const core::ModesScope scope;
    core::modes().alone |= shares.size() > 1;
    std::for_each(shares.begin() + begin, shares.begin() + end, work);
  });
}

}  // namespace

CellStep step_of(Cell cell, const CellWeights& weights) {
  return [cell, &weights](const Tensor& from_input, const CellState& state) {
    return cell_forward(cell, from_input, state, weights).after;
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
  std::vector<Tensor> inputs;
  append_steps(from_inputs, inputs);
  std::vector<Tensor> outputs(inputs.size());
  const CellState last = scan(std::ssize(inputs), first, course, [&](Index t, const CellState& state) {
    CellState next = step(inputs.data()[t], state);
    outputs.data()[t] = next.h;
    return next;
  });
  return {zero_beyond(course.lengths, stack(outputs)), last};
}

Recurred recur(Cell cell, const Tensor& x, const CellState& first, const CellWeights& w, const Course& course) {
  if (w.weight_hr.defined()) return unroll(step_of(cell, w), linear(x, w.weight_ih, w.bias_ih), first, course);
  const char* name = cell == Cell::lstm ? "lstm" : cell == Cell::gru ? "gru" : "rnn";
  const Tensor all = apply(Recurrence{name, cell, course.reverse},
                           {x, first.h, first.c, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh, course.lengths});
  const Index steps = x.size(0);
  return {all.slice(0, 0, steps), {all[steps], cell == Cell::lstm ? all[steps + 1] : Tensor()}};
}

Inferred Recurrence::infer(const Outlines& in) const {
  return Array::outline(in[h].shape().with(0, in[x].size(0) + (cell == Cell::lstm ? 2 : 1)), in[x].dtype());
}

Value Recurrence::value(const Inputs& in) const {
  const bool saves = std::ranges::any_of(in.tensors, needs_grad);
  const auto input = [&](Input i) { return in.tensor(i).defined() ? Tensor(in[i]) : Tensor(); };
  const Index steps = in[x].size(0), batch = in[x].size(1);
  const Tensor from_inputs = linear(input(x), input(weight_ih), input(bias_ih));
  // A product of more than two rows transposes the weight, which is better done once.
  const Tensor turned(batch > 2 ? in[weight_hh].in_order({1, 0}) : in[weight_hh]);
  const CellWeights weights{{}, turned, {}, input(bias_hh)};
  const Tensor all(Array::empty(infer(in).output.shape(), in[x].dtype()));
  std::vector<Share> shares = shares_of(batch, turned.numel());
  for_each_share(shares, [&](Share& share) {
    const Tensor inputs = share.of(from_inputs, 1), outputs = share.of(all, 1);
    share.steps.resize(saves ? static_cast<std::size_t>(steps) : 0);
    const auto advance = [&](Index t, const CellState& state) {
      const Gates gates = cell_forward(cell, inputs[t], state, weights);
      outputs[t].copy_(gates.after.h);
      if (saves) share.steps.data()[t] = gates;
      return gates.after;
    };
    const CellState first{share.of(input(h)), share.of(input(c))};
    const CellState last = scan(steps, first, {share.of(input(lengths)), reverse}, advance);
    outputs[steps].copy_(last.h);
    if (cell == Cell::lstm) outputs[steps + 1].copy_(last.c);
  });
  if (const Tensor outputs = all.slice(0, 0, steps); input(lengths).defined())
    outputs.copy_(zero_beyond(input(lengths), outputs));
  return {all.array(), {}, std::move(shares)};
}

// Backpropagation through time is a recurrence too, which runs the other way.
Grads Recurrence::gradient(const Backprop& b) const {
  const auto in_ops = [&](const std::vector<Tensor>& in) {
    const CellWeights weights{{}, in[weight_hh], {}, in[bias_hh]};
    const Tensor from_inputs = linear(in[x], in[weight_ih], in[bias_ih]);
    const auto [outputs, last] = unroll(step_of(cell, weights), from_inputs, {in[h], in[c]}, {in[lengths], reverse});
    return cat({outputs, cell == Cell::lstm ? stack({last.h, last.c}) : last.h.unsqueeze(0)});
  };
  if (b.creates_graph()) return b.through(in_ops, b.grad);

  const Index steps = b.shape(x)[0], batch = b.shape(h)[0], size = b.shape(h)[1];
  const auto empty = [&](const Shape& shape) { return Tensor(Array::empty(shape, b.grad.dtype())); };
  const Tensor from_inputs = empty({steps, batch, gate_count(cell) * size});
  const Tensor from_hiddens = cell == Cell::gru ? empty(from_inputs.shape()) : from_inputs;
  const Tensor hiddens = empty({steps, batch, size}), first_h = empty({batch, size}), first_c = empty({batch, size});
  const Tensor weight = b.input(weight_hh).contiguous();
  for_each_share(std::any_cast<const std::vector<Share>&>(b.notes()), [&](const Share& share) {
    const Tensor grads = share.of(b.grad, 1), own_hiddens = share.of(hiddens, 1);
    const Tensor own_from_inputs = share.of(from_inputs, 1), own_from_hiddens = share.of(from_hiddens, 1);
    const auto retreat = [&](Index t, const CellState& grad) {
      const Gates& gates = share.steps.data()[t];
      own_hiddens[t].copy_(gates.before.h);
      return cell_backward(cell, gates, {grad.h + grads[t], grad.c}, weight, own_from_inputs[t], own_from_hiddens[t]);
    };
    const CellState last{grads[steps], cell == Cell::lstm ? grads[steps + 1] : Tensor()};
    const CellState first = scan(steps, last, {share.of(b.input(lengths)), !reverse}, retreat);
    share.of(first_h).copy_(first.h);
    if (cell == Cell::lstm) share.of(first_c).copy_(first.c);
  });

  // All steps of all sequences are the rows of one product.
  const Tensor by_input = zero_beyond(b.input(lengths), from_inputs).flatten(0, 1);
  const Tensor by_hidden = cell == Cell::gru ? zero_beyond(b.input(lengths), from_hiddens).flatten(0, 1) : by_input;
  return {b.for_input(x, [&] { return matmul(by_input, b.input(weight_ih)).reshape(b.shape(x)); }),
          first_h,
          first_c,
          b.for_input(weight_ih, [&] { return matmul(by_input.transpose(0, 1), b.input(x).flatten(0, 1)); }),
          b.for_input(weight_hh, [&] { return matmul(by_hidden.transpose(0, 1), hiddens.flatten(0, 1)); }),
          b.for_input(bias_ih, [&] { return by_input.sum(0); }),
          b.for_input(bias_hh, [&] { return by_hidden.sum(0); })};
}

}  // namespace tarn::ops
