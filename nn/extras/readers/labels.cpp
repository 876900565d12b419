#include "labels.hpp"

#include <tarn/autograd/create.hpp>

namespace tarn::data {
namespace {

std::string place_of(const RawPart& part, const Labels::Distinct& label) {
  return label.first_line > 0 ? text(part.origin, ": line ", label.first_line) : part.origin;
}

void refuse_missing_labels(const RawPart& part) {
  const auto& distinct = part.labels.distinct;
  const auto numbers =
      std::count_if(distinct.begin(), distinct.end(), [](auto& d) { return is_whole_number(d.label); });
  for (const auto& entry : distinct) {
    const std::string plain = folded(entry.label);
    const bool is_only_text = numbers > 1 && numbers + 1 == std::ssize(distinct);
    if (is_one_of(plain, {"?", "nan", "n/a", "null"}) || (is_only_text && is_one_of(plain, {"na", "none", "-", "."}))) {
      fail(place_of(part, entry), ": the label '", entry.label,
           "' seems to stand for a missing one; remove those rows, or make it a class with `spelling` exact");
    }
  }
}

// The distinct labels. Of those that differ only in case or spaces, `loose` keeps the most common.
Strings spellings(const Reading& reading) {
  std::map<std::string, Index> counts;
  for (const RawPart& part : reading.parts) {
    for (const auto& entry : part.labels.distinct) counts[entry.label] += entry.count;
  }
  const Spelling spelling = reading.options.spelling;
  std::map<std::string, std::string> kept;
  for (const RawPart& part : reading.parts) {
    if (spelling != Spelling::exact) refuse_missing_labels(part);
    for (const auto& entry : part.labels.distinct) {
      const bool is_in_alphabet = spelling == Spelling::automatic && entry.label.size() == 1 && counts.size() > 26;
      const std::string key = spelling == Spelling::exact || is_in_alphabet ? entry.label : folded(entry.label);
      std::string& chosen = kept.emplace(key, entry.label).first->second;
      if (chosen != entry.label && spelling != Spelling::loose) {
        fail(place_of(part, entry), ": the labels '", chosen, "' and '", entry.label,
             "' differ only in case, spaces or the form of a character", stray_character(chosen + entry.label),
             "; make them one class with `spelling` loose, or two with `spelling` exact");
      }
      if (counts[entry.label] > counts[chosen]) chosen = entry.label;
    }
  }
  Strings labels;
  for (const auto& entry : kept) labels.push_back(entry.second);
  return labels;
}

// Small whole numbers keep their places, counted from 0 or 1, even if one has no example. Other labels are sorted.
Strings in_order(Strings classes) {
  std::sort(classes.begin(), classes.end());
  if (!std::all_of(classes.begin(), classes.end(), is_whole_number)) return classes;
  const auto value = [](const std::string& label) { return static_cast<Index>(parse_number(label).value_or(0)); };
  std::sort(classes.begin(), classes.end(), [&](const auto& a, const auto& b) { return value(a) < value(b); });
  const Index least = value(classes.front());
  const Index most = value(classes.back());
  const auto is_padded = [&](const std::string& label) { return label != std::to_string(value(label)); };
  if (least < 0 || most >= 2 * std::ssize(classes) + 8 || std::any_of(classes.begin(), classes.end(), is_padded))
    return classes;
  classes.clear();
  for (Index label = least == 1 ? 1 : 0; label <= most; ++label) classes.push_back(std::to_string(label));
  return classes;
}

}  // namespace

void Labels::add(const std::string& label, Index line) {
  const auto [place, is_new] = places_.try_emplace(label, distinct.size());
  if (is_new) distinct.push_back({composed(label), line});
  ++distinct[place->second].count;
  examples.push_back(place->second);
}

void Labels::add_missing(const std::string& cause) {
  faults[size()] = cause;
  ++missing;
  names.empty() ? examples.push_back(0) : values.resize(values.size() + names.size());
}

bool RawPart::has_targets() const {
  return masks || labels.size() > labels.missing ||
         std::ranges::any_of(mask_files, [](const std::string& file) { return !file.empty(); });
}

ClassNumbers::ClassNumbers(const Strings& other_names, const Strings& classes) : classes_(classes) {
  for (const Strings* names : {&other_names, &classes}) {
    for (Index number = 0; number < std::ssize(*names); ++number) {
      exact_.emplace(names->data()[number], number);
      similar_[folded(names->data()[number])].insert(number);
    }
  }
}

Index ClassNumbers::of(const RawPart& part, const Labels::Distinct& entry) const {
  if (const auto same = exact_.find(entry.label); same != exact_.end()) return same->second;
  const auto similar = similar_.find(folded(entry.label));
  if (similar == similar_.end() || similar->second.size() > 1)
    fail(place_of(part, entry), ": the label '", entry.label, "' is none of the classes ", first_few(classes_));
  return *similar->second.begin();
}

Strings classes_of(const Reading& reading) { return in_order(spellings(reading)); }

Tensor class_numbers(const RawPart& part, const Reading& reading, const Strings& classes) {
  const ClassNumbers known(reading.options.labels, classes);
  std::vector<Index> numbers, targets;
  for (const auto& entry : part.labels.distinct) numbers.push_back(known.of(part, entry));
  for (const std::uint32_t place : part.labels.examples) targets.push_back(numbers[place]);
  return from_vector(targets, {std::ssize(targets)});
}

}  // namespace tarn::data
