#include "setup.hpp"
#include "wording.hpp"

namespace tarn::training {
namespace {

std::string changes_in(const data::Augmentation& augmentation) {
  const json plain = recipe_of({.augmentation = data::Augmentation()});
  const json wanted = recipe_of({.augmentation = augmentation});
  std::vector<std::string> changes;
  for (const auto& [name, value] : wanted.items()) {
    if (value == plain[name] || name == "move_targets") continue;
    changes.push_back(value == true ? name
                                    : text(name, ' ', value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return changes.empty() ? "none"
                         : joined(changes) + (augmentation.move_targets ? "" : "; the targets stay as they are");
}

}  // namespace

std::string Setup::headline(const nn::Scores& scores) const {
  return metric_in_words(scores.metric ? metric_name() : "loss", scores.metric.value_or(scores.loss));
}

std::string Setup::metric_name() const { return options.metric.measure ? options.metric.name : task->metric_name(); }

std::vector<std::pair<std::string, std::string>> Setup::describe() const {
  const nn::FitOptions& o = options;
  const Index held = source.validation.size();
  const Index tested = source.test.size();
  const std::string parts = text(record.examples, " training, ", held, " validation and ", tested, " test examples",
                                 task->has_classes() ? text(" in ", about.classes.size(), " classes") : "");
  const std::string schedule = o.schedule               ? ", under your schedule"
                               : o.optimizer != nullptr ? ""
                               : o.method == "muon"     ? ", falling steadily"
                                                        : ", in one cycle";
  const std::string optimiser = o.optimizer != nullptr
                                    ? "yours"
                                    : text(*o.method, " at a rate of ", *o.lr, " with weight decay ", *o.weight_decay);
  const std::string criterion = o.loss ? "yours" : task->loss_in_words(*o.label_smoothing);
  const std::array balance{"", ", with rare classes weighted up", ", with rare classes drawn more often"};
  const std::string kept = held == 0 && tested == 0 ? "the last epoch; nothing is held out to measure it on"
                           : held == 0              ? "the last epoch"
                           : *o.keep_best           ? "the epoch that is best in validation"
                                                    : "the last epoch; a small validation part would choose by luck";
  std::vector<std::pair<std::string, std::string>> rows{
      {"data", source.format.empty() ? parts : source.format + ", " + parts},
      {"steps", text(*o.epochs, " epochs of ", make_loader().size(), " batches of ",
                     std::min(*o.batch_size, trained.train.size()), ", seed ", *o.seed)},
      {"optimiser", optimiser + schedule + (o.freeze ? ", for the last layer alone" : "")},
      {"loss", criterion + balance[static_cast<std::size_t>(*o.balance)]},
      {"augmentation", changes_in(*o.augmentation) + (o.transform ? ", and your transform" : "")},
      {"keeps", kept}};
  if (about.conventions.tiled)
    rows.emplace_back(
        "tiles", text(trained.train.size(), " in each epoch, of shape ", about.input_shape, ", from random places"));
  if (o.fold)
    rows.emplace_back(
        "fold", text("the test examples are fold ", o.fold->number, " of ", o.fold->count, " of the training data"));
  if (o.frozen_layers > 0) rows.emplace_back("frozen", text("the first ", *o.frozen_layers, " layers"));
  if (mirroring_ && *o.augmentation != data::Augmentation())
    rows.emplace_back("flips", (mirroring_->keeps_classes ? "yes: " : "no: ") + mirroring_->reason);
  if (o.progressive.value_or(false))
    rows.emplace_back("progressive", "early epochs train on smaller pictures, so their validation is low");
  if (about.mirror) rows.emplace_back("predicts", "with the mean of each picture and its mirror image");
  if (o.minutes) {
    const std::string width = o.notes.contains("width") ? " and --width " + o.notes.at("width") : "";
    rows.emplace_back("plan", text("to repeat this run, give --epochs ", *o.epochs, width, " in place of --minutes"));
  }
  if (!record.chosen.empty()) rows.emplace_back("chosen", joined(record.chosen) + ", from the data's shape and size");
  return rows;
}

}  // namespace tarn::training
