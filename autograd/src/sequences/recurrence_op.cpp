// The built-in cells once more, as statements of a StepLoop, and their gradients. All arrays have the steps first.
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/linear.hpp>
#include <tarn/autograd/ops/recurrent.hpp>
#include <tarn/autograd/ops/shared.hpp>
#include <tarn/core/step_loop.hpp>

namespace tarn::ops {
namespace {

using core::Binary;
using core::Unary;

// A state, or its gradient, on both sides of each step. What one step leaves is what the next one finds.
struct Track {
  Array before{}, after{}, last{};
};

// What the gradient reads. `inner` is a GRU's reset gate times its part of the product, or an LSTM's tanh(c).
struct Activations {
  Array gates, inner;
  Track h, c;
};

// One pass along a batch of sequences.
class Pass : public core::StepLoop {
 public:
  // `shape` is (steps, batch, hidden_size).
  Pass(const Shape& shape, DType dtype, const Course& course) : shape_(shape), dtype_(dtype), reverse_(course.reverse) {
    if (!course.lengths.defined()) return;
    const Tensor within = within_lengths(shape[0], course.lengths);
    within_ = within.array().to(dtype);
    beyond_ = (~within).array().to(dtype);
  }

  Array for_each_step(Index gates = 1) const { return Array::empty({shape_[0], shape_[1], gates * shape_[2]}, dtype_); }
  Array scratch(Index gates = 1) const {
    return Array::empty({shape_[1], gates * shape_[2]}, dtype_).expand({shape_[0], -1, -1});
  }
  Array gate(const Array& all, Index first, Index count = 1) const {
    return all.slice(2, first * shape_[2], (first + count) * shape_[2]);
  }

  Track track_from(const Array& first) const {
    if (!first.defined()) return {};
    const Index steps = shape_[0];
    const Array all = Array::empty({steps + 1, shape_[1], shape_[2]}, dtype_);
    const Array earlier = all.slice(0, 0, steps), later = all.slice(0, 1, steps + 1);
    const Array front = all.slice(0, 0, 1), back = all.slice(0, steps, steps + 1);
    (reverse_ ? back : front).copy_from(first);
    return reverse_ ? Track{later, earlier, front} : Track{earlier, later, back};
  }

  // target = grad times the slope of an activation whose output is y.
  void through(const Array& target, Unary activation, const Array& y, const Array& grad) {
    map(target, {activation, core::Formula::x_grad}, y, grad);
  }

  // Runs the statements. Beyond its length, a sequence keeps its state.
  void carry(const Track& h, const Track& c) {
    for (const Track* state : {&h, &c}) {
      if (!within_.defined() || !state->after.defined()) continue;
      const Array kept = scratch();
      map(kept, Binary::weighted, state->before, beyond_.expand(shape_));
      map(state->after, Binary::weighted, state->after, within_.expand(shape_));
      map(state->after, Binary::add, state->after, kept);
    }
    run(reverse_);
  }

  void zero_beyond_lengths(const Array& sequence) const {
    if (within_.defined()) core::binary_in_place(Binary::weighted, sequence, within_);
  }

 private:
  Shape shape_;
  DType dtype_;
  bool reverse_;
  Array within_, beyond_;  // 1 or 0.
};

Unary activation_of(Cell cell) { return cell == Cell::relu ? Unary::relu : Unary::tanh; }

// In these, the gates start as the input's product.

void gru_step(Pass& p, const Activations& a, const Array& from_hidden) {
  const Array both = p.gate(a.gates, 0, 2), reset = p.gate(a.gates, 0), update = p.gate(a.gates, 1);
  const Array candidate = p.gate(a.gates, 2), change = p.scratch();
  p.map(both, Binary::add, both, p.gate(from_hidden, 0, 2));
  p.map(both, Unary::sigmoid, both);
  p.map(a.inner, Binary::mul, reset, p.gate(from_hidden, 2));
  p.map(candidate, Binary::add, candidate, a.inner);
  p.map(candidate, Unary::tanh, candidate);
  p.map(change, Binary::sub, a.h.before, candidate);
  p.map(change, Binary::mul, change, update);
  p.map(a.h.after, Binary::add, candidate, change);
}

void lstm_step(Pass& p, const Activations& a, const Array& from_hidden) {
  const Array both = p.gate(a.gates, 0, 2), input = p.gate(a.gates, 0), forget = p.gate(a.gates, 1);
  const Array candidate = p.gate(a.gates, 2), output = p.gate(a.gates, 3), added = p.scratch();
  p.map(a.gates, Binary::add, a.gates, from_hidden);
  p.map(both, Unary::sigmoid, both);
  p.map(candidate, Unary::tanh, candidate);
  p.map(output, Unary::sigmoid, output);
  p.map(added, Binary::mul, input, candidate);
  p.map(a.c.after, Binary::mul, forget, a.c.before);
  p.map(a.c.after, Binary::add, a.c.after, added);
  p.map(a.inner, Unary::tanh, a.c.after);
  p.map(a.h.after, Binary::mul, output, a.inner);
}

// These go from the gradient `dh` of a step's h to that of its product with `weight_hh`, which is `d_product`.

// The candidate's part of the input's product has a gradient of its own, and `d_kept` goes straight to the earlier h.
void gru_step_back(Pass& p, const Activations& a, const Array& dh, const Array& d_product, const Array& d_candidate,
                   const Array& d_kept) {
  const Array reset = p.gate(a.gates, 0), update = p.gate(a.gates, 1), candidate = p.gate(a.gates, 2);
  const Array d_reset = p.gate(d_product, 0), d_update = p.gate(d_product, 1), term = p.scratch();
  p.map(d_kept, Binary::mul, dh, update);
  p.map(term, Binary::sub, dh, d_kept);
  p.through(d_candidate, Unary::tanh, candidate, term);
  // The sigmoid's slope is reset * (1 - reset), and `inner` has the first factor.
  p.map(term, Binary::mul, d_candidate, a.inner);
  p.map(d_reset, Binary::mul, term, reset);
  p.map(d_reset, Binary::sub, term, d_reset);
  p.map(term, Binary::sub, a.h.before, candidate);
  p.map(term, Binary::mul, term, dh);
  p.through(d_update, Unary::sigmoid, update, term);
  p.map(p.gate(d_product, 2), Binary::mul, d_candidate, reset);
}

void lstm_step_back(Pass& p, const Activations& a, const Array& dh, const Array& d_product, const Track& dc) {
  const Array input = p.gate(a.gates, 0), forget = p.gate(a.gates, 1);
  const Array candidate = p.gate(a.gates, 2), output = p.gate(a.gates, 3);
  const Array d_cell = p.scratch(), term = p.scratch();
  // A gate that was multiplied by `factor`, to give a product whose gradient is `grad`.
  const auto to_gate = [&](Index i, Unary activation, const Array& factor, const Array& grad) {
    p.map(term, Binary::mul, grad, factor);
    p.through(p.gate(d_product, i), activation, p.gate(a.gates, i), term);
  };
  p.map(term, Binary::mul, dh, output);
  p.through(term, Unary::tanh, a.inner, term);
  p.map(d_cell, Binary::add, dc.before, term);
  to_gate(0, Unary::sigmoid, candidate, d_cell);
  to_gate(1, Unary::sigmoid, a.c.before, d_cell);
  to_gate(2, Unary::tanh, input, d_cell);
  to_gate(3, Unary::sigmoid, a.inner, dh);
  p.map(dc.after, Binary::mul, d_cell, forget);
}

// All steps of all sequences, as the rows of one matrix.
Tensor as_rows(const Array& sequence) { return Tensor(sequence).flatten(0, 1); }

}  // namespace

Inferred Recurrence::infer(const Outlines& in) const {
  return Array::outline(in[h].shape().with(0, in[x].size(0) + (cell == Cell::lstm ? 2 : 1)), in[x].dtype());
}

Value Recurrence::value(const Inputs& in) const {
  const bool saves = std::ranges::any_of(in.tensors, needs_grad);
  const auto input = [&](Input i) { return in.tensor(i).defined() ? Tensor(in[i]) : Tensor(); };
  const Index steps = in[x].size(0);
  Pass p(in[h].shape().with(0, steps), in[x].dtype(), {input(lengths), reverse});
  const Activations a{linear(input(x), input(weight_ih), input(bias_ih)).array().contiguous(),
                      saves && gate_count(cell) > 1 ? p.for_each_step() : p.scratch(), p.track_from(in[h]),
                      p.track_from(in.optional(c))};
  const Array from_hidden = p.scratch(gate_count(cell));
  p.product(from_hidden, a.h.before, in[weight_hh].transpose(0, 1), in.optional(bias_hh));
  if (cell == Cell::gru) {
    gru_step(p, a, from_hidden);
  } else if (cell == Cell::lstm) {
    lstm_step(p, a, from_hidden);
  } else {
    p.map(from_hidden, Binary::add, a.gates, from_hidden);
    p.map(a.h.after, activation_of(cell), from_hidden);
  }
  p.carry(a.h, a.c);

  const Array all = Array::empty(infer(in).output.shape(), in[x].dtype());
  all.slice(0, 0, steps).copy_from(a.h.after);
  p.zero_beyond_lengths(all.slice(0, 0, steps));
  all.slice(0, steps, steps + 1).copy_from(a.h.last);
  if (cell == Cell::lstm) all.slice(0, steps + 1, steps + 2).copy_from(a.c.last);
  return {all, {}, saves ? std::any(a) : std::any()};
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

  const auto& a = std::any_cast<const Activations&>(b.notes());
  const Array grad = b.grad.array().contiguous();
  const Index steps = a.gates.size(0);
  Pass p(a.h.after.shape(), grad.dtype(), {b.input(lengths), !reverse});
  const Track dh = p.track_from(grad.slice(0, steps, steps + 1));
  const Track dc = cell == Cell::lstm ? p.track_from(grad.slice(0, steps + 1, steps + 2)) : Track();
  const Array d_product = p.for_each_step(gate_count(cell)), d_step = p.scratch(), d_kept = p.scratch();
  const Array d_candidate = cell == Cell::gru ? p.for_each_step() : Array();
  p.map(d_step, Binary::add, dh.before, grad.slice(0, 0, steps));
  if (cell == Cell::gru) {
    gru_step_back(p, a, d_step, d_product, d_candidate, d_kept);
  } else if (cell == Cell::lstm) {
    lstm_step_back(p, a, d_step, d_product, dc);
  } else {
    p.through(d_product, activation_of(cell), a.h.after, d_step);
  }
  p.product(dh.after, d_product, b.input(weight_hh).array());
  if (cell == Cell::gru) p.map(dh.after, Binary::add, dh.after, d_kept);
  p.carry(dh, dc);

  Grads grads(lengths);
  const Tensor rows = as_rows(d_product);
  const auto of_weight = [&](Input weight, Input bias, const Array& factor) {
    p.zero_beyond_lengths(d_product);
    grads[weight] = b.for_input(weight, [&] { return matmul(rows.transpose(0, 1), as_rows(factor)); });
    grads[bias] = b.for_input(bias, [&] { return rows.sum(0); });
  };
  of_weight(weight_hh, bias_hh, a.h.before);
  if (cell == Cell::gru) p.gate(d_product, 2).copy_from(d_candidate);  // Now it is that of the input's product.
  of_weight(weight_ih, bias_ih, b.input(x).array());
  grads[x] = b.for_input(x, [&] { return matmul(rows, b.input(weight_ih)).reshape(b.shape(x)); });
  // Copies, so that a gradient does not hold the memory of all steps.
  grads[h] = b.for_input(h, [&] { return Tensor(dh.last.clone())[0]; });
  grads[c] = b.for_input(c, [&] { return Tensor(dc.last.clone())[0]; });
  return grads;
}

}  // namespace tarn::ops
