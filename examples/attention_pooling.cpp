// Attention pooling: a learned query picks the steps that matter, where a mean drowns them in all the others.
// Each sequence here is noise of some length, with one marked step that tells the class.
#include <tarn/tarn.hpp>

#include <iostream>

namespace nn = tarn::nn;
using tarn::Index;
using tarn::Tensor;

namespace {

constexpr Index batch = 64, longest = 60, classes = 4, features = 16;

struct Sequences {
  Tensor steps;    // (batch, longest, 1 + classes): the mark, and a signal for each class.
  Tensor present;  // (batch, longest), false for the padding.
  Tensor labels;
};

Sequences make_sequences() {
  const Tensor lengths = tarn::randint(longest / 2, longest + 1, {batch, 1});
  const Tensor labels = tarn::randint(0, classes, {batch});
  const Tensor mark = (tarn::arange(longest) == (tarn::rand({batch, 1}) * lengths).to(tarn::int64)).unsqueeze(2);
  const Tensor shown = tarn::where(mark, labels.reshape({batch, 1, 1}), tarn::randint(0, classes, {batch, longest, 1}));
  const Tensor clean = tarn::cat({mark, shown == tarn::arange(classes)}, 2);
  return {clean + 0.2 * tarn::randn(clean.shape()), tarn::arange(longest) < lengths, labels};
}

// Both poolings turn (batch, steps, features) into (batch, features), and leave out the padding.
struct MeanPool : nn::Module {
  static Tensor forward(const Tensor& x, const Tensor& present) {
    return (x * present.unsqueeze(2)).sum(1) / present.sum(1, true);
  }
};

struct AttentionPool : nn::Module {
  Tensor query = parameter("query", tarn::zeros({1, features}));  // With zeros, it starts as the mean.

  Tensor forward(const Tensor& x, const Tensor& present) const {
    return tarn::scaled_dot_product_attention(query, x, x, {.attn_mask = present.unsqueeze(1)}).squeeze(1);
  }
};

template <class Pool>
struct Classifier : nn::Module {
  nn::Linear& embed = add("embed", nn::Linear(1 + classes, features));
  Pool& pool = add("pool", Pool());
  nn::Linear& head = add("head", nn::Linear(features, classes));

  Tensor forward(const Sequences& in) const { return head(pool.forward(embed(in.steps), in.present)); }
};

template <class Pool>
double accuracy_with() {
  tarn::manual_seed(0);
  const Classifier<Pool> model;
  tarn::optim::Adam optimizer(model.parameters(), {.lr = 0.02});
  for (int step = 0; step < 300; ++step) {
    const Sequences sequences = make_sequences();
    optimizer.zero_grad();
    tarn::cross_entropy(model.forward(sequences), sequences.labels).backward();
    optimizer.step();
  }
  const tarn::NoGrad no_grad;
  constexpr Index rounds = 20;
  Tensor right = tarn::zeros({});
  for (Index round = 0; round < rounds; ++round) {
    const Sequences sequences = make_sequences();
    right += (model.forward(sequences).argmax(1) == sequences.labels).sum();
  }
  return 100 * right.item<double>() / (rounds * batch);
}

}  // namespace

int main() {
  std::cout << "mean pooling      " << accuracy_with<MeanPool>() << "%\n";
  std::cout << "attention pooling " << accuracy_with<AttentionPool>() << "%\n";
}
