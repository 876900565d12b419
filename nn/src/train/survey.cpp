#include "survey.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/file.hpp>

#include <cmath>
#include <cstring>
#include <limits>

#include "progress.hpp"

namespace tarn::training {
namespace {

std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) { return RandomState{hash, more}.next(); }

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

std::uint64_t hash_of(const Tensor& tensor) {
  const Array values = tensor.array().contiguous();
  return hash_of(
      {static_cast<const char*>(values.bytes()), static_cast<std::size_t>(values.numel() * size_of(values.dtype()))});
}

bool is_label(const Tensor& target) { return target.dim() == 0 && !is_floating(target.dtype()); }

data::Example repeatable_example(const data::Part& part, Index i) {
  const RandomScope own({.seed = static_cast<std::uint64_t>(i)});
  return part.examples->get(i);
}

struct Finding {
  std::uint64_t hash;
  Index label;  // 0 if the target is of another kind.
};

struct Examiner {
  Finding operator()(const data::Part& part, Index i) const {
    const auto [input, target] = repeatable_example(part, i);
    const std::string& name = part.names.data()[i];
    check(input.defined() && target.defined(), source, ": ", name, " needs an input and a target");
    check(!one_shape || input.shape() == first.input.shape(), source, ": ", name, " has shape ", input.shape(),
          ", but those for training ", first.input.shape());
    check((!one_shape || target.shape() == first.target.shape()) && is_label(target) == is_label(first.target), source,
          ": ", name, " has a target of ", target.dtype(), " and shape ", target.shape(), ", but the first is ",
          first.target.dtype(), " of shape ", first.target.shape());
    check_size(input, name);
    check_size(target, name);
    // An image's pixels depend a little on the decoder, and its file does not.
    const std::uint64_t hash = is_file ? hash_of(core::read_file(name)) : hash_of(input);
    return {mixed(hash, hash_of(target)), is_label(target) ? target.item<Index>() : 0};
  }

  // Beyond half of float32's range, subtracting the mean can overflow.
  void check_size(const Tensor& values, const std::string& name) const {
    if (!is_floating(values.dtype()) || values.numel() == 0) return;
    const auto largest = abs(values.detach()).max().item<double>();
    check(!std::isnan(largest), source, ": ", name, " holds NaN");
    check(largest < std::numeric_limits<float>::max() / 2, source, ": ", name, " holds a value of size ", largest,
          ", which is too large to compute with; does it stand for a missing one?");
  }

  const std::string& source;
  const data::Example& first;
  bool one_shape, is_file;
};

}  // namespace

bool is_whole_number(const std::string& label) { return label.find_first_not_of("-0123456789") == std::string::npos; }

Survey::Survey(const data::Source& source, const std::string& name, bool one_shape, bool quiet)
    : first(repeatable_example(source.train, 0)), counts(source.classes.size()) {
  const bool files = source.format == "images";
  const Examiner examine{name, first, one_shape, files};
  const Index training = source.train.examples->size();
  bool repeats = true;
  for (Index i = 0; i < std::min<Index>(training, files ? 1 : 16); ++i)
    repeats = repeats && examine(source.train, i).hash == examine(source.train, i).hash;

  std::optional<Tally> tally;
  const Index total = training + std::ssize(source.validation.names) + std::ssize(source.test.names);
  if (!quiet) tally.emplace(files ? "reading images" : "checking examples", total, files);
  const Index round = (files ? 8 : 512) * Index{num_threads()};
  std::vector<Index> seen;
  for (const data::Part* part : {&source.train, &source.validation, &source.test}) {
    for (Index start = 0; start < std::ssize(part->names); start += round) {
      std::vector<Finding> found(static_cast<std::size_t>(std::min(round, std::ssize(part->names) - start)));
      core::parallel_for(std::ssize(found), files ? 1 << 20 : 1024, [&](Index begin, Index end) {
        for (Index i = begin; i < end; ++i) found.data()[i] = examine(*part, start + i);
      });
      if (tally) tally->advance(std::ssize(found));
      for (Index i = 0; i < std::ssize(found); ++i) {
        const auto [hash, label] = found.data()[i];
        if (label > largest_label) std::tie(largest_label, largest_at) = std::tie(label, part->names.data()[start + i]);
        if (part == &source.test) continue;
        if (part == &source.train) seen.push_back(label);
        if (label >= 0 && label < std::ssize(counts)) ++counts.data()[label];
        fingerprint = mixed(*fingerprint, hash);
      }
    }
  }
  if (is_label(first.target)) labels = from_vector(seen, {training});
  if (!repeats) fingerprint.reset();
}

void Survey::check_labels(const data::Source& source, const std::string& name) const {
  const auto having = [&](Index count) { return std::count(counts.begin(), counts.end(), count); };
  const auto first_where = [&](auto holds) {
    return source.classes.data()[std::find_if(counts.begin(), counts.end(), holds) - counts.begin()];
  };
  const Index used = std::ssize(counts) - having(0);
  if (!labels.defined()) return;
  if (used == 0) {  // The classes have no names.
    check(labels.min().item<Index>() < largest_label, name,
          ": training needs at least two classes, but every label is ", largest_label);
    return;
  }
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
              source.classes.back(),
              ", and each becomes a class; if they are measurements, choose another column for the labels"));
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

}  // namespace tarn::training
