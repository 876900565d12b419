// Recurrent layers, attention, einsum and ctc_loss.
#include "sequence_cases.hpp"
#include "support.hpp"

namespace {

// The floating arguments, which from now on require gradients, and the weights.
NamedTensors leaves_of(const SequenceCase& each) {
  NamedTensors leaves;
  for (const auto& [name, value] : each.arguments) {
    if (is_floating(value.dtype())) leaves.emplace_back(name, value.requires_grad_());
  }
  if (each.layer != nullptr) std::ranges::copy(each.layer->named_parameters(), std::back_inserter(leaves));
  return leaves;
}

void check_sequence_case(const SequenceCase& each, bool compiled, double tolerance) {
  INFO(each.spec << " on " << each.arguments.at("x").shape());
  std::vector<Tensor> leaves, seeds;
  for (const auto& entry : leaves_of(each)) leaves.push_back(entry.second);
  const nn::Forward forward = [&](const std::vector<Tensor>&) { return each.run(each.arguments); };
  const nn::Forward model = compiled ? nn::compile(forward) : forward;
  const std::vector outputs = model({each.arguments.at("x")});
  REQUIRE(outputs.size() == each.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    CHECK_CLOSE(outputs[i], each.outputs[i], tolerance, 1);
    seeds.push_back(cos(arange(outputs[i].numel(), float64)).reshape(outputs[i].shape()));
  }
  const std::vector grads = grad(outputs, leaves, {.grad_outputs = seeds, .materialize_grads = true});
  CHECK_CLOSE(SequenceCase::flat(grads), each.grads, tolerance, 1);
  const NoGrad no_grad;
  CHECK_CLOSE(SequenceCase::flat(model({each.arguments.at("x")})), SequenceCase::flat(each.outputs), tolerance, 1);
}

Index tape_bytes(const nn::Layer& layer, Index steps) {
  const Tensor x = randn({steps, 2, 4}).requires_grad_();
  const auto before = memory_stats().live_bytes;
  const Tensor y = layer(x);
  return static_cast<Index>(memory_stats().live_bytes - before);
}

}  // namespace

TEST_CASE("sequence layers and functions have PyTorch's values and gradients, eager and compiled") {
  for (const DType dtype : {float64, float32}) {
    const std::vector cases = sequence_cases(dtype);
    CHECK(cases.size() == 69);
    on_each_level([&] {
      for (const SequenceCase& each : cases) {
        for (const bool compiled : {false, true}) check_sequence_case(each, compiled, dtype == float64 ? 1e-11 : 1e-4);
      }
    });
  }
}

TEST_CASE("sequence layers have PyTorch's keys and shapes, in its order") {
  for (const SequenceCase& each : sequence_cases(float32)) {
    if (each.layer == nullptr) continue;
    std::vector<std::string> keys;
    for (const auto& [key, value] : each.layer->named_tensors())
      keys.push_back(text(key, '[', joined(value.shape()), ']'));
    CHECK(joined(keys, " ") == each.keys);
  }
}

TEST_CASE("sequence layers and functions pass gradcheck, to second order", "[slow]") {
  for (const SequenceCase& each : sequence_cases(float64)) {
    if (!isfinite(SequenceCase::flat(each.outputs)).all().item<bool>()) continue;
    INFO(each.spec);
    const bool is_ctc = each.spec == "ctc_loss";
    const auto function = [&] {
      TensorMap in = each.arguments;
      if (is_ctc) in["x"] = log_softmax(in["x"], -1);
      return SequenceCase::flat(each.run(in));
    };
    const NamedTensors leaves = leaves_of(each);
    CHECK(gradcheck_leaves(function, leaves).ok);
    if (is_ctc) CHECK_ERROR(gradgradcheck_leaves(function, leaves), "ctc_loss", "no second derivative");
    // Each element costs a pass on the tape, so the deepest layers have those of the input and the last weight checked.
    if (!is_ctc)
      CHECK(gradgradcheck_leaves(function, leaves.size() > 12 ? NamedTensors{leaves[1], leaves.back()} : leaves).ok);
  }
}

TEST_CASE("sequence layers start as PyTorch's do") {
  const auto is_uniform_within = [](const Tensor& weight, double bound) {
    const auto largest = abs(weight).max().item<double>();
    return largest <= bound * (1 + 1e-6) && largest > 0.9 * bound;
  };
  manual_seed(0);
  for (const Tensor& weight : nn::LSTM(3, 64, {.num_layers = 2, .proj_size = 5}).parameters())
    CHECK(is_uniform_within(weight, 1.0 / 8));
  for (const Tensor& weight : nn::GRUCell(3, 64).parameters()) CHECK(is_uniform_within(weight, 1.0 / 8));
  const nn::MultiheadAttention attention(256, 2, {.add_bias_kv = true});
  CHECK(is_uniform_within(attention.in_proj_weight, std::sqrt(6.0 / (4 * 256))));
  CHECK(is_uniform_within(attention.out_proj.weight, 1.0 / 16));
  CHECK_CLOSE(attention.bias_k.std(), tensor(1.0 / 16), 0.2);
  CHECK_FALSE(cat({attention.in_proj_bias, attention.out_proj.bias}).any().item<bool>());
}

TEST_CASE("a recurrent layer gives the same bits on any number of threads") {
  const nn::LSTM lstm(5, 100, {.bidirectional = true});
  const Tensor x = randn({6, 35, 5}).requires_grad_(), lengths = randint(1, 7, {35});
  const auto results = [&](int threads) {
    const Using scope(simd_level(), threads);
    const Tensor y = lstm(nn::pack_padded_sequence(x, lengths)).first.padded;
    std::vector all = grad(pow(y, 2).sum(), {x, lstm.all_weights[1].weight_hh});
    all.push_back(y);
    return SequenceCase::flat(all);
  };
  for (const int threads : {2, 3, 4, 8}) CHECK_CLOSE(results(threads), results(1), 0);
}

TEST_CASE("a wide recurrent layer gives what its formula in ops does, for few samples and for many") {
  using ops::Cell;
  manual_seed(0);
  for (const Cell cell : {Cell::tanh, Cell::gru, Cell::lstm}) {
    for (const Index batch : {1, 2, 3, 19}) {
      const Index size = 70, rows = ops::gate_count(cell) * size;
      const auto leaf = [](const Shape& shape) { return (randn(shape, float64) / 8).requires_grad_(); };
      const ops::CellWeights w{leaf({rows, 3}), leaf({rows, size}), leaf({rows}), leaf({rows})};
      const ops::CellState first{leaf({batch, size}), cell == Cell::lstm ? leaf({batch, size}) : Tensor()};
      const Tensor x = leaf({4, batch, 3});
      const ops::Course course{randint(0, 5, {batch}), batch % 2 == 1};
      const auto results = [&](const ops::Recurred& y) {
        const Tensor all = SequenceCase::flat({y.outputs, y.last.h, cell == Cell::lstm ? y.last.c : y.last.h});
        std::vector found = grad(sin(all).sum(), {x, first.h, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
        found.push_back(all);
        return SequenceCase::flat(found);
      };
      const Tensor expected =
          results(ops::unroll(ops::step_of(cell, w), linear(x, w.weight_ih, w.bias_ih), first, course));
      on_each_level([&] { CHECK_CLOSE(results(ops::recur(cell, x, first, w, course)), expected, 1e-11, 1); });
    }
  }
}

TEST_CASE("a recurrent layer's tape grows in proportion to the steps") {
  for (const Index proj_size : {0, 16}) {
    const nn::LSTM lstm(4, 32, {.proj_size = proj_size});
    CHECK(tape_bytes(lstm, 800) < 10 * tape_bytes(lstm, 100));
  }
}

TEST_CASE("padding changes nothing in a packed sequence, even if it is NaN") {
  const nn::GRU gru(2, 3, {.bidirectional = true});
  const std::vector sequences{randn({2, 2}).requires_grad_(), randn({5, 2})};
  const Tensor padded = nn::pad_sequence(sequences, {.padding_value = not_a_number});
  const auto [packed, last] = gru(nn::pack_padded_sequence(padded, tensor({2, 5})));
  const auto [alone, last_alone] = gru(sequences[0]);
  const Tensor y = nn::pad_packed_sequence(packed, {.batch_first = true, .total_length = 6}).first;
  CHECK_CLOSE(y[0], cat({alone, zeros({4, 6})}), 1e-5, 1);
  CHECK_CLOSE(last.select(1, 0), last_alone, 1e-5, 1);
  const std::vector leaves{sequences[0], gru.all_weights[0].weight_ih};
  CHECK_CLOSE(SequenceCase::flat(grad(y[0].sum(), leaves)), SequenceCase::flat(grad(alone.sum(), leaves)), 1e-5, 1);

  const nn::PadSequenceOptions left{.batch_first = true, .padding_value = -1, .padding_side = nn::PaddingSide::left};
  CHECK_CLOSE(nn::pad_sequence({tensor({1, 2, 3}), tensor({4})}, left), tensor({{1, 2, 3}, {-1, -1, 4}}), 0);
}

TEST_CASE("packed sequences have lengths of their own, and padded ones the dtype of the first") {
  const Tensor lengths = tensor({3, 2});
  const nn::PackedSequence packed = nn::pack_padded_sequence(ones({3, 2, 1}), lengths);
  lengths.copy_(tensor({1, 1}));
  nn::pad_packed_sequence(packed).second.copy_(tensor({1, 1}));
  CHECK_CLOSE(packed.lengths, tensor({3, 2}), 0);
  CHECK(nn::pad_sequence({ones({2}), ones({1}, float64)}).dtype() == float32);
}

TEST_CASE("an encoder layer trains its activation or says that it cannot, and calls a subclass's forward") {
  const Tensor x = randn({5, 2, 4});
  const nn::TransformerEncoderLayer learned(4, 2, {.dim_feedforward = 9, .activation = nn::PReLU()});
  learned(x).sum().backward();
  CHECK(learned.named_parameters().back().first == "activation.weight");
  CHECK(learned.parameters().back().grad().defined());
  const nn::TransformerEncoderLayer hiding(4, 2, {.dim_feedforward = 3, .activation = nn::Linear(3, 3)});
  CHECK_ERROR(hiding(x).sum().backward(), "Linear(3, 3)", "add");

  struct Doubling : nn::TransformerEncoderLayer {
    using TransformerEncoderLayer::TransformerEncoderLayer;
    Tensor forward(const Tensor& input) const override { return 2 * input; }
  };
  CHECK_CLOSE(Doubling(4, 2)(x), 2 * x, 0);
}

TEST_CASE("sequence layers are copied, changed, saved and hooked as other layers are") {
  const auto make = [] {
    return nn::Sequential(
        nn::LSTM(3, 4, {.num_layers = 2, .batch_first = true, .dropout = 0.5}), nn::PositionalEmbedding(9, 4),
        nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 5, .activation = nn::SiLU(), .batch_first = true}),
        nn::MultiheadAttention(4, 1, {.dropout = 0.5, .batch_first = true}), nn::Select(1, -1));
  };
  nn::Sequential model = make(), other = make();
  const Tensor x = randn({2, 6, 3});
  CHECK_FALSE(allclose(model(x), model(x)));
  model.eval();
  other.eval();
  const TemporaryFolder folder;
  save_safetensors(folder.path / "weights", model.state_dict());
  other.load_state_dict(load_safetensors(folder.path / "weights"));
  CHECK_CLOSE(other(x), model(x), 0);
  CHECK(mentions(nn::summary(model, x.shape()), "LSTM(3, 4, num_layers=2, batch_first=true, dropout=0.5)"));

  nn::GRU gru(3, 4);
  nn::GRU copy = gru;
  copy.all_weights[0].bias_hh = ones({12});
  CHECK_CLOSE(copy.state_dict().at("bias_hh_l0"), ones({12}), 0);
  CHECK(copy.parameters()[0].is(gru.parameters()[0]));
  CHECK_FALSE(copy.parameters()[3].is(gru.parameters()[3]));
  gru = nn::GRU(3, 5);
  const auto hook = gru.register_forward_hook([](const Tensor&, const Tensor& y) { return y + 10; });
  CHECK_CLOSE(gru(x).first, gru.forward(x) + 10, 0);
  CHECK(gru(zeros({4, 0, 3})).second.shape() == Shape{1, 0, 5});
}

TEST_CASE("is_causal needs no mask") {
  const nn::TransformerEncoderLayer encoder(4, 2, {.dim_feedforward = 3, .dropout = 0});
  const Tensor x = randn({5, 2, 4});
  CHECK_CLOSE(encoder(x, {.is_causal = true}), encoder(x, {.src_mask = arange(5) > arange(5).unsqueeze(1)}), 0);
}

TEST_CASE("the conv-GRU and the vision transformer compile as one graph") {
  for (const auto& [name, shape] : {std::pair("convgru", Shape{3, 40, 12}), std::pair("vit", Shape{3, 3, 8, 8})}) {
    const auto model = example_model(name);
    const nn::Compiled compiled(*model);
    const Tensor x = randn(shape);
    const auto gradients = [&](const nn::Layer& layer) {
      return SequenceCase::flat(grad(cross_entropy(layer(x), arange(3)), model->parameters()));
    };
    CHECK_CLOSE(gradients(compiled), gradients(*model), 1e-4, 1e-1);
    model->eval();
    const NoGrad no_grad;
    CHECK_CLOSE(compiled(x), (*model)(x), 1e-4, 1);
    CHECK(compiled.why_eager() == fine);
  }
}

TEST_CASE("a recurrent layer that is compiled by itself takes a state, and gives the last one") {
  const nn::GRU gru(3, 4);
  const Tensor x = randn({5, 2, 3}), first = randn({1, 2, 4});
  const auto [output, last] = nn::compile(gru)(x, first);
  CHECK_SUMS(output, gru(x, first).first, 1e-6);
  CHECK_SUMS(last, gru(x, first).second, 1e-6);
}

TEST_CASE("recurrent layers refuse bad input") {
  const nn::LSTM lstm(3, 4);
  const Tensor x = zeros({5, 2, 3}), state = zeros({1, 2, 4});
  CHECK_ERROR(nn::GRU(0, 4), "GRU", "must be positive", "0 and 4");
  CHECK_ERROR(nn::RNN(3, 4, {.num_layers = 0}), "RNN", "num_layers", "got 0");
  CHECK_ERROR(nn::GRU(3, 4, {.dropout = 2}), "dropout", "got 2");
  CHECK_ERROR(nn::LSTM(3, 4, {.proj_size = 4}), "proj_size", "[0, 4)");
  CHECK_ERROR(nn::from_json(R"({"type": "GRU", "input_size": 1, "hidden_size": 2, "proj_size": 1})"), "unknown key");
  CHECK_ERROR(lstm(zeros({5, 2, 4})), "LSTM", "(steps, batch, 3)", "(5, 2, 4)");
  CHECK_ERROR(lstm(zeros({0, 2, 3})), "at least one step");
  CHECK_ERROR(lstm(x.to(float64)), "LSTM", "float64", "float32");
  CHECK_ERROR(lstm(x, {state, state[0]}), "state c", "(1, 2, 4)", "got (2, 4)");
  nn::GRU changed(3, 4);
  changed.all_weights[0].bias_hh = ones({2});
  CHECK_ERROR(changed(x), "bias_hh must be float32 (12)", "got float32 (2)");
  changed.all_weights[0].weight_hh = ones({9, 4});
  CHECK_ERROR(changed(x), "weight_hh must be float32 (12, 4)", "(9, 4)");
  CHECK_ERROR(nn::GRUCell(3, 4)(x), "GRUCell", "(batch, 3)", "(5, 2, 3)");
  CHECK_ERROR(nn::RNNCell(3, 4)(x[0], zeros({1, 4})), "RNNCell", "state h", "(2, 4)");
  CHECK_ERROR(nn::pack_padded_sequence(x, tensor({5, 6})), "pack_padded_sequence", "[1, 5]", "got 6");
  CHECK_ERROR(nn::pack_padded_sequence(x, tensor({0, 1})), "got 0");
  CHECK_ERROR(nn::pack_padded_sequence(x, ones({2})), "int64 length for each of 2", "float32");
  CHECK_ERROR(nn::pad_packed_sequence({x, tensor({4, 1})}, {.total_length = 3}), "total_length", "got 4");
  CHECK_ERROR(nn::pad_sequence({x, state}), "pad_sequence", "(5, 2, 3) and (1, 2, 4)");
  CHECK_ERROR(nn::pad_sequence({}), "at least one");
}

TEST_CASE("attention refuses bad input") {
  const nn::MultiheadAttention attention(4, 2);
  const Tensor x = zeros({5, 3, 4});
  CHECK_ERROR(nn::MultiheadAttention(5, 2), "multiple of num_heads", "5 and 2");
  CHECK_ERROR(nn::MultiheadAttention(4, 2, {.kdim = 0}), "kdim", "0 and 4");
  CHECK_ERROR(nn::TransformerEncoderLayer(4, 2, {.activation = "tanh"}), "activation", "\"tanh\"");
  CHECK_ERROR(attention(x, x, x.slice(0, 0, 2)), "MultiheadAttention", "as many values as keys", "(2, 3, 4)");
  CHECK_ERROR(attention(x.slice(1, 0, 1), x, x), "one batch", "(5, 1, 4)");
  CHECK_ERROR(attention(x, x, x, {.key_padding_mask = zeros({5, 3})}), "key_padding_mask", "(3, 5)", "got (5, 3)");
  CHECK_ERROR(attention(x, x, x, {.attn_mask = zeros({3, 5, 5})}), "attn_mask", "(5, 5) or (6, 5, 5)");
  CHECK_ERROR(attention(x, x, x, {.attn_mask = zeros({5, 5}, int64)}), "bool or floating", "int64");
  CHECK_ERROR(nn::PositionalEmbedding(2, 4)(x), "up to 2 steps", "(5, 3, 4)");
  CHECK_ERROR(scaled_dot_product_attention(x, zeros({5, 3, 2}), x), "scaled_dot_product_attention", "(5, 3, 2)");
  CHECK_ERROR(scaled_dot_product_attention(x, x, x, {.attn_mask = zeros({2, 5, 3, 3})}), "attn_mask", "(5, 3, 3)");
  CHECK_ERROR(scaled_dot_product_attention(x, x, x, {.dropout_p = -1}), "dropout_p", "-1");
  const Tensor two = zeros({2, 3, 4});
  CHECK_ERROR(scaled_dot_product_attention(x, two, two, {.enable_gqa = true}), "must divide", "(2, 3, 4)");
}

TEST_CASE("einsum and ctc_loss refuse bad input") {
  const Tensor a = zeros({2, 3});
  CHECK_ERROR(einsum("ij,jk", {a}), "einsum", "2 operands, got 1");
  CHECK_ERROR(einsum("ij,jk", {a, a}), "axis of j", "3 and 2");
  CHECK_ERROR(einsum("...,...", {a, zeros({2})}), "axis of ...", "3 and 2");
  CHECK_ERROR(einsum("ijk", {a}), "\"ijk\"", "(2, 3)");
  CHECK_ERROR(einsum("i", {a}), "\"i\"", "(2, 3)");
  CHECK_ERROR(einsum("ii", {a}), "'i'", "one size");
  for (const char* equation : {"i1", "i..", "......", "ij->i->j", "ij-i"})
    CHECK_ERROR(einsum(equation, {a}), "letters");
  for (const char* equation : {"ij->k", "ij->ii"}) CHECK_ERROR(einsum(equation, {a}), "must come once");
  CHECK_ERROR(einsum("ij,kj", {a, a.to(float64)}), "one floating dtype", "float32 and float64");

  const Tensor x = zeros({4, 2, 3}), targets = ones({2, 2}, int64), steps = tensor({4, 4}), lengths = tensor({1, 2});
  CHECK_ERROR(ctc_loss(x[0][0], targets, steps, lengths), "ctc_loss", "(T, N, C)", "got (3)");
  CHECK_ERROR(ctc_loss(x, targets, steps, lengths, {.blank = 3}), "blank", "[0, 3)");
  CHECK_ERROR(ctc_loss(x, targets * 3, steps, lengths), "a target must lie in [0, 3), got 3");
  CHECK_ERROR(ctc_loss(x, targets.to(float32), steps, lengths), "must be integers", "float32");
  CHECK_ERROR(ctc_loss(x, targets, steps + 1, lengths), "input_lengths", "[0, 4]", "got 5");
  CHECK_ERROR(ctc_loss(x, targets, steps, lengths + 1), "target_lengths", "[0, 2]", "got 3");
  CHECK_ERROR(ctc_loss(x, targets.flatten(), steps, lengths), "add up to 3", "4 targets");
}
