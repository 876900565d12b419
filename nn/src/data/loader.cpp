#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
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

Loader::Loader(std::shared_ptr<const Dataset> dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)) {
  check(dataset_ != nullptr, "Loader: the dataset is null");
  check(options_.batch_size > 0, "Loader: batch_size must be positive, got ", options_.batch_size);
  set_epoch(0);
}

Index Loader::size() const {
  return options_.drop_last ? order_.numel() / options_.batch_size
                            : core::ceil_div(order_.numel(), options_.batch_size);
}

void Loader::set_epoch(Index epoch) {
  epoch_ = epoch;
  epoch_used_ = false;
  const RandomState stream{RandomState{options_.seed, static_cast<std::uint64_t>(epoch)}.next()};
  order_ = options_.shuffle ? core::permutation(dataset_->size(), stream) : arange(dataset_->size()).array();
}

Loader::Iterator Loader::begin() {
  if (epoch_used_) set_epoch(epoch_ + 1);
  epoch_used_ = true;
  return {this, 0};
}

Example Loader::batch(Index number) const {
  const OpTimer timer("load batch");
  check(number >= 0 && number < size(), "Loader: there is no batch ", number, " among ", size());
  const Index first = number * options_.batch_size;
  std::vector<Tensor> inputs;
  std::vector<Tensor> targets;
  for (Index i = first; i < first + std::min(options_.batch_size, order_.numel() - first); ++i) {
    Example example = dataset_->get(order_.data<Index>()[i]);
    inputs.push_back(std::move(example.input));
    targets.push_back(std::move(example.target));
  }
  const Tensor x = stack(inputs);
  const Normalization& normalize = options_.normalization;
  const bool as_is = x.dtype() == int64 && normalize.mean.empty() && normalize.std.empty();
  return {as_is ? x : normalize(x), targets[0].defined() ? stack(targets) : Tensor()};
}

}  // namespace tarn::data
