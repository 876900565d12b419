#include "op_table.hpp"

#include <cmath>
#include <iterator>

namespace {

using namespace tarn;
using In = const std::vector<Tensor>&;

constexpr Interpolation bilinear = Interpolation::bilinear;

Tensor four(const Tensor& like) { return tensor({0.5, 2.0, 1.0, 3.0}).to(like.dtype()); }
Tensor first_times_last(In parts) { return parts.front() * parts.back(); }
Tensor soft_pool(const Tensor& windows) { return (softmax(windows, -1) * windows).sum(-1); }

Tensor blur_pool(const Tensor& x) {
  const Tensor blur = tensor({{1, 2, 1}, {2, 4, 2}, {1, 2, 1}}).to(x.dtype()) / 16;
  const Tensor peaks = pad(max_pool2d(x, 2, {.stride = 1}), {1, 1, 1, 1}, {PadMode::reflect});
  return conv2d(peaks, blur.repeat({x.size(1), 1, 1, 1}), {}, {.stride = 2, .groups = x.size(1)});
}

struct Row {
  const char* name;
  Tensor (*function)(const Tensor&, const Tensor&, const Tensor&);
};

// clang-format off
#define OP(...) [](const Tensor& a, const Tensor& b, const Tensor& c) { return (void)a, (void)b, (void)c, Tensor(__VA_ARGS__); }
const std::vector<Row> rows{
    // Arithmetic.
    {"add", OP(a + b)},
    {"add channels", OP(a + b)},
    {"add both ways", OP(a + b)},
    {"sub", OP(a - b)},
    {"sub from vector", OP(a - b)},
    {"mul", OP(a * b)},
    {"mul gate", OP(a * b)},
    {"mul number", OP(a * 0.3)},
    {"div", OP(a / b)},
    {"div numbers", OP((2 - a) * 0.5 + 3 / a)},
    {"div in place", OP(((((a * 2) += b) *= a) -= 1) /= b)},
    {"pow", OP(pow(a, b))},
    {"pow 2", OP(pow(a, 2))},
    {"pow 2.7", OP(pow(a, 2.7))},
    {"pow numbers", OP(pow(a, 3) + pow(2, a) + pow(a, 0) + pow(a, -1) + pow(a, -2) + pow(a, 0.5) + pow(a, -0.5))},
    {"pow of negatives", OP(pow(a, 5) + pow(a, 4))},
    {"clamp", OP(clamp(a, 0.2, 0.7))},
    {"clamp by tensors", OP(clamp(a, -b, b))},
    {"maximum", OP(maximum(a, b))},
    {"minimum", OP(minimum(a, b))},
    {"compare", OP(a < b)},
    {"compare integers", OP(stack({a == b, a != b, (a < b), a <= b, (a > b), a >= b}))},
    {"where", OP(where(a > 0.5, a, b))},
    {"where broadcast", OP(where(a > 0, b, a * 3))},
    {"masked_fill", OP(masked_fill(a, a > 0.5, -2))},
    {"logical", OP(((a > 0.2) & ~(b > 0.7)) | ((a > 0.9) ^ (b > 0.1)))},
    {"logical of numbers", OP(stack({logical_and(a, b), logical_or(a, b), logical_xor(a, b), logical_not(a)}))},
    {"isnan", OP(isnan(log(a)))},
    {"isfinite", OP(isfinite(log(a)))},
    // Functions of one tensor.
    {"neg", OP(-a)},
    {"abs", OP(abs(a))},
    {"sign", OP(sign(a))},
    {"floor", OP(floor(a))},
    {"round", OP(round(a))},
    {"sqrt", OP(sqrt(a))},
    {"exp", OP(exp(a))},
    {"expm1", OP(expm1(a))},
    {"log", OP(log(a))},
    {"log1p", OP(log1p(a))},
    {"sin", OP(sin(a))},
    {"cos", OP(cos(a))},
    {"erf", OP(erf(a))},
    // Activations.
    {"relu", OP(relu(a))},
    {"relu6", OP(relu6(a))},
    {"leaky_relu", OP(leaky_relu(a, 0.2))},
    {"prelu", OP(prelu(a, b))},
    {"prelu of one slope", OP(prelu(a, b))},
    {"elu", OP(elu(a, 1.5))},
    {"hardtanh", OP(hardtanh(a, -0.5, 0.7))},
    {"hardsigmoid", OP(hardsigmoid(a))},
    {"hardswish", OP(hardswish(a))},
    {"tanh", OP(tanh(a))},
    {"sigmoid", OP(sigmoid(a))},
    {"logsigmoid", OP(logsigmoid(a))},
    {"logsigmoid far out", OP(logsigmoid(a * 100) / 100)},
    {"softplus", OP(softplus(a, 2, 9))},
    {"silu", OP(silu(a))},
    {"mish", OP(mish(a))},
    {"gelu", OP(gelu(a))},
    {"gelu tanh", OP(gelu(a, Approximate::tanh))},
    {"softmax", OP(softmax(a, 1))},
    {"softmax of 3", OP(softmax(a, 1))},
    {"softmax last", OP(softmax(a, -1))},
    {"softmax first", OP(softmax(a, 0))},
    {"log_softmax", OP(log_softmax(a, 1))},
    {"log_softmax far out", OP(log_softmax(a * 50, -1))},
    {"dropout", OP(dropout(a, 0.3))},
    {"dropout1d", OP(dropout1d(a, 0.3))},
    {"dropout2d", OP(dropout2d(a, 0.3))},
    {"dropout3d", OP(dropout3d(a, 0.3))},
    {"stochastic_depth", OP(stochastic_depth(a, 0.3, DepthMode::row))},
    // Reductions.
    {"sum", OP(a.sum())},
    {"sum channels", OP(a.sum(1))},
    {"sum outer axes", OP(a.sum({0, -1}, true))},
    {"mean", OP(a.mean({2, 3}))},
    {"var", OP(a.var({0, 2, 3}))},
    {"var options", OP(a.var({0, 2}, {.keepdim = true}) + a.var({}, {.correction = 0}))},
    {"std", OP(a.std(1))},
    {"logsumexp", OP(a.logsumexp({2, 3}))},
    {"amax", OP(a.amax(1))},
    {"amin", OP(a.amin({2, 3}, true))},
    {"max", OP(a.max(1).values)},
    {"max of all", OP(a.max())},
    {"min", OP(a.min(-1).values)},
    {"max positions", OP(a.max(1).indices * 100 + a.min(1).indices * 10 + a.median(1).indices)},
    {"argmax", OP(a.argmax(1))},
    {"argmax of 2", OP(a.argmax(1))},
    {"argmax of all", OP(a.argmax())},
    {"argmin", OP(a.argmin(2))},
    {"median", OP(a.median(1).values)},
    {"median of all", OP(a.median())},
    {"any", OP((a > 0.9).any(1))},
    {"all", OP((a < 0.9).all({2, 3}))},
    {"cumsum", OP(cumsum(a, 1))},
    {"cumsum last", OP(cumsum(a, -1))},
    {"topk", OP(topk(a, 3, 1).values)},
    {"topk positions", OP(topk(a, 3, 1).indices * 10 + topk(a, 3, 1, false).indices)},
    {"sort", OP(sort(a, 1).values)},
    {"sort long", OP(sort(a.flatten(2), -1, true).values)},
    {"sort ties", OP(sort(a).indices * 100 + sort(a, -1, true).indices)},
    // Lengths and distances.
    {"vector_norm", OP(vector_norm(a, 2, 1))},
    {"vector_norm 3", OP(vector_norm(a, 3, {2, 3}))},
    {"vector_norm orders",
     OP(vector_norm(a, 1, 0) + vector_norm(a, HUGE_VAL, 0) + vector_norm(a, -HUGE_VAL, 0) + vector_norm(a, 0) + vector_norm(a, -1.5))},
    {"normalize", OP(normalize(a))},
    {"cosine_similarity", OP(cosine_similarity(a, b))},
    {"cosine_similarity broadcast", OP(cosine_similarity(a, b, -1))},
    {"cdist", OP(cdist(a, b))},
    {"cdist off centre", OP(cdist(a + 3, b + 3))},
    {"cdist 0", OP(cdist(round(a), round(b), 0))},
    {"cdist 1", OP(cdist(a, b, 1))},
    {"cdist batched", OP(cdist(a, b) + cdist(a, b, 2.5))},
    // Views and copies.
    {"reshape", OP(a.permute({2, 0, 1, 3}).reshape({a.size(2), -1}))},
    {"reshape by flatten", OP(a.transpose(0, 2).flatten(1).unflatten(1, {-1, 2}))},
    {"reshape by squeeze", OP(a.squeeze(1).unsqueeze(-1))},
    {"slice", OP(a.slice(3, 1, -1, 2))},
    {"slice by select", OP(a[-1].select(1, 2))},
    {"expand", OP(a.expand({-1, b.size(1), -1, -1}) + b)},
    {"clone", OP(a.clone())},
    {"clone and convert", OP(a.channels_last().clone().contiguous().to(float64).to(a.dtype()))},
    {"cat", OP(cat({a, b}, 1))},
    {"cat unequal", OP(cat({a, b, a}, 1))},
    {"stack", OP(stack({a, b}))},
    {"stack last", OP(stack({a, b}, -1))},
    {"chunk", OP(first_times_last(chunk(a, 2, 1)))},
    {"split", OP(first_times_last(split(a, {1, a.size(1) - 1}, 1)))},
    {"split by size", OP(first_times_last(split(a, 3, -1)))},
    {"repeat", OP(a.repeat({1, 2, 1, 1}))},
    {"repeat long", OP(a.repeat({2, 3}))},
    {"repeat with more axes", OP(a.repeat({2, 1, 3}))},
    {"flip", OP(flip(a, {0, -1}))},
    {"roll", OP(roll(a, {1, -2}, {2, 3}))},
    {"roll long", OP(roll(a, 100, -1))},
    {"roll all", OP(roll(a, 17))},
    {"pixel_shuffle", OP(pixel_shuffle(a, 2))},
    {"pixel_unshuffle", OP(pixel_unshuffle(a, 2))},
    {"pixel_shuffle unbatched", OP(pixel_shuffle(a, 3))},
    // Picking.
    {"gather", OP(gather(a, 1, b))},
    {"gather part", OP(gather(a, 1, b))},
    {"scatter_add", OP(scatter_add(a, 1, b, c))},
    {"scatter_add part", OP(scatter_add(a, 0, b, c))},
    {"index_select", OP(index_select(a, 1, b))},
    {"index_select few", OP(index_select(a, -1, b))},
    {"embedding", OP(embedding(b, a))},
    {"masked_select", OP(masked_select(a, a > 0.5))},
    // Resampling.
    {"pad", OP(pad(a, {1, 1, 1, 1}))},
    {"pad reflect", OP(pad(a, {1, 1, 1, 1}, {PadMode::reflect}))},
    {"pad replicate", OP(pad(a, {2, 0, 1, 2}, {PadMode::replicate}))},
    {"pad circular", OP(pad(a, {1, 2, 2, 1}, {PadMode::circular}))},
    {"pad and crop", OP(pad(a, {1, 2, -1, 3}, {.value = 7}))},
    {"pad and crop, reflect", OP(pad(a, {4, 2, -1, 3}, {PadMode::reflect}))},
    {"pad and crop, circular", OP(pad(a, {5, 0, -1, 2}, {PadMode::circular}))},
    {"interpolate", OP(interpolate(a, {.scale_factor = 2}))},
    {"interpolate bilinear", OP(interpolate(a, {.scale_factor = 2, .mode = bilinear}))},
    {"interpolate down", OP(interpolate(a, {.scale_factor = 0.7, .mode = bilinear}))},
    {"interpolate to a size",
     OP(interpolate(a, {.size = {5, 3}, .mode = bilinear}) * interpolate(a, {.size = {5, 3}}))},
    {"grid_sample", OP(grid_sample(a, b))},
    {"grid_sample border", OP(grid_sample(a, b, {bilinear, PadMode::border, true}))},
    {"grid_sample reflection",
     OP(grid_sample(a, b * 3, {bilinear, PadMode::reflection}) + grid_sample(a, b * 3, {bilinear, PadMode::reflection, true}))},
    {"grid_sample nearest", OP(grid_sample(a, b, {Interpolation::nearest}))},
    {"affine_grid", OP(affine_grid(a, b.shape()))},
    {"affine_grid aligned", OP(affine_grid(a, {2, 1, 3, 4}, true))},
    {"windows1d", OP(windows1d(a, 3, {.stride = 2}))},
    {"windows2d", OP(windows2d(a, 3, {.stride = 2}))},
    {"windows3d", OP(windows3d(a, 2))},
    {"windows2d options", OP(windows2d(a, {3, 2}, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}}))},
    {"unfold", OP(unfold(a, 3, {.padding = 1, .stride = 2}))},
    {"fold", OP(fold(a, b.shape(), 3, {.padding = 1}))},
    {"fold options", OP(fold(a, {5, 4}, {2, 3}, {.dilation = {2, 1}, .padding = {0, 1}, .stride = 2}))},
    // Products.
    {"matmul", OP(matmul(a, b))},
    {"matmul broadcast", OP(matmul(a, b))},
    {"matmul vectors", OP(matmul(matmul(a, b), c))},
    {"linear", OP(linear(a, b, c))},
    {"conv1d", OP(conv1d(a, b, c, {.stride = 3, .padding = 2, .dilation = 2}))},
    {"conv2d", OP(conv2d(a, b, c, {.padding = 1}))},
    {"conv2d reflect", OP(conv2d(a, b, {}, {.padding = 1, .padding_mode = PadMode::reflect}))},
    {"conv2d options", OP(conv2d(a, b, c, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2}))},
    {"conv2d same", OP(conv2d(a, b, {}, {.padding = same}))},
    {"conv2d and relu", OP(Convolver("conv2d", 2, 3, {})(a, b, c, true))},
    {"conv3d", OP(conv3d(a, b, {}, {.stride = {1, 2, 3}, .padding = 1}))},
    {"conv_transpose1d", OP(conv_transpose1d(a, b, c, {.stride = 2, .padding = 1, .output_padding = 1}))},
    {"conv_transpose2d", OP(conv_transpose2d(a, b, c, {.stride = 2, .padding = 1}))},
    {"conv_transpose2d options", OP(conv_transpose2d(a, b, {}, {.stride = {1, 3}, .padding = {2, 0}, .output_padding = {1, 2}, .groups = 2, .dilation = {2, 1}}))},
    {"conv_transpose3d", OP(conv_transpose3d(a, b, {}, {2}))},
    // Norms.
    {"batch_norm", OP(batch_norm(a, {}, {}, b, c, {.training = true}))},
    {"batch_norm and relu", OP(batch_norm(a, {}, {}, b, c, {.training = true, .relu = true}))},
    {"batch_norm eval", OP(batch_norm(a, four(a) - 1, four(a), b, c))},
    {"group_norm", OP(group_norm(a, std::max<Index>(a.size(1) / 4, 2), b, c))},
    {"instance_norm", OP(instance_norm(a, {}, {}, b, c))},
    {"layer_norm", OP(layer_norm(a, b.shape(), b, c))},
    {"layer_norm channels", OP(layer_norm(a.permute({0, 2, 3, 1}), b.shape(), b, c).permute({0, 3, 1, 2}))},
    {"layer_norm plain", OP(layer_norm(a, {3, 5}))},
    // Losses.
    {"cross_entropy of 3", OP(cross_entropy(a, b))},
    {"cross_entropy", OP(cross_entropy(a, b))},
    {"cross_entropy batch", OP(cross_entropy(a, b, {.label_smoothing = 0.1}))},
    {"cross_entropy probabilities", OP(cross_entropy(a, b))},
    {"cross_entropy one", OP(cross_entropy(a, b))},
    {"cross_entropy options", OP(cross_entropy(a, b, {.weight = four(a), .ignore_index = 2, .label_smoothing = 0.1}))},
    {"cross_entropy none",
     OP(cross_entropy(a, b, {.ignore_index = 0, .reduction = Reduction::none, .label_smoothing = 0.2}))},
    {"cross_entropy probabilities, options", OP(cross_entropy(a, b, {.weight = four(a), .label_smoothing = 0.2}))},
    {"nll_loss", OP(nll_loss(a, b))},
    {"nll_loss sum", OP(nll_loss(a, b, {.weight = four(a), .reduction = Reduction::sum}))},
    {"mse_loss", OP(mse_loss(a, b))},
    {"l1_loss", OP(l1_loss(a, b, {Reduction::sum}))},
    {"smooth_l1_loss", OP(smooth_l1_loss(a, b, {.beta = 0.5}))},
    {"smooth_l1_loss none", OP(smooth_l1_loss(a, b, {Reduction::none, 0}))},
    {"binary_cross_entropy", OP(binary_cross_entropy(a, b))},
    {"binary_cross_entropy weighted", OP(binary_cross_entropy(sigmoid(a), b, {four(a), Reduction::sum}))},
    {"binary_cross_entropy_with_logits", OP(binary_cross_entropy_with_logits(a, b))},
    {"binary_cross_entropy_with_logits far out", OP(binary_cross_entropy_with_logits(a * 50, b))},
    {"binary_cross_entropy_with_logits options",
     OP(binary_cross_entropy_with_logits(a, b, {four(a), Reduction::none, four(a) + 1}))},
    {"kl_div", OP(kl_div(a, b, {Reduction::batchmean}))},
    {"kl_div of logarithms", OP(kl_div(a, b, {Reduction::none, true}))},
    {"triplet_margin_loss", OP(triplet_margin_loss(a, b, c))},
    {"triplet_margin_loss options", OP(triplet_margin_loss(a, b, c, {0.5, 3, 0.01, true, Reduction::none}))},
    // Makers.
    {"zeros_like", OP(zeros_like(a))},
    {"rand_like", OP(rand_like(a))},
    {"randn_like", OP(randn_like(a))},
    {"randperm", OP(randperm(a.numel()))},
    {"arange", OP(arange(-1, 2, 3.0 / static_cast<double>(a.numel()) + 1e-9, a.dtype()))},
    {"arange integers", OP(cat({arange(2, 9, 3), arange(5, -2, -2), arange(1, 3), arange(4, 4)}))},
    {"linspace", OP(linspace(-1, 2, a.numel(), a.dtype()))},
    {"eye", OP(eye(a.size(0), a.size(1), a.dtype()))},
    {"one_hot", OP(one_hot(a, b.size(0)))},
    // Pooling as a user would write it.
    {"GeM", OP(pow(adaptive_avg_pool2d(pow(clamp_min(a, 1e-6), b + 2), 1), 1 / (b + 2)))},
    {"SoftPool", OP(soft_pool(windows2d(a, 2)))},
    {"BlurPool", OP(blur_pool(a))},
    {"mixed_pooling", OP(sigmoid(b) * max_pool2d(a, 2) + (1 - sigmoid(b)) * avg_pool2d(a, 2))},
    {"median_pooling", OP(windows2d(a, 3, {.stride = 2}).median(-1).values)},
    {"median_pooling by topk", OP(topk(windows2d(a, 3, {.stride = 2}), 5).values.select(-1, 4))},
    {"lp_pool2d odd", OP(lp_pool2d(a, 3, 3, {.stride = 2, .ceil_mode = true}))},
    {"lp_pool2d square", OP(lp_pool2d(a, 2, 2))},
};
// clang-format on

std::map<std::string, OpFunction> whole_table() {
  std::map<std::string, OpFunction> table;
  for (const Row& row : rows)
    table[row.name] = [row](In in) { return row.function(in[0], in[1 % in.size()], in.back()); };
  for (int rank = 1; rank <= 3; ++rank) {
    const auto add = [&](const char* name, const Pooler& pool) {
      table[text(name, rank, 'd')] = [pool](In in) { return pool(in[0]); };
    };
    add("max_pool", Pooler::max("max", rank, 3, {.stride = 2, .padding = 1}));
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

}  // namespace

const std::map<std::string, OpFunction>& op_table() {
  static const auto table = whole_table();
  return table;
}

std::vector<tarn::Tensor> make_inputs(const std::string& description, bool channels_last) {
  std::vector<Tensor> inputs;
  std::istringstream all(description);
  for (std::string part; std::getline(all, part, ';');) {
    std::istringstream words(part);
    std::string kind;
    Index bound = 0;
    words >> kind;
    if (kind == "labels") words >> bound;
    const Shape shape = std::vector<Index>(std::istream_iterator<Index>(words), {});
    const Tensor x = kind == "labels" ? randint(0, bound, shape) : rand(shape) + (kind == "positive" ? 0.5 : 0);
    // Those that are like the first in their batch and their pixels take the layout. Weights and grids do not.
    const Shape first = inputs.empty() ? shape : inputs[0].shape();
    const bool is_image = shape.size() > 2 && first.size() > 2 && shape.without(1) == first.without(1);
    inputs.push_back(channels_last && is_image ? x.channels_last() : x);
    inputs.back().requires_grad_(kind != "labels" && kind != "target");
  }
  return inputs;
}
