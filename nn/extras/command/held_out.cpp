// Finds the examples that a run held out, in the data that it was trained on.
#include "../train/record.hpp"
#include "../train/survey.hpp"
#include "commands.hpp"

namespace tarn::command {
namespace {

namespace fs = std::filesystem;

// The file with the training state of the run that a folder or a checkpoint belongs to.
fs::path state_of(const fs::path& run) {
  if (is_directory(run)) return run / "last.safetensors";
  return run.filename() == "best.safetensors" ? run.parent_path() / "last.safetensors" : run;
}

data::Part part_of(const data::Part& whole, const data::Subset& subset) {
  const auto examples = std::make_shared<const data::Subset>(subset);
  return {examples, {}, whole.origin, [examples, whole](Index i) { return whole.name_of(examples->position(i)); }};
}

}  // namespace

Split split_for(const data::Source& source) {
  if (source.test.examples) return {source.test, "test "};
  return source.validation.examples ? Split{source.validation, "validation "} : Split{source.train, ""};
}

Split split_for(const data::Source& source, const fs::path& path, const fs::path& run) {
  const fs::path file = state_of(run);
  if (source.validation.examples || source.test.examples || is_onnx(run.string()) || !exists(file))
    return split_for(source);
  const nn::Checkpoint saved = nn::Checkpoint::load(file);
  const bool is_of_fit =
      saved.training && training::json::parse(saved.training->notes, nullptr, false).contains("recipe");
  if (!is_of_fit) return split_for(source);
  training::Record record = training::Record::from_text(saved.training->notes, file);
  nn::FitOptions recipe;
  training::read_recipe(record.recipe, recipe);

  const data::Part whole = source.train;
  const training::Survey survey(source, path.string(), false, true);
  std::error_code no_such_file;
  const bool is_in_the_same_place = equivalent(path, record.notes["data"], no_such_file) && !is_other(path);
  if (record.fingerprint ? record.fingerprint == survey.fingerprint : is_in_the_same_place) {
    if (whole.examples->size() == record.examples) return {whole, "training "};
    const double share = recipe.validation.value_or(0);
    const std::uint64_t seed = recipe.seed.value_or(0);
    const bool by_class = record.stratified && 2 * std::ssize(saved.classes) <= whole.examples->size();
    const auto [rest, held] = by_class ? data::stratified_split(whole.examples, share, seed, survey.labels)
                                       : data::random_split(whole.examples, share, seed);
    if (rest.size() == record.examples) return {part_of(whole, held), "validation ", part_of(whole, rest)};
  }
  // Data that has changed since cannot be split as it was.
  return {whole, is_in_the_same_place ? "partly training " : ""};
}

}  // namespace tarn::command
