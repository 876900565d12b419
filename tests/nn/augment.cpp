#include <set>

#include "support.hpp"

namespace {

// Images whose first channel is each pixel's column and whose second is its row, so a result shows where it came from.
Tensor coordinates(Index count, Index height, Index width) {
  const Tensor columns = arange(width, float32).expand({height, width});
  const Tensor rows = arange(height, float32).unsqueeze(1).expand({height, width});
  return stack({columns, rows}).unsqueeze(0).repeat({count, 1, 1, 1});
}

Tensor pixel(const Tensor& images, Index channel, Index row, Index column) {
  return images.select(3, column).select(2, row).select(1, channel);
}

// The values lie between the bounds, and come within a tenth of the range of each.
void check_spans(const Tensor& values, double low, double high) {
  const double slack = (high - low) / 10;
  CHECK(values.min().item<double>() >= low - 1e-4);
  CHECK(values.min().item<double>() < low + slack);
  CHECK(values.max().item<double>() <= high + 1e-4);
  CHECK(values.max().item<double>() > high - slack);
}

// 90 examples of class 0, 9 of class 1 and one of class 2. An input is its own position.
std::shared_ptr<data::TensorDataset> uneven_classes() {
  return std::make_shared<data::TensorDataset>(arange(100).unsqueeze(1),
                                               (arange(100) >= 90).to(int64) + (arange(100) == 99).to(int64));
}

}  // namespace

TEST_CASE("A shift is a crop of the padded image, in each mode, and takes every offset") {
  manual_seed(1);
  const Tensor image = rand({1, 2, 5, 6}) + 1;
  for (const PadMode mode : {PadMode::zeros, PadMode::replicate, PadMode::reflect}) {
    const Tensor shifted =
        data::Augmentation{.shift = 2, .padding_mode = mode}({image.repeat({400, 1, 1, 1}), {}}).input;
    const Tensor padded = pad(image, {2, 2, 2, 2}, {mode});
    Index explained = 0;
    for (Index offset = 0; offset < 25; ++offset) {
      const Tensor crop = padded.slice(2, offset / 5, offset / 5 + 5).slice(3, offset % 5, offset % 5 + 6);
      const auto matches = ((shifted != crop).flatten(1).sum(1) == 0).sum().item<Index>();
      CHECK(matches > 0);
      explained += matches;
    }
    CHECK(explained == 400);
  }
}

TEST_CASE("Shifts and flips are crops of the padded input at any rank, dtype and layout, however far they go") {
  for (const Shape& shape : {Shape{6, 2, 9}, {6, 1, 1, 1}, {6, 3, 4, 7}, {6, 2, 3, 2, 5}}) {
    const int rank = shape.size();
    const Tensor values = randint(1, 256, shape);
    for (const Index most : {0, 1, 3, 20}) {
      // An example's numbers in the stream say whether it is flipped, and then its shifts from the last axis on.
      std::vector<Tensor> expected;
      for (Index n = 0; n < shape[0]; ++n) {
        RandomState stream{5, static_cast<std::uint64_t>(n * max_rank)};
        Tensor one = stream.below(2) == 1 ? flip(values[n], {-1}) : values[n];
        for (int axis = rank - 2; axis >= 1; --axis) {
          const Index start = 2 * most - stream.below(2 * most + 1);
          Shape margin = one.shape();
          margin[axis] = most;
          one = cat({zeros(margin, int64), one, zeros(margin, int64)}, axis).slice(axis, start, start + one.size(axis));
        }
        expected.push_back(one);
      }
      for (const DType dtype : {uint8, int64, float32, float64}) {
        for (const Tensor& x : in_each_layout(values.to(dtype))) {
          const RandomScope own({5});
          const Tensor moved = data::Augmentation{.shift = most, .flip = true}({x, {}}).input;
          CHECK_CLOSE(moved, stack(expected).to(dtype), 0);
          CHECK(moved.outline().has_order(x.outline().memory_order()));
        }
      }
    }
  }
}

TEST_CASE("Augmentation and normalisation leave their input as it is, and have gradients") {
  const Tensor x = rand({3, 2, 4, 5}, float64);
  const Tensor before = x.clone();
  for (const PadMode mode : {PadMode::zeros, PadMode::reflect}) {
    const auto changed = [mode](const Tensor& input) {
      const RandomScope own({8});
      const data::Augmentation augment{.shift = 2, .flip = true, .contrast = 0.5, .mixup = 1, .padding_mode = mode};
      return data::Normalization{{1, 2}, {3, 4}}(augment({input, {}}).input);
    };
    const Tensor leaf = x.clone().requires_grad_();
    const Tensor result = changed(leaf);
    CHECK_CLOSE(result, changed(x), 0);
    // All of it is linear but for a constant, so a difference is the derivative in that direction.
    const Tensor direction = rand_like(x), seed = rand_like(x);
    result.backward(seed);
    CHECK_CLOSE((leaf.grad() * direction).sum(), ((changed(x + direction) - changed(x)) * seed).sum(), 1e-12);
  }
  data::Normalization{{1}, {2}}(x);
  data::Normalization{{}, {2}}(x);
  data::Augmentation{.contrast = 0.5}({x, {}});
  data::Augmentation{.mixup = 1}({x, {}});
  CHECK_CLOSE(x, before, 0);
}

TEST_CASE("A flip mirrors about half of the examples") {
  manual_seed(2);
  const Tensor out = data::Augmentation{.flip = true}({coordinates(400, 2, 5), {}}).input;
  const Tensor mirrored = pixel(out, 0, 0, 0) == 4;
  CHECK(std::abs(mirrored.sum().item<Index>() - 200) < 40);
  CHECK_CLOSE(pixel(out, 0, 1, 1), where(mirrored, 3.0, ones({400})), 0);
}

TEST_CASE("Turns are rigid in pixels, and turns, zooms and crops span their ranges") {
  manual_seed(3);
  const Tensor images = coordinates(300, 11, 21);
  const auto step = [](const Tensor& out, Index channel, Index down, Index right) {
    return pixel(out, channel, 5 + down, 10 + right) - pixel(out, channel, 5, 10);
  };
  const Tensor turned = data::Augmentation{.rotate = 30}({images, {}}).input;
  check_spans(step(turned, 1, 0, 1), -0.5, 0.5);  // The sine of the angle.
  CHECK_CLOSE(pow(step(turned, 0, 0, 1), 2) + pow(step(turned, 1, 0, 1), 2), ones({300}), 1e-4);
  CHECK_CLOSE(step(turned, 0, 1, 0), -step(turned, 1, 0, 1), 1e-4, 1);
  CHECK_CLOSE(pixel(turned, 0, 5, 10), full({300}, 10, float32), 1e-5);

  const Tensor zoomed = data::Augmentation{.scale = 0.25}({images, {}}).input;
  check_spans(1 / step(zoomed, 0, 0, 1), 0.75, 1.25);
  CHECK_CLOSE(step(zoomed, 0, 0, 1), step(zoomed, 1, 1, 0), 1e-4);

  const Tensor cropped = data::Augmentation{.crop_area = 0.3}({images + 1, {}}).input;
  check_spans(step(cropped, 0, 0, 1) * step(cropped, 1, 1, 0), 0.3, 1);
  CHECK(cropped.min().item<double>() > 0.999);  // No zeros came in.
}

TEST_CASE("Brightness scales the values, and contrast their distance from the mean") {
  manual_seed(4);
  const Tensor signals = tensor({10, 30}).reshape({1, 1, 2}).repeat({300, 1, 1});
  const Tensor lit = data::Augmentation{.brightness = 0.2}({signals, {}}).input;
  check_spans(lit.select(2, 0), 8, 12);
  CHECK_CLOSE(lit.select(2, 1), 3 * lit.select(2, 0), 1e-6);
  const Tensor stark = data::Augmentation{.contrast = 0.5}({signals, {}}).input;
  check_spans(stark.select(2, 0), 5, 15);
  CHECK_CLOSE(stark.mean(2), full({300, 1}, 20, float32), 1e-6);
}

TEST_CASE("Erasing fills one box with the mean") {
  manual_seed(5);
  const Tensor images = coordinates(400, 12, 12).slice(1, 0, 1);
  const Tensor out = data::Augmentation{.erase = 0.25}({images, {}}).input;
  const Tensor changed = (out != images).squeeze(1).to(int64);
  CHECK_CLOSE(out, where(out != images, 5.5, images), 1e-6);
  const Tensor area = changed.flatten(1).sum(1);
  CHECK_CLOSE(area, (changed.sum(1) > 0).sum(1) * (changed.sum(2) > 0).sum(1), 0);
  CHECK(std::abs((area > 0).sum().item<Index>() - 100) < 35);
}

TEST_CASE("Mixup blends inputs and labels alike, by shares with the beta distribution's variance") {
  manual_seed(6);
  const Tensor labels = (arange(8000) >= 4000).to(int64);
  for (const double alpha : {0.2, 1.0, 4.0}) {
    const auto [inputs, targets] = data::Augmentation{.mixup = alpha, .classes = 2}({one_hot(labels, 2), labels});
    CHECK_CLOSE(inputs, targets, 1e-6, 1);
    // For Beta(a, a), the mean of p (1 - p) is a / (4a + 2). Half of the pairs are of two classes.
    const auto product = (targets.select(1, 0) * targets.select(1, 1)).mean().item<double>();
    CHECK(std::abs(product / (alpha / (4 * alpha + 2) / 2) - 1) < 0.07);
  }
  CHECK_ERROR(data::Augmentation{.mixup = 1}({zeros({2, 3}), arange(2)}), "mixup", "`classes`");
}

TEST_CASE("A mask moves with its image, and keeps its class numbers") {
  manual_seed(7);
  const Tensor masks = (rand({20, 9, 7}) > 0.5).to(int64) * 5;
  const data::Example batch{masks.unsqueeze(1).to(float32), masks};
  const data::Example moved = data::Augmentation{.shift = 2, .flip = true}(batch);
  CHECK_CLOSE(moved.target, moved.input.squeeze(1).to(int64), 0);
  CHECK_FALSE(allclose(moved.target, masks));
  const Tensor turned = data::Augmentation{.rotate = 40}(batch).target;
  CHECK(((turned == 0) | (turned == 5)).all().item<bool>());
  CHECK_CLOSE((data::Augmentation{.shift = 2, .move_targets = false}(batch).target), masks, 0);
}

TEST_CASE("Targets that may depend on where things are, but are no masks, are not left behind") {
  const Tensor images = rand({4, 1, 4, 4});
  const std::vector<data::Augmentation> moves{
      {.shift = 1}, {.flip = true}, {.rotate = 9}, {.scale = 0.1}, {.crop_area = 0.5}};
  // Heat maps, coarse masks, masks with their channels last, key points, boxes, and one coordinate.
  for (const Tensor& targets : {rand({4, 1, 2, 2}), zeros({4, 2, 2}, int64), rand({4, 4, 4, 3}), rand({4, 5, 2}),
                                zeros({4, 4}, int64), rand({4})}) {
    for (data::Augmentation move : moves) {
      CHECK_ERROR(move({images, targets}), "Augmentation", text(targets.shape()), "move_targets = false");
      move.move_targets = false;
      CHECK_CLOSE(move({images, targets}).target, targets, 0);
    }
    CHECK_CLOSE((data::Augmentation{.brightness = 0.1, .erase = 1}({images, targets}).target), targets, 0);
  }
  CHECK_CLOSE(moves[1]({images, arange(4)}).target, arange(4), 0);
}

TEST_CASE("A loader's own crops and flips treat targets as an Augmentation does") {
  const Tensor images = rand({20, 1, 4, 4});
  const data::LoaderOptions options{.crop_padding = 1, .flip = true};
  const data::Example batch = data::Loader(data::TensorDataset(images, images), options).batch(0);
  CHECK_FALSE(allclose(batch.input, images));
  CHECK_CLOSE(batch.target, batch.input, 0);
  CHECK_ERROR(data::Loader(data::TensorDataset(images, rand({20, 2})), options).batch(0), "(20, 2)", "coordinates");
}

TEST_CASE("Augmentation refuses what it cannot do") {
  CHECK_ERROR(data::Augmentation{.rotate = 10}({zeros({2, 1, 9}), {}}), "`rotate` needs images", "(2, 1, 9)");
  CHECK_ERROR(data::Augmentation{.shift = 1}({zeros({2, 9}), {}}), "spatial", "(2, 9)");
  CHECK_ERROR(data::Augmentation{.erase = 2}.validate(), "`erase`", "from 0 to 1", "2");
  CHECK_ERROR(data::Augmentation{.scale = not_a_number}.validate(), "`scale`");
}

TEST_CASE("A loader's transform draws from the batch's own stream, before normalisation") {
  const data::TensorDataset images(full({8, 1, 4, 4}, 100, uint8), arange(8));
  data::Loader loader(images, {.batch_size = 4,
                               .seed = 1,
                               .normalization = {.mean = {100}, .std = {10}},
                               .transform = data::Augmentation{.brightness = 0.1}});
  const Tensor first = loader.batch(0).input;
  CHECK(abs(first).max().item<double>() <= 1);
  CHECK_FALSE(allclose(loader.batch(1).input, first));
  CHECK_CLOSE(loader.batch(0).input, first, 0);
  loader.set_epoch(1);
  CHECK_FALSE(allclose(loader.batch(0).input, first));
}

TEST_CASE("Class weights make the classes count equally, also as a loader's odds") {
  const auto examples = uneven_classes();
  const Tensor labels = data::labels_of(*examples);
  const Tensor weights = data::class_weights(labels, 4);
  CHECK_CLOSE(weights, tensor({100.0 / 270, 100.0 / 27, 100.0 / 3, 0.0}), 1e-6);
  data::Loader loader(examples, {.seed = 2, .weights = index_select(weights, 0, labels)});
  std::vector<Tensor> drawn;
  for (int epoch = 0; epoch < 30; ++epoch)
    for (const data::Example& batch : loader) drawn.push_back(batch.target);
  for (const Index label : {0, 1, 2}) CHECK(std::abs((cat(drawn) == label).sum().item<Index>() - 1000) < 100);
  CHECK_ERROR(data::Loader(examples, {.weights = weights}), "weight", "100");
}

TEST_CASE("A stratified split takes its share of each class, and leaves each an example") {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto [rest, held] = data::stratified_split(uneven_classes(), 1.0 / 3, seed);
    CHECK_CLOSE(one_hot(data::labels_of(held), 3).sum(0), tensor({30, 3, 0}).to(int64), 0);
    std::set<Index> positions;
    for (const data::Subset& part : {rest, held})
      for (Index i = 0; i < part.size(); ++i) positions.insert(part.get(i).input.item<Index>());
    CHECK(positions.size() == 100);
    CHECK(rest.size() == 67);
  }
}
