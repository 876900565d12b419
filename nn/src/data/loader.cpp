#include <tarn/autograd/create.hpp>
#include <tarn/autograd/indexing.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/autograd/profile.hpp>
#include <tarn/core/parallel.hpp>
#include <tarn/data/augment.hpp>
#include <tarn/data/loader.hpp>

#include <cmath>
#include <map>

namespace tarn::data {
namespace {

// One normalisation suits the two pictures of a pair, but not a picture and its mask, or a row of numbers beside it.
void check_alike(const TensorList& inputs, int channel_axis) {
  for (const Tensor& other : inputs) {
    const Tensor& first = inputs[0];
    const bool is_alike = other.dtype() == first.dtype() && other.dim() == first.dim() &&
                          (first.dim() <= channel_axis || other.size(channel_axis) == first.size(channel_axis));
    check(is_alike, "Normalization: it applies to all inputs, but ", first.dtype(), " of shape ", first.shape(),
          " and ", other.dtype(), " of shape ", other.shape(),
          " are not alike; normalise each in the dataset or in forward");
  }
}

// The first tensors of all examples stacked, then the second, and so on.
TensorList stack_each(const std::vector<Example>& examples, TensorList (Example::*list)() const, const char* what) {
  std::vector<std::vector<Tensor>> columns((examples[0].*list)().size());
  for (const Example& whole : examples) {
    const TensorList example = (whole.*list)();
    check(example.size() == columns.size(), "Loader: one example has ", columns.size(), ' ', what, ", and another ",
          example.size());
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(example[i]);
  }
  TensorList batches;
  for (const std::vector<Tensor>& column : columns) batches.push_back(stack(column));
  return batches;
}

Example with_floating_pixels(const Example& batch) {
  TensorList inputs;
  for (const Tensor& x : batch.inputs()) inputs.push_back(x.dtype() < int64 ? x.to(float32) : x);
  return Example::of(inputs, batch.targets());
}

// Each example joins its bucket's latest batch, or begins the next. So the batches come in the examples' order.
std::vector<std::vector<Index>> batches_by_bucket(const Array& order, const LoaderOptions& options) {
  const std::vector<Index> buckets = options.buckets.to_vector<Index>();
  std::vector<std::vector<Index>> batches;
  std::map<Index, std::size_t> latest;
  for (const Index example : Tensor(order).to_vector<Index>()) {
    const auto [entry, is_new] = latest.try_emplace(buckets.data()[example], batches.size());
    if (is_new || std::ssize(batches[entry->second]) == options.batch_size) {
      entry->second = batches.size();
      batches.emplace_back();
    }
    batches[entry->second].push_back(example);
  }
  if (options.drop_last)
    std::erase_if(batches, [&](const auto& batch) { return std::ssize(batch) < options.batch_size; });
  return batches;
}

}  // namespace

Tensor buckets_by_size(const Dataset& dataset) {
  const RandomScope own({});
  std::map<std::string, Index> numbers;
  std::vector<Index> buckets;
  for (Index i = 0; i < dataset.size(); ++i) {
    const Example example = dataset.get(i);
    std::string shapes;
    for (const TensorList& list : {example.inputs(), example.targets()}) {
      for (const Tensor& tensor : list) shapes += text(tensor.shape());
    }
    buckets.push_back(numbers.try_emplace(shapes, std::ssize(numbers)).first->second);
  }
  return from_vector(buckets, {dataset.size()});
}

Normalization Normalization::of(const Dataset& dataset, Index most) {
  const Index count = std::min(dataset.size(), most);
  check(count > 0, "Normalization: needs at least one example, got ", count);
  // Sums are taken about the first example's mean, so that a large offset does not swamp a small spread.
  Tensor centre, sum, squares;
  Index values = 0;
  for (Index i = 0; i < count; ++i) {
    const TensorList inputs = dataset.get(i * dataset.size() / count).inputs();
    check(!inputs.empty(), "Normalization: an example has no input");
    check_alike(inputs, 0);
    for (const Tensor& input : inputs) {
      check(input.dim() > 0 && input.numel() > 0 && (values == 0 || input.size(0) == centre.size(0)),
            "Normalization: examples need equally many channels, got shape ", input.shape());
      Tensor x = input.detach().to(float64).reshape({input.size(0), -1});
      if (values == 0) centre = x.mean(1, true), sum = zeros({x.size(0)}, float64), squares = sum.clone();
      x = x - centre;
      sum += x.sum(1);
      squares += (x * x).sum(1);
      values += x.size(1);
    }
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
  if (mean.empty()) return std.empty() ? x : x / by_channel("std", std);
  x = x - by_channel("mean", mean);
  if (!std.empty()) x /= by_channel("std", std);  // In place, as it is a new tensor by now.
  return x;
}

Tensor Normalization::for_model(const Tensor& batch) const {
  return batch.dtype() == int64 && empty() ? batch : (*this)(batch);
}

TensorList Normalization::for_model(const TensorList& inputs) const {
  if (!empty()) check_alike(inputs, 1);
  TensorList normalized;
  for (const Tensor& x : inputs) normalized.push_back(for_model(x));
  return normalized;
}

Loader::Loader(std::shared_ptr<const Dataset> dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::make_shared<const LoaderOptions>(std::move(options))) {
  check(dataset_ != nullptr, "Loader: the dataset is null");
  check(options_->batch_size > 0, "Loader: batch_size must be positive, got ", options_->batch_size);
  check(options_->crop_padding >= 0 && options_->crop_padding < 1 << 20,
        "Loader: crop_padding must be from 0 to 2^20, got ", options_->crop_padding);
  for (const auto& [name, each] : {std::pair("weight", options_->weights), std::pair("bucket", options_->buckets)}) {
    if (each.defined() && each.shape() != Shape{dataset_->size()})
      fail("Loader: needs a ", name, " for each of the ", dataset_->size(), " examples, got shape ", each.shape());
  }
  if (options_->seed == unseeded) place_in_stream_ = core::reserve_random(1).position;
  set_epoch(0);
}

Index Loader::size() const {
  if (by_bucket_) return std::ssize(*by_bucket_);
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
  if (options_->buckets.defined())
    by_bucket_ = std::make_shared<const std::vector<std::vector<Index>>>(batches_by_bucket(order_, *options_));
}

Loader::Iterator Loader::begin() {
  set_epoch(epoch_used_ ? epoch_ + 1 : epoch_);
  epoch_used_ = true;
  return {std::make_shared<const Loader>(*this), 0};
}

std::vector<Index> Loader::positions(Index number) const {
  check(number >= 0 && number < size(), "Loader: there is no batch ", number, " among ", size());
  if (by_bucket_) return by_bucket_->data()[number];
  const Index* order = order_.data<Index>();
  const Index first = number * options_->batch_size;
  return {order + first, order + first + std::min(options_->batch_size, order_.numel() - first)};
}

Example Loader::stacked(Index number) const {
  const std::vector<Index> positions = this->positions(number);
  const Index first = number * options_->batch_size;
  if (Example known = options_->collate ? Example() : dataset_->known_batch(positions); known.input.defined())
    return known;
  std::vector<Example> examples(positions.size());
  // An example may be a file to decode, so each is worth a thread.
  core::parallel_for(std::ssize(positions), Index{1} << 20, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      // A dataset may draw random numbers, which must not depend on the thread that gets here.
      const RandomScope own({RandomState{epoch_seed_ + 2, static_cast<std::uint64_t>(first + i)}.next()});
      examples.data()[i] = dataset_->get(positions.data()[i]);
    }
  });
  if (!options_->collate)
    return Example::of(stack_each(examples, &Example::inputs, "inputs"),
                       stack_each(examples, &Example::targets, "targets"));
  const RandomScope own({RandomState{epoch_seed_ + 4, static_cast<std::uint64_t>(number)}.next()});
  Example batch = options_->collate(examples);
  check(batch.input.defined(), "Loader: the collate function gave no input");
  return batch;
}

Example Loader::batch(Index number) const {
  const OpTimer timer("load batch");
  Example batch = stacked(number);
  const Index first = number * options_->batch_size;
  if (options_->crop_padding > 0 || options_->flip) {
    check(batch.input.dim() > 2, "Loader: cropping and flipping need examples of shape (C, spatial...), got ",
          batch.input.shape().without(0));
    const RandomScope own({epoch_seed_ + 1, static_cast<std::uint64_t>(first) * max_rank});
    batch = Augmentation{.shift = options_->crop_padding, .flip = options_->flip}(with_floating_pixels(batch));
  }
  if (options_->transform) {
    const RandomScope own({RandomState{epoch_seed_ + 3, static_cast<std::uint64_t>(number)}.next()});
    batch = options_->transform(with_floating_pixels(batch));
    check(batch.input.defined(), "Loader: the transform gave no input");
  }
  return Example::of(options_->normalization.for_model(batch.inputs()), batch.targets());
}

}  // namespace tarn::data
