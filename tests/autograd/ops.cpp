// Every row of op_table.cpp, beside PyTorch and beside itself.
#include "op_table.hpp"
#include "support.hpp"

namespace {

using In = const std::vector<Tensor>&;
using Function = OpFunction;

bool is_random(const std::string& row) {
  return row.starts_with("dropout") || row.starts_with("stochastic") || row.starts_with("rand");
}

std::vector<Tensor> inputs_of(const TensorMap& tensors, DType dtype, std::size_t layout) {
  std::vector<Tensor> inputs;
  while (tensors.contains(text('x', inputs.size()))) {
    const Tensor& stored = tensors.at(text('x', inputs.size()));
    const bool floating = is_floating(stored.dtype());
    const std::vector<Tensor> layouts = in_each_layout(floating ? stored.to(dtype) : stored);
    inputs.push_back(layouts[layout % layouts.size()].requires_grad_(floating));
  }
  return inputs;
}

// The derivatives of sum(gradient * v), for each input and for the incoming gradient.
void check_second_derivatives(const Function& op, In inputs, const TensorMap& expected, double tolerance) {
  std::vector<Tensor> leaves, directions;
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!expected.contains(text("dx", i))) continue;
    leaves.push_back(inputs[i]);
    keys.push_back(text('x', i));
    if (expected.contains("v" + keys.back())) directions.push_back(expected.at("v" + keys.back()));
  }
  const Tensor seed = expected.at("grad").to(leaves[0].dtype()).detach().requires_grad_();
  const std::vector<Tensor> firsts = grad(op(inputs), leaves, {.grad_outputs = {seed}, .create_graph = true});
  for (std::size_t i = 0; i < keys.size(); ++i) CHECK_SUMS(firsts[i], expected.at("d" + keys[i]), tolerance);
  if (directions.empty()) return;  // PyTorch has none.
  leaves.push_back(seed);
  keys.emplace_back("grad");
  const std::vector<Tensor> seconds = grad(firsts, leaves, {.grad_outputs = directions});
  for (std::size_t i = 0; i < keys.size(); ++i) CHECK_CLOSE(seconds[i], expected.at("dd" + keys[i]), 10 * tolerance, 1);
}

void check_op(const Function& op, const TensorMap& expected, DType dtype, std::size_t layout) {
  const double tolerance = dtype == float32 ? 1e-5 : 1e-12;
  const std::vector<Tensor> inputs = inputs_of(expected, dtype, layout);
  const Tensor y = op(inputs);
  CHECK(y.dtype() == (is_floating(expected.at("y").dtype()) ? dtype : expected.at("y").dtype()));
  CHECK_SUMS(y, expected.at("y"), tolerance);
  REQUIRE(y.requires_grad() == expected.contains("grad"));
  if (y.requires_grad()) y.backward(expected.at("grad"));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (expected.contains(text("dx", i))) CHECK_SUMS(inputs[i].grad(), expected.at(text("dx", i)), tolerance);
  }
  if (y.requires_grad()) check_second_derivatives(op, inputs, expected, tolerance);
}

}  // namespace

TEST_CASE("ops match PyTorch, to second order", "[live]") {
  const Fixture fixture("ops.safetensors");
  for (const auto& entry : op_table()) {
    if (is_random(entry.first)) continue;
    INFO(entry.first);
    const TensorMap expected = fixture.under(entry.first + "/");
    on_each_level([&] {
      for (std::size_t i = 0; i < 6; ++i) check_op(entry.second, expected, i < 3 ? float32 : float64, i);
    });
  }
}

TEST_CASE("ops pass gradcheck, to second order") {
  const Fixture fixture("ops.safetensors");
  for (const auto& entry : op_table()) {
    INFO(entry.first);
    const TensorMap expected = fixture.under(entry.first + "/");
    if (!expected.contains("grad")) continue;
    const std::vector<Tensor> inputs = inputs_of(expected, float64, 0);
    for (const GradcheckReport& report : {gradcheck(entry.second, inputs), gradgradcheck(entry.second, inputs)}) {
      INFO(report);
      CHECK(report.ok);
    }
  }
}

TEST_CASE("the two tables have the same rows, and the benchmark times each op") {
  const Fixture fixture("ops.safetensors");
  for (const auto& entry : fixture.tensors) REQUIRE(op_table().contains(entry.first.substr(0, entry.first.rfind('/'))));
  for (const auto& entry : op_table()) {
    INFO(entry.first);
    const std::string op = entry.first.substr(0, entry.first.find(' '));
    const bool has_own_benchmark = op.ends_with("pool1d") || op.ends_with("pool2d") || op.ends_with("pool3d");
    CHECK((has_own_benchmark || fixture.metadata.contains("large/" + op)));
  }
}

// These sizes take several tiles and threads.
TEST_CASE("ops keep the layout, and give the same bits on any number of threads") {
  const Fixture fixture("ops.safetensors");
  for (const auto& entry : op_table()) {
    if (!fixture.metadata.contains("medium/" + entry.first)) continue;
    for (const bool channels_last : {false, true}) {
      INFO(entry.first << (channels_last ? ", channels-last" : ", planar"));
      const auto run = [&](int threads) {
        const Using using_threads(simd_level(), threads);
        manual_seed(0);
        const std::vector<Tensor> inputs = make_inputs(fixture.metadata.at("medium/" + entry.first), channels_last);
        const Tensor y = entry.second(inputs);
        if (y.requires_grad()) y.backward(rand_like(y));
        return std::array{y.detach(), inputs[0].grad(), inputs[0].detach()};
      };
      const auto [y, dx, x] = run(1);
      const auto again = run(3);
      CHECK_CLOSE(again[0], y, 0);
      if (dx.defined()) CHECK_CLOSE(again[1], dx, 0);
      // Convolution gives channels-last, whatever it gets.
      const bool convolves = entry.first.starts_with("conv") || entry.first == "BlurPool";
      if (x.dim() != 4 || y.dim() != 4 || y.size(0) != x.size(0) || y.size(3) == 1 || x.size(1) == 1 || convolves)
        continue;
      CHECK(y.array().nearest_layout() == x.array().nearest_layout());
      if (dx.defined()) CHECK(dx.array().nearest_layout() == x.array().nearest_layout());
    }
  }
}
