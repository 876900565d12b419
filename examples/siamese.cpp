// A siamese network: one tower turns each of two pictures into a point, and pictures of one class come to lie close.
// Usage: siamese [FOLDER with the Fashion-MNIST files]. It writes siamese.onnx, which takes pixels from 0 to 1.
#include "fashion.hpp"

namespace {

struct Siamese : nn::Module {
  nn::Sequential& tower = add("tower", nn::Sequential(nn::Conv2d(1, 16, 3), nn::MaxPool2d(2), nn::ReLU(),  //
                                                      nn::Conv2d(16, 32, 3), nn::MaxPool2d(2), nn::ReLU(),
                                                      nn::Flatten(), nn::Linear(32 * 5 * 5, 16)));

  // Gives the distance between the two points.
  Tensor forward(const Tensor& a, const Tensor& b) const { return tarn::vector_norm(tower(a) - tower(b), 2, 1); }
};

// Each picture with a partner, which for half of them is of the same class. The target says whether it is.
tarn::data::TensorDataset pairs(const std::string& folder, tarn::data::Split split) {
  const tarn::data::TensorDataset pictures = tarn::data::load_mnist(folder, split);
  const Index count = pictures.size();
  const auto [images, labels] =
      tarn::data::Loader(pictures, {.batch_size = count, .normalization = {.std = {255}}}).batch(0);
  const Tensor by_class = tarn::sort(labels).indices;
  const Tensor neighbours = tarn::index_select(by_class, 0, tarn::clamp_min(tarn::arange(count) - 1, 0));
  const Tensor partners = tarn::where(tarn::rand({count}) < 0.5, neighbours, tarn::randperm(count));
  const Tensor is_same = tarn::index_select(labels, 0, by_class) == tarn::index_select(labels, 0, partners);
  return tarn::data::TensorDataset({tarn::index_select(images, 0, by_class), tarn::index_select(images, 0, partners)},
                                   is_same);
}

// The contrastive loss pulls a pair of one class together, and pushes any other to a distance of 1.
Tensor contrastive_loss(const Tensor& distance, const Tensor& is_same) {
  return tarn::pow(tarn::where(is_same, distance, tarn::relu(1 - distance)), 2);
}

Tensor is_right(const Tensor& distance, const Tensor& is_same) { return (distance < 0.5) == is_same; }

void learn_distances(const std::string& folder) {
  Siamese model;
  const tarn::data::TensorDataset test = pairs(folder, tarn::data::Split::test);
  nn::fit(model, pairs(folder, tarn::data::Split::train),
          {.epochs = 2, .lr = 0.003, .test_data = &test, .loss = contrastive_loss, .metric = {"accuracy", is_right}});
  const Tensor picture = tarn::zeros({1, 1, 28, 28});
  nn::save_onnx("siamese.onnx", model, {picture, picture.clone()});
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, learn_distances); }
