// The two ways in which part of a model does not learn.
#include <tarn/nn/containers.hpp>

#include <iostream>

#include "../terminal/terminal.hpp"
#include "metric_accumulator.hpp"
#include "progress.hpp"
#include "setup.hpp"

namespace tarn::training {
namespace {

// The part with each input replaced by what `body` makes of it.
data::Part features_of(const nn::Predictor& body, data::Part part) {
  if (part.examples == nullptr) return part;
  Batches features, targets;
  body.run(part, [&](Index, const TensorList& outputs, const TensorList& truth) {
    features.add(outputs);
    targets.add(truth);
  });
  part.examples = std::make_shared<const data::TensorDataset>(features.joined(), targets.joined());
  return part;
}

}  // namespace

void Setup::hold_layers(Index count) {
  auto* whole = dynamic_cast<nn::Sequential*>(&model.module());
  check(whole != nullptr && count < whole->size(), "fit: `frozen_layers` ", count,
        " needs a Sequential of more layers than that, got ", model.module().describe(), " of ",
        model.module().children().size());
  std::vector<Tensor> held;
  for (nn::Layer& layer : whole->slice(0, count)) {
    layer.eval();
    for (const Tensor& parameter : layer.parameters()) {
      if (parameter.requires_grad()) held.push_back(parameter.requires_grad_(false));
    }
  }
  release_layers_.emplace([held] {
    for (const Tensor& parameter : held) parameter.requires_grad_(true);
  });
}

// The layers before the last run once on each example, and the last is trained on what they gave.
void Setup::freeze() {
  nn::Module& whole = model.module();
  check(typeid(whole) == typeid(nn::Sequential) && static_cast<nn::Sequential&>(whole).size() > 1,
        "fit: `freeze` needs a Sequential of several layers, of which it trains the last; got ", whole.describe());
  nn::Layer& head = static_cast<nn::Sequential&>(whole)[-1];
  check(!head.parameters().empty(), "fit: `freeze` trains the last layer, but ", head.describe(), " has no parameters");
  const Index examples = record.examples + source.validation.size();
  if (!options.quiet) std::cout << "computing the features of " << examples << " examples\n" << std::endl;
  nn::Sequential body = static_cast<nn::Sequential&>(whole).slice(0, -1);
  nn::Checkpoint of_body = about;
  of_body.target_normalization = {};
  nn::Predictor predictor(body, of_body);
  predictor.compiled.emplace(body);
  // The head learns in no time, so the run lasts as long as these and the examples that are scored at its end.
  Forecast forecast(0,
                    options.quiet ? 0 : static_cast<double>(examples + source.validation.size() + source.test.size()));
  terminal::Tally tally(options.quiet ? nullptr : &std::cout, "features", examples, false);
  predictor.on_batch = [&, done = 0.0](Index count) mutable {
    forecast.reach(done += static_cast<double>(count));
    tally.advance(count);
  };
  trained = {head, features_of(predictor, source.train), features_of(predictor, source.validation), about};
  trained.about.normalization = {};
  trained.about.input_shape = {};
  trained.about.conventions.tiled = false;
}

}  // namespace tarn::training
