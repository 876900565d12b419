// A Predictor in an application, and pictures of several sizes.
#include <tarn/core/file.hpp>

#include "formats/images/blends.hpp"
#include "training_support.hpp"

namespace {

nn::Checkpoint about_pictures(const Shape& shape) {
  nn::Checkpoint about;
  about.input_shape = shape;
  return about;
}

// Rows with a gap after each, but for the last.
std::vector<std::uint8_t> interleaved(const Tensor& planes, Index gap) {
  const Tensor rows = pad(planes.permute({1, 2, 0}).flatten(1), {0, gap});
  return rows.flatten().slice(0, 0, rows.numel() - gap).to_vector<std::uint8_t>();
}

// The definition: a pass across and then one down, each a product with the shares that is rounded to bytes.
Tensor resized_by_products(const Tensor& image, const Shape& size, const Resizing& how) {
  const auto pass = [](const Tensor& x, const std::vector<formats::Blend>& blends) {
    const Tensor matrix = zeros({std::ssize(blends), x.size(2)}, float64);
    for (Index o = 0; o < matrix.size(0); ++o) {
      const auto& [first, shares] = blends.data()[o];
      matrix[o].slice(0, first, first + std::ssize(shares)).copy_(from_vector(shares, {std::ssize(shares)}));
    }
    return floor(clamp(matmul(matrix, x.transpose(1, 2)) / formats::whole_share, 0, 255) + 0.5);
  };
  const auto [down, across] = formats::blends_for(image.shape().without(0), size, how);
  return pass(pass(image.to(float64), across), down);
}

}  // namespace

TEST_CASE("A frame in any format gets the pixels that its picture would") {
  manual_seed(0);
  Dice dice{{0}};
  nn::Identity same;
  for (int trial = 0; trial < 30; ++trial) {
    const Tensor rgb = randint(0, 256, {3, dice.between(1, 50), dice.between(1, 70)}).to(uint8);
    nn::Checkpoint about = about_pictures({dice.pick<Index>({1, 3}), dice.between(1, 20), dice.between(1, 20)});
    about.conventions.resizing = {
        .crop = dice.pick({0.0, 0.0, 0.8}), .bicubic = dice.one_in(2), .keep_aspect = dice.one_in(4)};
    const Shape& shape = about.input_shape;
    const Resizing& how = about.conventions.resizing;
    const nn::Predictor predictor(same, about);
    const Tensor bgr = flip(rgb, {0}), fourth = rgb.slice(0, 0, 1);
    Tensor batch;
    for (const auto& [format, planes] :
         {std::pair(PixelFormat::rgb, rgb), std::pair(PixelFormat::bgr, bgr),
          std::pair(PixelFormat::rgba, cat({rgb, fourth})), std::pair(PixelFormat::bgra, cat({bgr, fourth})),
          std::pair(PixelFormat::grey, fourth)}) {
      const Index gap = dice.between(0, 3);
      const std::vector<std::uint8_t> bytes = interleaved(planes, gap);
      predictor.prepare(
          {bytes.data(), rgb.size(2), rgb.size(1), format, gap == 0 ? 0 : planes.size(0) * rgb.size(2) + gap}, batch);
      const Array picture = formats::with_channels((format == PixelFormat::grey ? fourth : rgb).array(), shape[0]);
      CHECK_CLOSE(batch[0], Tensor(formats::resize_image(picture, shape[1], shape[2], how)), 0);
      CHECK_CLOSE(batch[0], resized_by_products(Tensor(picture), shape.without(0), how), 0);
    }
  }
}

TEST_CASE("A frame is prepared into the same memory each time, and a wrong one is refused") {
  nn::Identity same;
  const nn::Predictor predictor(same, about_pictures({3, 4, 4}));
  const std::vector<std::uint8_t> bytes(600, 7);
  Tensor batch;
  predictor.prepare({bytes.data(), 20, 10, PixelFormat::bgr}, batch);
  const void* first = batch.array().bytes();
  predictor.prepare({bytes.data(), 20, 10, PixelFormat::bgr}, batch);
  CHECK(batch.array().bytes() == first);
  CHECK_CLOSE(batch, full({1, 3, 4, 4}, 7), 0);
  CHECK_ERROR(predictor.prepare({bytes.data(), 20, 10, PixelFormat::bgr, 20}, batch), "60 bytes", "row_stride is 20");
  CHECK_ERROR(predictor.prepare({nullptr, 20, 10, PixelFormat::bgr}, batch), "null pointer");
}

#ifdef TARN_HAS_PNG
TEST_CASE("A file in memory, a frame and an .onnx file give one answer") {
  manual_seed(0);
  nn::Sequential model(nn::Flatten(), nn::Linear(3 * 4 * 4, 3));
  nn::Checkpoint about = about_pictures({3, 4, 4});
  about.classes = {"ant", "bee", "cat"};
  about.normalization = {{100}, {50}};
  const nn::Predictor predictor(model, about);
  const std::filesystem::path file = sample_files / "hub/wide.png";
  const Tensor expected =
      softmax(model((load_image(file, {.channels = 3, .size = 4}).unsqueeze(0) - 100.0) / 50), 1)[0];
  const Tensor picture = load_image(file, {.channels = 3});
  const std::vector<std::uint8_t> bytes = interleaved(picture, 0);
  const Frame frame{bytes.data(), picture.size(2), picture.size(1), PixelFormat::rgb};
  const TemporaryFolder folder;
  nn::save_onnx(folder.path / "model.onnx", model, zeros({1, 3, 4, 4}));
  const nn::Predictor imported(folder.path / "model.onnx",
                               {.classes = about.classes, .normalization = about.normalization});
  for (const std::vector<NamedValue>& answer :
       {predictor.predict(core::read_file(file)), predictor.predict(frame), imported.predict(frame)}) {
    REQUIRE(answer.size() == 3);
    CHECK(answer[0].name == about.classes[expected.argmax().item<std::size_t>()]);
    CHECK((answer[0].is_chosen && !answer[1].is_chosen));
    CHECK_CLOSE(tensor({answer[0].value, answer[1].value, answer[2].value}), sort(expected, 0, true).values, 1e-5);
  }
  CHECK_ERROR(predictor.predict("cat.png"), "the file in memory", "not a PNG");
}
#endif

TEST_CASE("ONNX leaves the height and the width free where the model allows") {
  manual_seed(0);
  const TemporaryFolder folder;
  const auto exported = [&](nn::Sequential model, const Shape& other) {
    model.eval();
    const std::vector<std::string> notes =
        nn::save_onnx(folder.path / "m.onnx", model, randn({1, 2, 32, 32}), {.any_size = true});
    const Tensor x = randn(other);
    CHECK_SUMS((*nn::load_onnx(folder.path / "m.onnx"))(x), model(x), 1e-5);
    return joined(notes);
  };
  CHECK(exported(nn::Sequential{nn::Conv2d(2, 3, 3), nn::MaxPool2d(2), nn::AdaptiveAvgPool2d(1), nn::Flatten()},
                 {3, 2, 9, 50})
            .empty());
  CHECK(exported(nn::Sequential{nn::LPPool2d(2, 2), nn::AdaptiveMaxPool2d({4, 3}), nn::Flatten()}, {3, 2, 21, 14})
            .empty());
  CHECK(exported(nn::Sequential{nn::Conv2d(2, 3, 1), nn::AdaptiveAvgPool2d(2)}, {1, 2, 5, 7}).empty());
  CHECK(exported(nn::Sequential{nn::Whiten2d(2, 2, 2), nn::ReLU()}, {1, 2, 9, 12}).empty());
  const nn::Sequential rounding_up(nn::MaxPool2d(2, {.ceil_mode = true}));
  CHECK(mentions(exported(rounding_up, {1, 2, 64, 32}), "by multiples of 32"));
  CHECK_THROWS_AS((*nn::load_onnx(folder.path / "m.onnx"))(zeros({1, 2, 33, 32})), Error);
  nn::Sequential level(nn::MaxPool2d(2), nn::Upsample({.scale_factor = 2}));
  CHECK(mentions(exported(nn::Sequential{nn::Residual(level), nn::ReLU()}, {2, 2, 64, 96}), "by multiples of 32"));
  CHECK(mentions(exported(nn::Sequential{nn::Flatten(), nn::Linear(2048, 2)}, {2, 2, 32, 32}), "sizes stay fixed"));
}

TEST_CASE("fit batches pictures of one size together, or lets a collate function pad them") {
  struct Bars : data::Dataset {
    Index size() const override { return 40; }
    data::Example get(Index i) const override { return {full({1, 3 + i % 3, 4}, i % 2), tensor(i % 2)}; }
  };
  const auto batch_sizes = [](const data::Collate& collate) {
    nn::Sequential model(nn::AdaptiveMaxPool2d(1), nn::Flatten(), nn::Linear(1, 2));
    std::multiset<Index> sizes;
    const auto note = [&](const data::Example& batch) { return sizes.insert(batch.input.size(0)), batch; };
    nn::fit(model, Bars(), {.epochs = 1, .batch_size = 10, .transform = note, .collate = collate, .quiet = true});
    return joined(sizes);
  };
  CHECK(batch_sizes({}) == "3, 3, 4, 10, 10, 10");
  const auto padded = [](const std::vector<data::Example>& examples) {
    std::vector<Tensor> inputs, labels;
    for (const auto& [input, label] : examples) {
      inputs.push_back(pad(input, {0, 0, 0, 5 - input.size(1)}));
      labels.push_back(label);
    }
    return data::Example{stack(inputs), stack(labels)};
  };
  CHECK(batch_sizes(padded) == "10, 10, 10, 10");
  nn::Sequential fixed(nn::Flatten(), nn::Linear(12, 2));
  CHECK_ERROR(nn::fit(fixed, Bars(), {.quiet = true}), "example 2 has shape (1, 4, 4)", "does not take both");
}
