// One table of ops drives the comparison with PyTorch and the gradient checks. reference/op_cases.py has its twin.
#include "support.hpp"

namespace {

using In = const std::vector<Tensor>&;
using Function = std::function<Tensor(In)>;

Tensor class_weight(In in) { return tensor({0.5, 2.0, 1.0, 3.0}).to(in[0].dtype()); }

const std::map<std::string, Function> single_rows{
    {"add", [](In in) { return in[0] + in[1]; }},
    {"sub", [](In in) { return in[0] - in[1]; }},
    {"mul", [](In in) { return in[0] * in[1]; }},
    {"div", [](In in) { return in[0] / in[1]; }},
    {"numbers", [](In in) { return (2 - in[0]) * 0.5 + 3 / in[0]; }},
    {"neg", [](In in) { return -in[0]; }},
    {"abs", [](In in) { return abs(in[0]); }},
    {"sqrt", [](In in) { return sqrt(in[0]); }},
    {"exp", [](In in) { return exp(in[0]); }},
    {"log", [](In in) { return log(in[0]); }},
    {"relu", [](In in) { return relu(in[0]); }},
    {"sum", [](In in) { return in[0].sum(); }},
    {"sum axes",
     [](In in) {
       return in[0].sum({0, -1}, true);
     }},
    {"mean axis", [](In in) { return in[0].mean(1); }},
    {"argmax", [](In in) { return in[0].argmax(1); }},
    {"argmax all", [](In in) { return in[0].argmax(); }},
    {"reshape",
     [](In in) {
       return in[0].permute({2, 0, 1}).reshape({5, -1, 2});
     }},
    {"flatten", [](In in) { return in[0].transpose(0, 2).flatten(1); }},
    {"squeeze", [](In in) { return in[0].squeeze(1).unsqueeze(-1); }},
    {"slice", [](In in) { return in[0].slice(1, 1, -1, 2); }},
    {"expand",
     [](In in) {
       return in[0].expand({2, 3, 4});
     }},
    {"copies", [](In in) { return in[0].channels_last().clone().contiguous().to(float64).to(in[0].dtype()); }},
    {"cat",
     [](In in) {
       return cat({in[0], in[1], in[0]}, 1);
     }},
    {"stack", [](In in) { return stack(in, -1); }},
    {"matmul", [](In in) { return matmul(in[0], in[1]); }},
    {"matmul batched", [](In in) { return matmul(in[0], in[1]); }},
    {"matmul vectors", [](In in) { return matmul(matmul(in[0], in[1]), in[2]); }},
    {"linear", [](In in) { return linear(in[0], in[1], in[2]); }},
    {"conv1d",
     [](In in) {
       return conv1d(in[0], in[1], in[2], {3, 2, 2});
     }},
    {"conv2d",
     [](In in) {
       return conv2d(in[0], in[1], in[2], {{2, 1}, {1, 2}, {1, 2}, 2});
     }},
    {"conv2d same", [](In in) { return conv2d(in[0], in[1], {}, {.padding = same}); }},
    {"conv3d",
     [](In in) {
       return conv3d(in[0], in[1], {}, {.stride = {1, 2, 3}, .padding = 1});
     }},
    {"batch_norm", [](In in) { return batch_norm(in[0], {}, {}, in[1], in[2], {.training = true}); }},
    {"batch_norm relu",
     [](In in) { return batch_norm(in[0], {}, {}, in[1], in[2], {.training = true, .relu = true}); }},
    {"batch_norm eval", [](In in) { return batch_norm(in[0], class_weight(in) - 1, class_weight(in), in[1], in[2]); }},
    {"softmax", [](In in) { return softmax(in[0], 1); }},
    {"log_softmax", [](In in) { return log_softmax(in[0] * 50, -1); }},
    {"cross_entropy", [](In in) { return cross_entropy(in[0], in[1]); }},
    {"cross_entropy one", [](In in) { return cross_entropy(in[0], in[1]); }},
    {"cross_entropy options",
     [](In in) {
       return cross_entropy(in[0], in[1], {.weight = class_weight(in), .ignore_index = 2, .label_smoothing = 0.1});
     }},
    {"cross_entropy none",
     [](In in) {
       return cross_entropy(in[0], in[1], {.ignore_index = 0, .reduction = Reduction::none, .label_smoothing = 0.2});
     }},
    {"pow", [](In in) { return pow(in[0], in[1]); }},
    {"pow numbers", [](In in) { return pow(in[0], 2) + pow(in[0], 3) + pow(2, in[0]) + pow(in[0], 0); }},
    {"clamp", [](In in) { return clamp(in[0], -0.5, 0.7); }},
    {"extremes", [](In in) { return maximum(in[0], in[1]) * minimum(in[0], in[1] * 2); }},
    {"comparisons",
     [](In in) {
       return stack({in[0] == in[1], in[0] != in[1], (in[0] < in[1]), in[0] <= in[1], (in[0] > in[1]), in[0] >= in[1]});
     }},
    {"where", [](In in) { return where(in[0] > 0, in[1], in[0] * 3); }},
    {"erf", [](In in) { return erf(in[0]); }},
    {"logsigmoid", [](In in) { return logsigmoid(in[0] * 100); }},
    {"var",
     [](In in) {
       return in[0].var({0, 2}, {.keepdim = true}) + in[0].var({}, {.correction = 0});
     }},
    {"amax",
     [](In in) {
       return in[0].amax({0, 2}, true) + in[0].max();
     }},
    {"max", [](In in) { return in[0].max(1).values * in[0].max(1).indices; }},
    {"topk", [](In in) { return topk(in[0], 3, 1).values + topk(in[0], 3, 1, false).indices; }},
    {"select", [](In in) { return in[0][-1].select(1, 2); }},
    {"flip",
     [](In in) {
       return flip(in[0], {0, -1});
     }},
    {"gather", [](In in) { return gather(in[0], 1, in[1]); }},
    {"index_select", [](In in) { return index_select(in[0], -2, in[1]); }},
    {"pad constant",
     [](In in) {
       return pad(in[0], {1, 2, -1, 3}, {.value = 7});
     }},
    {"pad reflect",
     [](In in) {
       return pad(in[0], {4, 2, -1, 3}, {PadMode::reflect});
     }},
    {"pad replicate",
     [](In in) {
       return pad(in[0], {6, 0, 1, 2}, {PadMode::replicate});
     }},
    {"windows2d",
     [](In in) {
       return windows2d(in[0], {3, 2}, {{2, 1}, {1, 0}, {1, 2}});
     }},
    {"windows1d", [](In in) { return windows1d(in[0], 3, {.stride = 2}); }},
    {"windows3d",
     [](In in) {
       return windows3d(in[0], {1, 2, 3});
     }},
    {"mse_loss", [](In in) { return mse_loss(in[0], in[1]); }},
    {"l1_loss sum", [](In in) { return l1_loss(in[0], in[1], {Reduction::sum}); }},
    {"bce", [](In in) { return binary_cross_entropy_with_logits(in[0] * 50, sigmoid(in[1])); }},
    {"bce options",
     [](In in) {
       return binary_cross_entropy_with_logits(in[0], in[1], {class_weight(in), Reduction::none, class_weight(in) + 1});
     }},
    {"nll_loss sum",
     [](In in) { return nll_loss(in[0], in[1], {.weight = class_weight(in), .reduction = Reduction::sum}); }},
    {"sign", [](In in) { return sign(in[0]) * in[0]; }},
    {"log1p", [](In in) { return log1p(in[0]); }},
    {"tanh", [](In in) { return tanh(in[0]); }},
    {"sigmoid", [](In in) { return sigmoid(in[0]); }},
    {"silu", [](In in) { return silu(in[0]); }},
    {"leaky_relu", [](In in) { return leaky_relu(in[0], 0.2); }},
    {"gelu", [](In in) { return gelu(in[0]) + gelu(in[0], Approximate::tanh); }},
    {"group_norm", [](In in) { return group_norm(in[0], 2, in[1], in[2]); }},
    {"embedding", [](In in) { return embedding(in[1], in[0]); }},
    {"interpolate",
     [](In in) {
       return interpolate(in[0], {.size = {5, 3}, .mode = Interpolation::bilinear}) *
              interpolate(in[0], {.size = {5, 3}});
     }},
    {"conv2d relu", [](In in) { return Convolver("conv2d", 2, 3, {})(in[0], in[1], in[2], true); }},
    {"in place", [](In in) { return ((((in[0] * 2) += in[1]) *= in[0]) -= 1) /= in[1]; }},
    {"lp_pool2d odd", [](In in) { return lp_pool2d(in[0], 3, 3, {.stride = 2, .ceil_mode = true}); }},
    {"lp_pool2d square", [](In in) { return lp_pool2d(in[0], 2, 2); }},
};

std::map<std::string, Function> whole_table() {
  std::map<std::string, Function> table = single_rows;
  for (int rank = 1; rank <= 3; ++rank) {
    const auto add = [&](const char* name, const Pooler& pool) {
      table[text(name, rank, 'd')] = [pool](In in) { return pool(in[0]); };
    };
    add("max_pool", Pooler::max("max", rank, 3, {2, 1}));
    add("avg_pool", Pooler::avg("avg", rank, 3, {.stride = 2, .padding = 1, .count_include_pad = false}));
    add("lp_pool", Pooler::lp("lp", rank, 1.5, 3, {.stride = 2}));
    add("adaptive_max_pool", Pooler::adaptive_max("adaptive_max", rank, 3));
    add("adaptive_avg_pool", Pooler::adaptive_avg("adaptive_avg", rank, 3));
    const Tensor samples = tensor({{{0.1, 0.6, 0.3}, {0.8, 0.4, 0.9}}}).slice(2, 0, rank);
    if (rank > 1)
      add("fractional_max_pool",
          Pooler::fractional_max("fractional", rank, 2, {.output_size = 2, .random_samples = samples}));
    table[text("max_unpool", rank, 'd')] = [rank](In in) {
      const auto [values, indices] = Pooler::max("max", rank, 2, {}).with_indices(in[0] * in[0]);
      return Unpooler("unpool", rank, 2, {})(values, indices);
    };
  }
  return table;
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
    if (!inputs[i].requires_grad()) continue;
    leaves.push_back(inputs[i]);
    keys.push_back(text('x', i));
    directions.push_back(expected.at("v" + keys.back()));
  }
  const Tensor seed = expected.at("grad").to(leaves[0].dtype()).detach().requires_grad_();
  const std::vector<Tensor> firsts = grad(op(inputs), leaves, {.grad_outputs = {seed}, .create_graph = true});
  for (std::size_t i = 0; i < keys.size(); ++i) CHECK_SUMS(firsts[i], expected.at("d" + keys[i]), tolerance);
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

TEST_CASE("ops match PyTorch and pass gradcheck, to second order") {
  const auto table = whole_table();
  const Fixture fixture("ops.safetensors");
  const auto outputs = std::count_if(fixture.tensors.begin(), fixture.tensors.end(),
                                     [](const auto& entry) { return entry.first.ends_with("/y"); });
  CHECK(outputs == std::ssize(table));
  for (const auto& entry : table) {
    INFO(entry.first);
    const TensorMap expected = fixture.under(entry.first + "/");
    on_each_level([&] {
      for (std::size_t i = 0; i < 6; ++i) check_op(entry.second, expected, i < 3 ? float32 : float64, i);
    });
    if (!expected.contains("grad")) continue;
    const std::vector<Tensor> inputs = inputs_of(expected, float64, 0);
    for (const GradcheckReport& report : {gradcheck(entry.second, inputs), gradgradcheck(entry.second, inputs)}) {
      INFO(report);
      CHECK(report.ok);
    }
  }
}

TEST_CASE("dropout zeroes a share and keeps the mean") {
  manual_seed(0);
  const Tensor y = dropout(ones({100'000}), 0.25);
  CHECK(std::abs((y == 0).sum().item<double>() / 100'000 - 0.25) < 0.005);
  CHECK(std::abs(y.mean().item<double>() - 1) < 0.01);
  CHECK_CLOSE(dropout(ones({9}), 1), zeros({9}), 0);
  CHECK_CLOSE(dropout(ones({9}), 0.9, false), ones({9}), 0);
  CHECK(gradcheck([](const Tensor& x) { return dropout(x); }, randn({20})).ok);
}

TEST_CASE("a masked class leaves cross-entropy finite") {
  const Tensor logits = tensor({{0.0, -inf, 0.0}}).requires_grad_();
  const Tensor loss = cross_entropy(logits, tensor({2}));
  loss.backward();
  CHECK_CLOSE(loss, tensor(std::log(2)), 1e-15);
  CHECK_CLOSE(logits.grad(), tensor({{0.5, 0.0, -0.5}}), 1e-15);
}

TEST_CASE("ops name what is wrong with their arguments") {
  const Tensor x = zeros({2, 3, 5, 5});
  CHECK_ERROR(matmul(zeros({2, 2}), zeros({3, 2})), "matmul", "(2, 2)", "(3, 2)");
  CHECK_ERROR(matmul(zeros({2, 2}), zeros({2, 2}, float64)), "matmul", "float32", "float64");
  CHECK_ERROR(linear(x, zeros({4, 6})), "linear", "(2, 3, 5, 5)", "(4, 6)");
  CHECK_ERROR(linear(x, zeros({4, 5}), zeros({5})), "linear", "bias", "(5)");
  CHECK_ERROR(conv2d(x, zeros({4, 2, 3, 3})), "conv2d", "needs 2 channels", "has 3");
  CHECK_ERROR(conv2d(x, zeros({4, 3, 7, 3})), "conv2d", "7x3 does not fit input 5x5");
  CHECK_ERROR(conv2d(x.to(uint8), zeros({4, 3, 3, 3})), "conv2d", "uint8");
  CHECK_ERROR(conv2d(x, zeros({4, 1, 3, 3}), {}, {.groups = 3}), "conv2d", "3 groups");
  CHECK_ERROR(conv1d(x, zeros({4, 3, 3})), "conv1d", "(N, C, L)");
  CHECK_ERROR(batch_norm(x, zeros({4}), ones({4})), "batch_norm", "(3)", "(4)");
  CHECK_ERROR(batch_norm(zeros({1, 3}), {}, {}, {}, {}, {.training = true}), "batch_norm", "more than one");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({0, 3})), "cross_entropy", "label 3", "3 classes");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({-1, 0})), "cross_entropy", "label -1");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), zeros({2})), "cross_entropy", "float32");
  CHECK_ERROR(cross_entropy(zeros({2, 3}), tensor({0, 1, 2})), "cross_entropy", "(2, 3)", "(3)");
  CHECK_ERROR(softmax(x, 4), "softmax", "axis 4");
  CHECK_ERROR(dropout(x, 1.5), "dropout", "1.5");
  CHECK_ERROR(cat({x, zeros({2, 3, 5, 4})}, 1), "cat", "(2, 3, 5, 4)");
  CHECK_ERROR(zeros({0, 2}).argmax(0), "argmax", "empty");
}

TEST_CASE("gradients at ties and edges are PyTorch's") {
  const auto grad_of = [](const Tensor& x, Tensor (*f)(const Tensor&)) {
    f(x.requires_grad_()).sum().backward();
    return x.grad().to_vector<double>();
  };
  using Values = std::vector<double>;
  CHECK(grad_of(tensor({2.0, 1.0, 2.0}), [](const Tensor& x) { return x.max(); }) == Values{0.5, 0, 0.5});
  CHECK(grad_of(tensor({2.0, 1.0, 2.0}), [](const Tensor& x) { return x.max(0).values; }) == Values{1, 0, 0});
  CHECK(grad_of(tensor({0.0, 1.0, 2.0}), [](const Tensor& x) { return maximum(x, 1); }) == Values{0, 0.5, 1});
  CHECK(grad_of(tensor({0.0, 1.0, 2.0}), [](const Tensor& x) { return clamp(x, 0, 1); }) == Values{1, 1, 0});
  CHECK(grad_of(tensor({0.0, 2.0}), [](const Tensor& p) { return pow(0, p); }) == Values{0, 0});
  CHECK(grad_of(tensor({0.0}), [](const Tensor& x) { return pow(x, 0) + abs(x) + relu(x); }) == Values{0});
  CHECK(grad_of(tensor({0.0}), [](const Tensor& x) { return binary_cross_entropy_with_logits(x, ones({1})); }) ==
        Values{-0.5});
  CHECK(topk(tensor({1.0, not_a_number, 3.0, 3.0}), 3).indices.to_vector<int>() == std::vector{1, 2, 3});
}

TEST_CASE("elements are read, and changed in place under NoGrad") {
  const Tensor w = tensor({{1.0F, 2.0F}, {3.0F, 4.0F}}).requires_grad_();
  const NoGrad no_grad;
  w -= 0.5 * w;
  w[0][-1].copy_(7);
  CHECK(w.at<float>({-1, 0}) == 1.5);
  CHECK(w.at<int>({0, 1}) == 7);
  CHECK_ERROR(w.at<float>({2, 0}), "position 2", "(2, 2)");
}

TEST_CASE("categorical samples follow their weights") {
  manual_seed(0);
  const Tensor draws = multinomial(tensor({{1.0, 0.0, 3.0}, {0.0, 5.0, 0.0}}), 20'000, true);
  CHECK(std::abs((draws[0] == 2).sum().item<double>() / 20'000 - 0.75) < 0.01);
  CHECK((draws[0] == 1).sum().item<int>() == 0);
  CHECK((draws[1] == 1).sum().item<int>() == 20'000);
  CHECK_CLOSE(topk(multinomial(tensor({1e-9, 1.0, 0.0, 1e9}), 3), 3).values, tensor({3, 1, 0}), 0);
  CHECK_ERROR(multinomial(tensor({1.0, 0.0}), 2), "multinomial", "2 or more");
  CHECK_ERROR(multinomial(tensor({1.0, -1.0}), 1), "multinomial", "-1");
}

TEST_CASE("ops that pick or resize name what is wrong") {
  const Tensor x = zeros({2, 3, 4});
  CHECK_ERROR(gather(x, 1, full({1, 1, 1}, 3, int64)), "gather", "index 3", "(2, 3, 4)");
  CHECK_ERROR(gather(x, 1, zeros({3, 1, 1}, int64)), "gather", "(3, 1, 1)");
  CHECK_ERROR(index_select(x, 0, zeros({1})), "index_select", "float32");
  CHECK_ERROR(embedding(tensor({-1}), x[0]), "embedding", "index -1");
  CHECK_ERROR(topk(x, 5), "topk", "5");
  CHECK_ERROR(flip(x, {1, -2}), "flip", "twice");
  CHECK_ERROR(pad(x, {1}), "pad", "pair");
  CHECK_ERROR(pad(x, {4, 0}, {PadMode::reflect}), "pad", "too short");
  CHECK_ERROR(pad(x, {-3, -2}), "pad", "-3 and -2");
  CHECK_ERROR(interpolate(x, {}), "interpolate", "neither");
  CHECK_ERROR(interpolate(x, {.scale_factor = 0.1}), "interpolate", "0 long");
  CHECK_ERROR(where(x, 1, 0), "where", "bool");
  CHECK_ERROR(group_norm(x, 2), "group_norm", "2 groups");
  CHECK_ERROR(dropout2d(x), "dropout2d", "(2, 3, 4)");
  CHECK_ERROR(mse_loss(zeros({3, 1}), zeros({3})), "mse_loss", "(3, 1)", "(3)");
  CHECK_ERROR(windows1d(x, 5), "windows1d", "does not fit");
}
