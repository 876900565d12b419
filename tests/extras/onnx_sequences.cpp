// Recurrent layers and attention in ONNX. onnx_export.cpp has the round trip of each PyTorch case.
#include "onnx_graphs.hpp"

namespace {

struct Tagger : nn::Module {
  nn::LSTM& lstm = add("lstm", nn::LSTM(3, 2, {.batch_first = true, .bidirectional = true}));
  nn::TransformerEncoderLayer& encoder =
      add("encoder", nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 5, .batch_first = true}));

  Tensor forward(const Tensor& x, const Tensor& lengths) const {
    const nn::PackedSequence packed = lstm(nn::pack_padded_sequence(x, lengths, {.batch_first = true})).first;
    const Tensor steps = nn::pad_packed_sequence(packed, {.batch_first = true, .total_length = x.size(1)}).first;
    return encoder(steps, {.src_key_padding_mask = arange(x.size(1)) >= lengths.unsqueeze(1)});
  }
};

}  // namespace

TEST_CASE("sequences go out with a free batch, and their lengths as an input") {
  Tagger model;
  model.eval();
  const TemporaryFolder folder;
  CHECK(joined(nn::save_onnx(folder.path / "m.onnx", model, {randn({2, 6, 3}), tensor({6, 2})})) == fine);
  const auto loaded = nn::load_onnx(folder.path / "m.onnx");
  const Tensor x = randn({5, 6, 3}), lengths = tensor({1, 4, 5, 3, 2});
  CHECK_CLOSE(loaded->run({x, lengths}).at(0), model.forward(x, lengths), 1e-5, 1);
  CHECK(keys_of(loaded->named_parameters()) == keys_of(model.named_parameters()));
}

TEST_CASE("recurrent layers and attention from either of PyTorch's exporters predict and train as in PyTorch") {
  const TensorMap expected = load_safetensors(sample_files / "onnx/sequences.safetensors");
  const Tensor x = expected.at("x");
  for (const char* file : {"onnx/sequences_dynamo.onnx", "onnx/sequences_script.onnx"}) {
    INFO(file);
    const auto model = nn::load_onnx(sample_files / file);
    CHECK_CLOSE(nn::compile(*model)(x), expected.at("y"), 1e-5, 1);
    optim::SGD optimizer(model->parameters(), {.lr = 0.1, .weight_decay = 0.1});
    pow((*model)(x), 2).mean().backward();
    optimizer.step();
    CHECK_CLOSE((*model)(x), expected.at("y after a step"), 1e-5, 1);
  }
}

TEST_CASE("a mask is no parameter, unless a checkpoint has it as one") {
  const auto adding = [](const Tensor& term) {
    return parsed(graph_with({{"Add", {"x", "m"}, {"y"}}}, {{"m", term}}));
  };
  const Tensor mask = tensor({0.0, -inf}).to(float32);
  CHECK(adding(mask).parameters().empty());
  const nn::OnnxModel stored = nn::OnnxModel::from_outline(adding(ones({2})).outline(), {{"m", mask}}, "");
  CHECK(keys_of(stored.named_parameters()) == "m");
}

TEST_CASE("what tarn lacks of ONNX's sequence operators is refused") {
  const onnx::Attributes size{{"hidden_size", 2}};
  const onnx::Model graph =
      graph_with({{"GRU", {"x", "x", "x"}, {"a"}, {{"activations", onnx::Strings{"Elu", "Tanh"}}}},
                  {"LSTM", {"a", "x", "x"}, {"b"}, {{"clip", 1.0}, {"input_forget", 1}}},
                  {"Attention", {"b", "x", "x", "", "x", "x"}, {"c"}, {{"softcap", 2.0}}},
                  {"Einsum", {"c"}, {"y"}}});
  CHECK_ERROR(parsed(graph), "GRU with activations=[Elu, Tanh]", "GRU with no hidden_size", "the attribute clip",
              "input_forget=1", "Attention with softcap", "Attention with 6 inputs", "Einsum with no equation");
  const nn::OnnxModel misshapen = parsed(graph_with({{"GRU", {"x", "w", "w"}, {"y"}, size}}, {{"w", ones({1, 6, 3})}}));
  CHECK_ERROR(misshapen(ones({4, 1, 3})), "GRU node", "input 2 must be float32 (1, 6, 2)", "(1, 6, 3)");
  const nn::OnnxModel vast = parsed(graph_with({{"Einsum", {"x", "x"}, {"y"}, {{"equation", "a,b->ab"}}}}));
  CHECK_ERROR(vast(ones({100'000})), "Einsum node", "too large");
}
