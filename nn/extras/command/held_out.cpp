// Finds the examples that a run held out, in the data that it was trained on.
#include "../train/setup.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

namespace fs = std::filesystem;

// The file with the training state of the run that a folder or a checkpoint belongs to.
fs::path state_of(const fs::path& run) {
  if (is_directory(run)) return run / "last.safetensors";
  return run.filename() == "best.safetensors" ? run.parent_path() / "last.safetensors" : run;
}

}  // namespace

Split split_for(const data::Source& source) {
  if (source.test.examples) return {source.test, "test "};
  return source.validation.examples ? Split{source.validation, "validation "} : Split{source.train, ""};
}

std::string group_of_run(const fs::path& run, const fs::path& path) {
  const fs::path file = state_of(run);
  if (is_onnx(run) || !is_regular_file(file)) return "";
  const nn::Checkpoint saved = nn::Checkpoint::load(file);
  Metadata notes = training::Record::is_in(saved) ? training::Record::of(saved, file).notes : Metadata();
  std::error_code no_such_file;
  return equivalent(path, notes["data"], no_such_file) && !is_other(path) ? notes["group"] : "";
}

Split split_for(const data::Source& source, const fs::path& path, const fs::path& run) {
  const fs::path file = state_of(run);
  if (source.validation.examples || source.test.examples || is_onnx(run.string()) || !exists(file))
    return split_for(source);
  const nn::Checkpoint saved = nn::Checkpoint::load(file);
  if (!training::Record::is_in(saved)) return split_for(source);
  training::Record record = training::Record::of(saved, file);

  const data::Part whole = source.train;
  const training::Survey survey(source, path.string(), true);
  std::error_code no_such_file;
  const bool is_in_the_same_place = equivalent(path, record.notes["data"], no_such_file) && !is_other(path);
  if (record.fingerprint ? record.fingerprint == survey.fingerprint : is_in_the_same_place) {
    if (whole.groups.empty() && !record.notes["group"].empty()) return {whole, "partly training "};
    nn::FitOptions options;
    training::read_recipe(record.recipe, options);
    if (options.fold) return {training::fold_split(whole, *options.fold, survey.labels).held, "test "};
    if (whole.size() == record.examples) return {whole, "training "};
    const auto [rest, held, labels] =
        training::validation_split(whole, record, std::ssize(saved.classes), survey.labels);
    if (rest.size() == record.examples) return {held, "validation ", rest};
  }
  // Data that has changed since cannot be split as it was.
  return {whole, is_in_the_same_place ? "partly training " : ""};
}

}  // namespace tarn::command
