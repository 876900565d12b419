#include "readers.hpp"

namespace tarn::data {

bool Reading::ignores(const std::string& name) {
  if (options.ignore.empty()) return false;
  const std::string plain = folded(name);
  return std::count_if(options.ignore.begin(), options.ignore.end(), [&](std::string entry) {
           const std::string wanted = folded(entry.ends_with('/') ? entry.substr(0, entry.size() - 1) : entry);
           const bool matches = plain == wanted || (wanted.starts_with('.') && plain.ends_with(wanted));
           if (matches) ignored.insert(std::move(entry));
           return matches;
         }) > 0;
}

Source open(const fs::path& path, const OpenOptions& options) try {
  const std::string name = path.string();
  check(options.labels.size() <= options.classes.size(), name, ": there are ", options.labels.size(), " labels for ",
        options.classes.size(), " classes");
  check(options.tile.value_or(1) > 0 && options.conventions.sample_rate >= 0, name,
        ": `tile` and `sample_rate` must be positive");
  Reading reading{options};
  Task& task = reading.options.task;
  if (task == Task::automatic && !options.classes.empty()) task = Task::classify;
  for (const Strings* names : {&options.classes, &options.labels}) {
    for (const std::string& label : *names) reading.known_classes.insert(folded(label));
  }
  reading.files->is_folder(path) ? read_folder(path, reading) : read_file(path, reading);
  for (const std::string& entry : options.ignore) {
    check(reading.ignored.contains(entry) || entry.starts_with('.') || !options.classes.empty(), name,
          ": `ignore` names '", entry, "', but there is no such file, folder, array or column");
  }

  if (task == Task::automatic && options.labelled) task = Task::classify;
  check(task != Task::segment || !options.labelled ||
            std::ranges::any_of(reading.parts, [](const RawPart& part) { return part.masks != nullptr; }),
        name, ": there are no masks; put them in a folder `masks` beside `images`, under the pictures' names");
  check(!options.tile || reading.options.conventions.tiled, name,
        ": `tile` is for sounds, and for masks without a `shape`");
  check(options.conventions.sample_rate == 0 || reading.has_sounds || !options.classes.empty(), name,
        ": `sample_rate` is for sounds, but there are none");
  check(!options.conventions.resizing.keep_aspect || !options.classes.empty() ||
            (reading.format == "images" && task != Task::segment),
        name, ": `keep_aspect` is for pictures without masks");

  Source source;
  make_parts(name, reading, source);
  number_groups(name, reading, source);
  source.format = reading.format;
  source.task = task;
  source.shape = reading.options.shape;
  source.columns = reading.options.columns;
  source.conventions = reading.options.conventions;
  source.left_out = std::move(reading.left_out);
  source.damaged = std::move(reading.damaged);
  source.warnings = std::move(reading.warnings);
  return source;
} catch (const std::bad_alloc&) {
  fail(path.string(), ": cannot read: out of memory");
}

}  // namespace tarn::data
