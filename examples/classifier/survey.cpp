#include "survey.hpp"

#include <tarn/core/file.hpp>

#include <cstring>
#include <limits>

#include "progress.hpp"

namespace classifier {
namespace {

std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) { return tarn::RandomState{hash, more}.next(); }

// The same on every platform, which std::hash is not.
std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = bytes.size();
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min<std::size_t>(8, bytes.size() - at));
    hash = (hash ^ word ^ (hash >> 29U)) * 0x9E3779B97F4A7C15U;
  }
  return hash;
}

struct Finding {
  std::size_t label;
  std::uint64_t hash;
};

Finding examine(const data::Part& part, Index i, const Shape& shape, bool is_file, const std::string& source) {
  const auto [input, target] = part.examples->get(i);
  const std::string& name = part.names.data()[i];
  check(input.shape() == shape, source, ": ", name, " has shape ", input.shape(), ", but those for training ", shape);
  if (input.dtype() != tarn::uint8) {
    // Beyond this, subtracting the mean can overflow.
    const auto largest = tarn::abs(input).max().item<double>();
    check(largest < std::numeric_limits<float>::max() / 2, source, ": ", name, " holds a value of size ", largest,
          ", which is too large to compute with; does it stand for a missing one?");
  }
  const tarn::Array values = input.array().contiguous();
  const auto size = static_cast<std::size_t>(values.numel() * tarn::size_of(values.dtype()));
  // An image's pixels depend a little on the decoder, and its file does not.
  return {target.item<std::size_t>(),
          is_file ? hash_of(tarn::core::read_file(name)) : hash_of({static_cast<const char*>(values.bytes()), size})};
}

bool is_whole_number(const std::string& label) { return label.find_first_not_of("-0123456789") == std::string::npos; }

}  // namespace

Survey::Survey(const data::Source& source, const std::string& name)
    : shape(source.train.examples->get(0).input.shape()), counts(source.classes.size()) {
  const bool files = source.format == "images";
  const Index total =
      std::ssize(source.train.names) + std::ssize(source.validation.names) + std::ssize(source.test.names);
  Tally tally(files ? "reading images" : "checking examples", total, files);
  const Index round = (files ? 8 : 512) * Index{tarn::num_threads()};
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    for (Index first = 0; first < std::ssize(part->names); first += round) {
      std::vector<Finding> found(static_cast<std::size_t>(std::min(round, std::ssize(part->names) - first)));
      tarn::core::parallel_for(std::ssize(found), files ? 1 << 20 : 1024, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) found.data()[i] = examine(*part, first + i, shape, files, name);
      });
      tally.advance(std::ssize(found));
      if (part == &source.test) continue;
      for (const auto& [label, hash] : found) {
        ++counts.at(label);
        fingerprint = mixed(mixed(fingerprint, hash), label);
      }
    }
  }
}

void Survey::check_labels(const data::Source& source, const std::string& name) const {
  const auto having = [&](Index count) { return std::count(counts.begin(), counts.end(), count); };
  const auto first_where = [&](auto holds) {
    return source.classes.data()[std::find_if(counts.begin(), counts.end(), holds) - counts.begin()];
  };
  const Index used = std::ssize(counts) - having(0);
  check(used > 1, name, ": training needs at least two classes, but every label is '",
        first_where([](Index count) { return count > 0; }), "'");
  if (source.format != "CSV" && source.format != "NumPy") return;

  // Class numbers run without gaps from 0 or 1, and each has many examples.
  const Index examples = std::ssize(source.train.names) + std::ssize(source.validation.names);
  const bool numbered = std::all_of(source.classes.begin(), source.classes.end(), is_whole_number);
  const bool in_a_row =
      having(0) == 0 && (source.classes.back() == text(used) || source.classes.back() == text(used - 1));
  if (numbered && used > 20 && (used > 100 || !in_a_row || examples < 10 * used)) {
    warn(text(name, ": the labels are ", used, " different numbers from ", source.classes.front(), " to ",
              source.classes.back(), ", and each becomes a class; if they are measurements, check --label"));
    return;
  }
  if (having(0) > 0) {
    warn(text(name, ": the class '", first_where([](Index count) { return count == 0; }),
              "' has no examples to train on (classes like that: ", having(0), ")"));
  }
  // Typed labels have slips, and each slip would become a class.
  if (having(1) > 0 && source.format == "CSV") {
    warn(text(name, ": the label '", first_where([](Index count) { return count == 1; }),
              "' is in only one row; if it is misspelt, mend it and start again (labels like that: ", having(1), ")"));
  }
}

}  // namespace classifier
