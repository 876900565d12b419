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
  Reading reading{options};
  for (const Strings* names : {&options.classes, &options.labels}) {
    for (const std::string& label : *names) reading.known_classes.insert(folded(label));
  }
  reading.files->is_folder(path) ? read_folder(path, reading) : read_file(path, reading);
  for (const std::string& entry : options.ignore) {
    check(reading.ignored.contains(entry) || entry.starts_with('.') || !options.classes.empty(), name,
          ": `ignore` names '", entry, "', but there is no such file, folder, array or column");
  }

  Source source{reading.format, {}, {}, {}, options.classes, reading.options.columns, reading.options.conventions};
  number_classes(name, reading, source);
  source.left_out = std::move(reading.left_out);
  source.damaged = std::move(reading.damaged);
  source.warnings = std::move(reading.warnings);
  return source;
} catch (const std::bad_alloc&) {
  fail(path.string(), ": cannot read: out of memory");
}

}  // namespace tarn::data
