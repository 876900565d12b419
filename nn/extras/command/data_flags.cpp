// The flags that say how to read data, and `inspect`, which shows what they do.
#include <iostream>

#include "../tasks/task.hpp"
#include "../train/wording.hpp"
#include "commands.hpp"

namespace tarn::command {

data::OpenOptions DataFlags::applied_to(data::OpenOptions options) const {
  const auto value = [&](const char* name) { return given.contains(name) ? given.at(name) : ""; };
  const auto place_among = [&](const char* name, std::initializer_list<std::string_view> choices) {
    const auto* found = std::find(choices.begin(), choices.end(), value(name));
    return found == choices.end() ? 0 : found - choices.begin();
  };
  options.label = value("label");
  options.encoding = value("encoding");
  options.channels = static_cast<data::Channels>(place_among("channels", {"auto", "first", "last", "none"}));
  options.spelling = static_cast<data::Spelling>(place_among("spelling", {"auto", "exact", "loose"}));
  options.decimal = static_cast<data::Decimal>(place_among("decimal", {"auto", "point", "comma"}));
  if (!value("task").empty())
    options.task =
        static_cast<data::Task>(std::ranges::find(data::task_names, value("task")) - data::task_names.begin());
  if (Index side = 0; std::istringstream(value("tile")) >> side) options.tile = side;
  if (Index rate = 0; std::istringstream(value("sample_rate")) >> rate) options.conventions.sample_rate = rate;
  options.group = value("group");
  if (!value("keep_aspect").empty()) options.conventions.resizing.keep_aspect = true;
  options.skip_damaged = !value("skip_damaged").empty();
  if (Index megabytes = 0; std::istringstream(value("memory")) >> megabytes) options.memory = megabytes;
  std::istringstream names(value("ignore"));
  for (std::string name; std::getline(names >> std::ws, name, ',');) options.ignore.push_back(name);
  return options;
}

void inspect(const UseFlags& flags) {
  const data::Source source =
      data::open(flags.inputs.at(0), flags.reading.applied_to({.shape = flags.shape, .progress = &std::cout}));
  data::check_images(source, &std::cout);
  std::cout << data::describe(source) << std::flush;
  for (const std::string& doubt : data::doubts_about(source)) training::warn(doubt);
  for (const std::string& finding : data::find_duplicates(source)) training::warn(finding);
  if (source.train.examples == nullptr ||
      (source.classes.size() < 2 && training::Task::of(training::about_model_for(source))->has_classes()))
    training::warn("this can be evaluated, but training needs a training part with two classes or more");
  if (flags.sheet.empty()) return;
  save_png(flags.sheet, data::example_sheet(source));
  std::cout << "saved " << printable(flags.sheet)
            << (source.task == data::Task::classify ? ", with a row for each class in the order above\n" : "\n");
}

}  // namespace tarn::command
