#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/data/augment.hpp>
#include <tarn/data/loader.hpp>

#include <cmath>

namespace tarn::data {

Normalization Normalization::of(const Dataset& dataset, Index most) {
  const Index count = std::min(dataset.size(), most);
  check(count > 0, "Normalization: needs at least one example, got ", count);
  // Sums are taken about the first example's mean, so that a large offset does not swamp a small spread.
  Tensor centre, sum, squares;
  Index values = 0;
  for (Index i = 0; i < count; ++i) {
    Tensor x = dataset.get(i * dataset.size() / count).input.detach().to(float64);
    check(x.dim() > 0 && x.numel() > 0 && (i == 0 || x.size(0) == centre.size(0)),
          "Normalization: examples need equally many channels, got shape ", x.shape());
    x = x.reshape({x.size(0), -1});
    if (i == 0) centre = x.mean(1, true), sum = zeros({x.size(0)}, float64), squares = sum.clone();
    x = x - centre;
    sum += x.sum(1);
    squares += (x * x).sum(1);
    values += x.size(1);
  }
  const Tensor shift = sum / values;
  Normalization result{(centre.squeeze(1) + shift).to_vector<double>(),
                       (squares / values - shift * shift).to_vector<double>()};
  for (double& spread : result.std) spread = spread > 0 ? std::sqrt(spread) : 1;
  return result;
}

Tensor Normalization::operator()(const Tensor& batch) const {
  Tensor x = batch.to(batch.dtype() == float64 ? float64 : float32);
  const auto by_channel = [&](const char* name, const std::vector<double>& values) {
    check(x.dim() > 1 && (values.size() == 1 || std::ssize(values) == x.size(1)), "Normalization: ", name,
          " needs one value or one for each channel of ", x.shape(), ", got ", values.size());
    return from_vector(values, Shape::filled(x.dim() - 2, 1).with(0, std::ssize(values))).to(x.dtype());
  };
  for (const double spread : std) check(spread > 0, "Normalization: std must be positive, got ", spread);
  if (!mean.empty()) x = x - by_channel("mean", mean);
  if (!std.empty()) x = x / by_channel("std", std);
  return x;
}

Tensor Normalization::for_model(const Tensor& batch) const {
  return batch.dtype() == int64 && mean.empty() && std.empty() ? batch : (*this)(batch);
}

Loader::Loader(std::shared_ptr<const Dataset> dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::make_shared<const LoaderOptions>(std::move(options))) {
  check(dataset_ != nullptr, "Loader: the dataset is null");
  check(options_->batch_size > 0, "Loader: batch_size must be positive, got ", options_->batch_size);
  check(options_->crop_padding >= 0 && options_->crop_padding < 1 << 20,
        "Loader: crop_padding must be from 0 to 2^20, got ", options_->crop_padding);
  if (const Tensor& weights = options_->weights; weights.defined()) {
    check(weights.shape() == Shape{dataset_->size()}, "Loader: needs a weight for each of the ", dataset_->size(),
          " examples, got shape ", weights.shape());
  }
  if (options_->seed == unseeded) place_in_stream_ = core::reserve_random(1).position;
  set_epoch(0);
}

Index Loader::size() const {
  return options_->drop_last ? order_.numel() / options_->batch_size
                             : core::ceil_div(order_.numel(), options_->batch_size);
}

void Loader::set_epoch(Index epoch) {
  epoch_ = epoch;
  epoch_used_ = false;
  const std::uint64_t seed = options_->seed == unseeded ? random_state().seed : options_->seed;
  // Each place has 2^32 epochs to itself.
  const std::uint64_t position = (place_in_stream_ << 32U) + static_cast<std::uint64_t>(epoch_);
  epoch_seed_ = RandomState{seed, position}.next();
  const Index count = dataset_->size();
  if (options_->weights.defined() && count > 0) {
    const RandomScope own({epoch_seed_});
    order_ = multinomial(options_->weights.to(float64), count, true).array();
  } else {
    order_ = options_->shuffle ? core::permutation(count, {epoch_seed_}) : arange(count).array();
  }
}

Loader::Iterator Loader::begin() {
  set_epoch(epoch_used_ ? epoch_ + 1 : epoch_);
  epoch_used_ = true;
  return {std::make_shared<const Loader>(*this), 0};
}

Example Loader::stacked(Index first, Index count) const {
  std::vector<Tensor> inputs(static_cast<std::size_t>(count));
  std::vector<Tensor> targets = inputs;
  core::parallel_for(count, 1024, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      // A dataset may draw random numbers, which must not depend on the thread that gets here.
      const RandomScope own({RandomState{epoch_seed_ + 2, static_cast<std::uint64_t>(first + i)}.next()});
      const Example example = dataset_->get(order_.data<Index>()[first + i]);
      inputs.data()[i] = example.input;
      targets.data()[i] = example.target;
    }
  });
  return {stack(inputs), targets[0].defined() ? stack(targets) : Tensor()};
}

Example Loader::batch(Index number) const {
  const OpTimer timer("load batch");
  check(number >= 0 && number < size(), "Loader: there is no batch ", number, " among ", size());
  const Index first = number * options_->batch_size;
  Example batch = stacked(first, std::min(options_->batch_size, order_.numel() - first));
  if (batch.input.dtype() < int64) batch.input = batch.input.to(float32);
  if (options_->crop_padding > 0 || options_->flip) {
    check(batch.input.dim() > 2, "Loader: cropping and flipping need examples of shape (C, spatial...), got ",
          batch.input.shape().without(0));
    const RandomScope own({epoch_seed_ + 1, static_cast<std::uint64_t>(first) * max_rank});
    batch = Augmentation{.shift = options_->crop_padding, .flip = options_->flip}(batch);
  }
  if (options_->transform) {
    const RandomScope own({RandomState{epoch_seed_ + 3, static_cast<std::uint64_t>(number)}.next()});
    batch = options_->transform(batch);
    check(batch.input.defined(), "Loader: the transform gave no input");
  }
  return {options_->normalization.for_model(batch.input), batch.target};
}

}  // namespace tarn::data
