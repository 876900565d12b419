// tarn's side of the benchmark. It reads one JSON request a line and answers each with one; bench.py describes them.
#include <tarn/core/prepared.hpp>
#include <tarn/tarn.hpp>

#include <chrono>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "invented.hpp"
#include "op_table.hpp"

namespace {

using namespace tarn;
using nlohmann::json;

// The median time of a call, after a fifth of the time has gone into warming up.
double median_seconds(const std::function<void()>& call, double budget) {
  using Clock = std::chrono::steady_clock;
  const auto since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  std::vector<double> times;
  for (const double share : {0.2, 0.8}) {
    times.clear();
    for (const auto begin = Clock::now(); times.size() < 3 || since(begin) < share * budget;) {
      const auto start = Clock::now();
      call();
      times.push_back(since(start));
    }
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double timed(const std::function<void()>& call, const json& request) {
  std::optional<Profile> profile;
  if (request.value("profile", false)) profile.emplace();
  const double seconds = median_seconds(call, request["budget"]);
  if (profile) std::cerr << *profile << '\n';
  return seconds;
}

double copy_seconds(Index moved, double budget) {
  const Index bytes = moved / 2;  // A copy reads each byte and writes it.
  const Array from = Array::full({bytes}, 1, uint8);
  const Array to = Array::full({bytes}, 0, uint8);
  const auto part = [in = from.data<std::uint8_t>(), out = to.mutable_data<std::uint8_t>()](Index begin, Index end) {
    std::memcpy(out + 4 * begin, in + 4 * begin, static_cast<std::size_t>(4 * (end - begin)));
  };
  return median_seconds([&] { core::parallel_for(bytes / 4, 1, part); }, budget);
}

json time_pooling(const json& request) {
  const json& spec = request["layer"];
  const std::string type = spec["type"];
  Tensor x = rand(request["shape"].get<std::vector<Index>>());
  if (request["channels_last"]) x = x.channels_last();
  const auto layer = nn::from_json(spec.dump());
  std::function<Tensor()> forward = [&] { return layer->forward(x); };
  Index index_bytes = 0;
  if (type.starts_with("MaxUnpool")) {
    const Size kernel = spec["kernel_size"].get<Index>();
    const ValuesAndIndices pooled = Pooler::max(type, x.dim() - 2, kernel, {}).with_indices(x);
    forward = [&x, pooled, unpool = Unpooler(type, x.dim() - 2, kernel, {})] { return unpool(x, pooled.indices); };
    x = pooled.values;
    index_bytes = 8 * x.numel();
  } else if (request.value("indices", false)) {
    forward = [&] { return dynamic_cast<const nn::PoolWithIndices&>(*layer).forward_with_indices(x).values; };
    index_bytes = 8 * forward().numel();
  }
  const Tensor grad = forward().copy_(1);
  const bool backward = request["backward"];
  x.requires_grad_(backward);
  std::optional<NoGrad> no_grad;
  if (!backward) no_grad.emplace();
  const auto call = [&] {
    x.zero_grad();
    const Tensor y = forward();
    if (backward) y.backward(grad);
  };
  const Index moved = (4 * (x.numel() + grad.numel()) + index_bytes) * (backward ? 2 : 1);
  return {{"seconds", median_seconds(call, request["budget"])},
          {"copy", copy_seconds(moved, request["budget"].get<double>() / 4)}};
}

json time_op(const json& request) {
  const OpFunction& op = op_table().at(request["op"]);
  const std::vector<Tensor> inputs = make_inputs(request["inputs"], request["channels_last"]);
  const Tensor first = op(inputs);
  const Tensor grad = first.requires_grad() ? rand_like(first) : Tensor();
  const auto call = [&] {
    for (const Tensor& x : inputs) x.zero_grad();
    const Tensor y = op(inputs);
    if (grad.defined()) y.backward(grad);
  };
  return {{"seconds", timed(call, request)}};
}

json time_invented(const json& request) {
  Tensor x = rand(request["shape"].get<std::vector<Index>>());
  x = (request["channels_last"] ? x.channels_last() : x).requires_grad_();
  const Tensor p = (rand({9}) + 0.5).requires_grad_();
  const auto formula = invented::formulas.at(request["formula"]);
  const nn::Lambda layer([&](const Tensor& input) { return formula(input, p); });
  const nn::Compiled compiled(layer);
  const Tensor grad = rand_like(compiled(x));
  const auto call = [&] {
    x.zero_grad();
    p.zero_grad();
    compiled(x).backward(grad);
  };
  release_cached_memory();
  const Index needed = memory_stats().live_bytes + 4 * (x.numel() + grad.numel());
  const double seconds = timed(call, request);
  return {{"seconds", seconds},
          {"memory", static_cast<double>(memory_stats().peak_bytes - needed) / static_cast<double>(4 * x.numel())}};
}

// It takes its input's values, as a loop would, and so ends a piece of graph in inference too.
Tensor recorded_identity(const Tensor& x) {
  return record("identity", {x}, Tensor(x.array()), [](const Tensor& grad) { return std::vector{grad}; });
}

std::unique_ptr<nn::Layer> make_network(json layers) {
  if (std::getenv("TARN_BENCH_RECORD") == nullptr) return nn::from_json(layers.dump());
  layers.insert(layers.begin() + std::ssize(layers) / 2, json{{"type", "Recorded"}});
  return nn::from_json(layers.dump());
}

// The work of each op in one call on so many threads, and how much of that falls to the busiest.
json count_work(const std::function<void()>& call, int threads) {
  const int before = num_threads();
  set_num_threads(threads);
  const Profile profile;
  call();
  set_num_threads(before);
  json ops;
  for (const auto& [name, row] : profile.rows()) {
    ops[name] = {row.forward.work.total, row.forward.work.busiest};
    ops[name + " backward"] = {row.backward.work.total, row.backward.work.busiest};
  }
  return ops;
}

json time_network(const json& request) {
  const auto model = make_network(request["model"]);
  const Tensor x = rand(request["shape"].get<std::vector<Index>>());
  const Tensor labels = randint(0, 2, {x.size(0)});
  optim::SGD optimizer(model->parameters(), {.lr = 0.001, .momentum = 0.9});
  const bool training = request["training"];
  model->train(training);
  std::optional<NoGrad> no_grad;
  if (!training) no_grad.emplace();
  const nn::Compiled compiled(*model);
  const nn::Layer& network = request.value("eager", false) ? std::as_const(*model) : compiled;
  const auto call = [&] {
    if (!training) return static_cast<void>(network.forward(x));
    optimizer.zero_grad();
    cross_entropy(network.forward(x), labels).backward();
    optimizer.step();
  };
  if (request.contains("threads")) return count_work(call, request["threads"]);
  return {{"seconds", timed(call, request)}};
}

// A product whose operands stay in each core's cache, which is as quick as the machine multiplies.
json measure_peak(const json& request) {
  constexpr Index rows = 96, depth = 128, columns = 192, repeats = 200;
  const Array x = rand({1, depth, rows}).channels_last().array();
  const Array weight = rand({columns, depth, 1}).array();
  core::Convolution conv{Convolver("conv", 1, {1}, {}).rule().on(x.shape()), 1};
  conv.geometry.output[1] = columns;
  const core::PreparedConvolution product = core::prepare_convolution(weight, conv, {}, false, 1);
  const auto on_each_thread = [&](Index begin, Index end) {
    const Array y = Array::empty(conv.geometry.output, float32, Layout::channels_last);
    for (Index i = begin * repeats; i < end * repeats; ++i) product.run_pixels(x, {}, y, {0, rows});
  };
  const Index work = rows * depth * columns * repeats;
  const double seconds =
      median_seconds([&] { core::parallel_for(num_threads(), work, on_each_thread); }, request["budget"]);
  return {{"flops", 2.0 * static_cast<double>(work * num_threads()) / seconds}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1) set_num_threads(std::stoi(argv[1]));
  nn::register_layer("Recorded", [](nn::LayerArgs&) { return std::make_unique<nn::Lambda>(recorded_identity); });
  std::cout << json{{"name", text("tarn with ", simd_level(), " kernels")}, {"threads", num_threads()}} << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    const auto time = request.contains("model")     ? time_network
                      : request.contains("peak")    ? measure_peak
                      : request.contains("op")      ? time_op
                      : request.contains("formula") ? time_invented
                                                    : time_pooling;
    std::cout << time(request) << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
