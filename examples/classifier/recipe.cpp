#include "recipe.hpp"

#include <tarn/core/file.hpp>

namespace classifier {

void fill_in_defaults(Recipe& r, Index examples) {
  if (r.epochs == 0) r.epochs = std::clamp<Index>(2500 / tarn::core::ceil_div(examples, r.batch_size), 3, 30);
  if (r.lr == 0)
    r.lr = r.optimizer == "sgd" ? 0.1 : r.optimizer == "adadelta" ? 1 : r.optimizer == "rmsprop" ? 0.002 : 0.01;
  if (r.weight_decay < 0) r.weight_decay = r.optimizer == "adamw" ? 0.05 : r.optimizer == "sgd" ? 5e-4 : 0;
}

std::unique_ptr<optim::Optimizer> make_optimizer(const Recipe& r, const std::vector<Tensor>& parameters) {
  if (r.optimizer == "sgd")
    return std::make_unique<optim::SGD>(
        parameters, optim::SGDOptions{.momentum = 0.9, .weight_decay = r.weight_decay, .nesterov = true});
  if (r.optimizer == "adam")
    return std::make_unique<optim::Adam>(parameters, optim::AdamOptions{.weight_decay = r.weight_decay});
  if (r.optimizer == "rmsprop")
    return std::make_unique<optim::RMSprop>(parameters, optim::RMSpropOptions{.weight_decay = r.weight_decay});
  if (r.optimizer == "adadelta")
    return std::make_unique<optim::Adadelta>(parameters, optim::AdadeltaOptions{.weight_decay = r.weight_decay});
  return std::make_unique<optim::AdamW>(parameters, optim::AdamWOptions{.weight_decay = r.weight_decay});
}

bool label_names_a_file(const Recipe& r) {
  return !r.label.empty() && fs::is_regular_file(r.data) && tarn::core::read_file(r.data, 6) == "\x93NUMPY";
}

void make_paths_absolute(Recipe& r) {
  if (label_names_a_file(r)) r.label = fs::absolute(r.label).string();
  r.data = fs::absolute(r.data).string();
}

std::pair<data::Part, data::Part> split(const data::Part& whole, double share, std::uint64_t seed) {
  const auto part_of = [&](const data::Subset& subset) {
    data::Part part{std::make_shared<data::Subset>(subset), {}};
    for (Index i = 0; i < subset.size(); ++i) part.names.push_back(whole.names.data()[subset.position(i)]);
    return part;
  };
  const auto [rest, chosen] = data::random_split(whole.examples, share, seed);
  return {part_of(rest), part_of(chosen)};
}

data::Source open_data(const Recipe& recipe, const data::OpenOptions& options) {
  data::Source source = data::open(recipe.data, options);
  check(source.train.examples != nullptr, recipe.data, ": there is test data, but none for training");
  name_examples(source.train, source.format == "CSV" ? "row " : "example ");
  name_examples(source.validation, "validation example ");
  name_examples(source.test, "test example ");
  if (source.validation.examples || recipe.validation == 0) return source;
  std::tie(source.train, source.validation) = split(source.train, recipe.validation, recipe.seed);
  check(source.train.examples->size() > 0 && source.validation.examples->size() > 0, recipe.data, ": --validation ",
        recipe.validation, " leaves one part with no examples");
  return source;
}

}  // namespace classifier
