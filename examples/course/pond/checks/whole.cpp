// Steps 9 and 10, and the two runs that end the track.
#include <atomic>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <thread>

#include "compare.hpp"

namespace checks {
namespace {

// A linear layer that notes what it is given.
struct Watched : pond::Linear {
  using Linear::Linear;
  pond::Tensor forward(const pond::Tensor& x, bool training) override {
    batches.push_back(to_tarn(x->value));
    weights.push_back(to_tarn(weight->value));
    (training ? was_training : was_predicting) = true;
    return Linear::forward(x, training);
  }

  Tensors batches, weights;
  bool was_training = false, was_predicting = false;
};

// It changes nothing, and shows that training goes on.
struct Progress : pond::Module {
  pond::Tensor forward(const pond::Tensor& x, bool training) override {
    if (training && ++batches % 200 == 0) std::cout << batches << " batches" << std::endl;
    return x;
  }

  int batches = 0;
};

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void check_train() {
  trying("train(model, data, 2), where the inputs are the numbers from 0 to 199, and all labels are 0");
  Watched model(1, 2);
  // This is so wrong that the gradient hardly changes, and each step of Adam is about as long as its rate.
  model.weight->value = to_pond(tarn::tensor({{-1.0F, 1.0F}}));
  pond::train(model, {to_pond(tarn::arange(200, tarn::float32).reshape({200, 1})), std::vector<Index>(200)}, 2);
  pond::Shape sizes;
  for (const Tensor& batch : model.batches) sizes.push_back(batch.size(0));
  expect_equal("batch sizes", in_words(sizes), "(64, 64, 64, 8, 64, 64, 64, 8)",
               "The last batch of an epoch takes what is left.");
  const Tensor epochs = cat(model.batches).reshape({2, 200}), in_order = tarn::arange(200, tarn::float32);
  expect((sort(epochs, 1).values == in_order).all().item<bool>(), "Each epoch must have each example once.");
  expect((epochs[0] != in_order).any().item<bool>() && (epochs[0] != epochs[1]).any().item<bool>(),
         "Each epoch needs a new random order.");
  model.weights.push_back(to_tarn(model.weight->value));
  const auto move_in = [&](std::size_t step) {
    return (model.weights[step] - model.weights[step - 1])[0][0].item<double>();
  };
  const double first = move_in(1), middle = move_in(5), last = move_in(8);
  expect(middle > first / 4 && middle < first * 3 / 4 && std::abs(last) < first / 4,
         text("Steps 1, 5 and 8 moved a weight by ", first, ", ", middle, " and ", last,
              ".\nHint: lower optimizer.rate before each step, in one straight line over all epochs, towards 0."));
}

}  // namespace

void training() {
  const Tensor inputs = numbers({3, 2}) / 4, labels = tarn::tensor({1, 0, 1});
  const pond::Dataset data{to_pond(inputs), labels.to_vector<Index>()};
  part("take", [&] {
    trying("take(data, (1, 2)), where the labels are (1, 0, 1)", {{"data.inputs", inputs}});
    const pond::Dataset batch = pond::take(data, {1, 2});
    expect_close("inputs", batch.inputs, inputs.slice(0, 1, 3), "Row i of the batch is row numbers[i] of the data.");
    expect_equal("labels", in_words(batch.labels), "(0, 1)", "The labels go with their inputs.");
  });
  part("train_step", [&] {
    Watched model(2, 2);
    const Tensors weights{to_tarn(model.weight->value).requires_grad_(), tarn::zeros({2}).requires_grad_()};
    pond::SGD yours(model.parameters(), 0.1F);
    tarn::optim::SGD theirs(weights, {.lr = 0.1, .momentum = 0.9});
    for (int step = 1; step <= 2; ++step) {
      trying(text("step ", step, " of SGD on a Linear layer, where the labels are (1, 0, 1)"),
             {{"The batch", inputs}, {"The weight", weights[0].detach().clone()}});
      theirs.zero_grad();
      const Tensor loss = cross_entropy(matmul(inputs, weights[0]) + weights[1], labels);
      loss.backward();
      theirs.step();
      expect_close("loss", pond::scalar(pond::train_step(model, yours, data)), loss.detach(),
                   "Return the number in the loss's value.");
      expect_close("weight afterwards", model.weight->value, weights[0].detach(),
                   "Forget the old gradients, go backward from 1, and step.");
    }
    expect(!model.was_predicting, "Call `forward` with training = true.");
  });
  part("train", check_train);
  part("accuracy", [] {
    trying("accuracy(model, data) for 150 examples, of which the model gets the last 30 right");
    Watched model(1, 2);
    model.weight->value = to_pond(tarn::tensor({{-2.0F, -1.0F}}));
    std::vector<Index> wanted(150);
    std::fill_n(wanted.rbegin(), 30, 1);
    const double share = pond::accuracy(model, {to_pond(tarn::ones({150, 1})), wanted});
    expect_equal(
        "accuracy", text(share), "0.2",
        "Compare each batch with its own labels, and count the last, smaller one too. All logits may be below 0.");
    expect(!model.was_training, "Call `forward` with training = false.");
  });
  part("make_model", [] {
    trying("make_model() on two pictures of shape (1, 28, 28)");
    pond::Sequential model = pond::make_model();
    pond::Tensor x = pond::constant(to_pond(tarn::randn({2, 1, 28, 28})));
    for (const auto& layer : model.layers) {
      if (const auto* linear = dynamic_cast<const pond::Linear*>(layer.get()))
        expect(x->value.shape == pond::Shape{2, linear->weight->value.shape[0]},
               text("A Linear layer with ", linear->weight->value.shape[0], " inputs gets the shape ",
                    in_words(x->value.shape),
                    ".\nHint: flatten the maps. Each pooling should halve them, for which it needs .stride = 2."));
      x = layer->forward(x, true);
    }
    expect_equal("output's shape", in_words(x->value.shape), "(2, 10)", "End with a logit for each class.");
    expect(dynamic_cast<const pond::Linear*>(model.layers.back().get()) != nullptr,
           "The last layer must be a Linear one, as logits can be below 0.");
  });
}

void kernel() {
  part("parallel_for", [] {
    for (const Index count : {0, 1, 2, 1000}) {
      trying(text("parallel_for(", count, ", work)"));
      std::vector<std::atomic<int>> calls(static_cast<std::size_t>(count) + 1);
      pond::parallel_for(count, [&](Index i) { ++calls.data()[std::clamp<Index>(i, 0, count)]; });
      for (Index i = 0; i <= count; ++i)
        expect_equal(text("number of calls with ", i), text(calls.data()[i]), i < count ? "1" : "0",
                     "`i = next++` takes a number and counts on in one step. Join the threads.");
    }
  });
  part("parallel_for's threads", [] {
    trying("parallel_for(64, work), where `work` waits a while for a second thread to call it");
    std::atomic<bool> is_shared = std::thread::hardware_concurrency() < 2;
    std::atomic<int> running = 0;
    pond::parallel_for(64, [&](Index /*i*/) {
      if (++running > 1) is_shared = true;
      for (int nap = 0; nap < 30 && !is_shared; ++nap) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      --running;
    });
    expect(is_shared, "No two calls ran at the same time.\nHint: start all threads before you join any.");
  });
  part("pack", [] {
    for (const tarn::Shape& shape : {tarn::Shape{1, 3}, {1, 1}, {2, 2}}) {
      for (const Tensor& block : layouts_of(numbers(shape))) {
        trying("pack(block, 3, panel), where the panel holds 9s before", {{"block", block}});
        const pond::Array panel = to_pond(9 * tarn::ones({shape[0], 3}));
        pond::pack(to_pond(block), 3, panel.data);
        expect_close("panel", panel, pad(block, {0, 3 - shape[1]}),
                     "Follow both strides of the block, and write the zeros too.");
      }
    }
  });
  part("multiply_tile", [] {
    for (const Index depth : {1, 2, 5}) {
      const Tensor a = numbers({depth, pond::tile_rows}), b = numbers({depth, pond::tile_columns}, 3);
      trying(text("multiply_tile(a, b, ", depth, ", tile), where the tile holds 9s before"), {{"a", a}, {"b", b}});
      const pond::Array tile = to_pond(9 * tarn::ones({pond::tile_rows, pond::tile_columns}));
      pond::multiply_tile(to_pond(a).data, to_pond(b).data, depth, tile.data);
      expect_close("tile", tile, matmul(a.transpose(0, 1), b),
                   "tile[i][j] is the sum over k of a[k * tile_rows + i] * b[k * tile_columns + j].");
    }
  });
  part("fast_matmul", [] {
    const std::vector<std::pair<tarn::Shape, const char*>> cases{
        {{1, 1, 1}, "Add only the part of the tile that lies in the result."},
        {{2, 3, 2}, "A panel of a is the transpose of some of its rows."},
        {{pond::tile_rows + 1, 2, 1}, "This has a second tile of rows, which starts at its own panel of a."},
        {{1, 2, pond::tile_columns + 1}, "This has a second strip of columns."},
        {{1, 300, 1}, "This has several blocks along the depth, whose tiles add up. Move along a's panel too."},
        {{70, 300, 500}, "This runs on several threads. Does each call of `work` have a panel and a tile of its own?"}};
    for (const auto& [sizes, hint] : cases) {
      for (const std::size_t layout : {0U, 1U}) {
        const Tensor a = layouts_of(numbers({sizes[0], sizes[1]}))[layout],
                     b = layouts_of(numbers({sizes[1], sizes[2]}, 3))[layout];
        trying("fast_matmul(a, b)", {{"a", a}, {"b", b}});
        expect_close("product", pond::fast_matmul(to_pond(a), to_pond(b)), matmul(a, b),
                     layout == 0 ? hint : "Here a and b are views.");
      }
    }
  });
}

void fashion() {
  part("90% of Fashion-MNIST's test pictures", [] {
    const char* const given = std::getenv("FASHION_MNIST");
    const auto load = [&](tarn::data::Split split) {
      const auto examples =
          tarn::data::load_mnist(given != nullptr ? given : "/usr/share/datasets/fashion-mnist", split);
      const tarn::data::Example all =
          *tarn::data::Loader(examples, {.batch_size = examples.size(), .normalization = {.std = {255}}}).begin();
      return pond::Dataset{to_pond(all.input.contiguous()), all.target.to_vector<Index>()};
    };
    const pond::Dataset pictures = load(tarn::data::Split::train), test = load(tarn::data::Split::test);
    pond::matmul_kernel = pond::fast_matmul;
    pond::Sequential model = pond::make_model();
    model.push_back(Progress());
    std::cout << "Training your model for two epochs of 938 batches, with your own kernel. That takes about a minute."
              << std::endl;
    const double seconds = seconds_for([&] { pond::train(model, pictures, 2); });
    const double share = pond::accuracy(model, test);
    std::cout << "test accuracy " << 100 * share << "% after " << std::lround(seconds) << " s\n";
    expect(share >= 0.9, "Hint: compare the model and the rate with the comments in training.cpp.");
  });
}

void race() {
  part("the race", [] {
    const std::vector<std::pair<const char*, tarn::Shape>> products{{"second convolution", {32, 144, 12544}},
                                                                    {"its input's gradient", {144, 32, 12544}},
                                                                    {"hidden layer", {64, 1568, 128}},
                                                                    {"square", {512, 512, 512}}};
    std::cout << "Billions of multiply-adds a second, as the best of several rounds. More is better.\n\n"
              << std::left << std::setw(44) << "product" << std::right << std::setw(8) << "plain" << std::setw(8)
              << "yours" << std::setw(8) << "tarn" << '\n';
    for (const auto& [name, sizes] : products) {
      const Tensor a = numbers({sizes[0], sizes[1]}), b = numbers({sizes[1], sizes[2]}, 3);
      const pond::Array left = to_pond(a), right = to_pond(b);
      trying(text("fast_matmul for the sizes ", sizes));
      expect_close("product", pond::fast_matmul(left, right), matmul(a, b), "Run the check of step 10.");
      std::cout << std::left << std::setw(44) << text(name, ", ", tarn::joined(sizes, " x ")) << std::right
                << std::fixed << std::setprecision(1);
      const auto time = [&, count = static_cast<double>(sizes.numel())](const std::function<void()>& product) {
        double least = HUGE_VAL;
        for (double total = 0; total < 0.3;) {
          const double seconds = seconds_for(product);
          least = std::min(least, seconds);
          total += seconds;
        }
        std::cout << std::setw(8) << count / least / 1e9;
      };
      time([&] { pond::plain_matmul(left, right); });
      time([&] { pond::fast_matmul(left, right); });
      time([&] { matmul(a, b); });
      std::cout << std::endl;
    }
  });
}

}  // namespace checks
