// What makes a held-out score flatter a model: a group, or the very same example, on both sides.
#include <tarn/autograd/math.hpp>

#include <regex>

#include "../train/fingerprint.hpp"
#include "readers.hpp"

namespace tarn::data {
namespace {

// 3.0 is 3, as a table has it once a column had a gap.
std::string group_key(const std::string& name) {
  const std::size_t point = name.find('.');
  const bool ends_in_zeros =
      parse_number(name) && point != std::string::npos && name.find_first_not_of('0', point + 1) == std::string::npos;
  return word_key(ends_in_zeros ? name.substr(0, point) : name);
}

// By the folder that holds it, or by what a pattern finds in its name.
Strings groups_of_files(const Strings& files, const std::string& rule) try {
  const std::regex pattern(rule == "folder" ? "" : rule);
  Strings groups;
  for (const fs::path file : files) {
    const std::string name = file.filename().string();
    std::smatch match;
    check(rule == "folder" || (rule.find('(') != std::string::npos && std::regex_search(name, match, pattern)),
          file.string(),
          ": `group` must be a column, folder, or a pattern such as '_([a-z]+)_' whose brackets find a part of each "
          "file's name; '",
          rule, "' finds none here");
    groups.push_back(rule == "folder" ? file.parent_path().filename().string() : match.str(1));
  }
  return groups;
} catch (const std::regex_error&) {
  fail("`group` '", rule, "' is neither a column nor a regular expression");
}

}  // namespace

void number_groups(const std::string& source, Reading& reading, Source& into) {
  const std::string& rule = reading.options.group;
  if (rule.empty() || !reading.options.labelled) return;
  std::map<std::string, std::pair<Index, std::set<const Part*>>> known;
  RawPart* raw = reading.parts.data();
  for (Part* part : {&into.train, &into.validation, &into.test}) {
    const Strings names = raw->groups.empty() ? groups_of_files(part->names, rule) : raw->groups;
    ++raw;
    check(!names.empty() || part != &into.train || part->size() == 0, source, ": there is no column or array '", rule,
          "' for `group`");
    check(names.empty() || std::ssize(names) == part->size(), source, ": there are ", names.size(),
          " values of `group` for ", part->size(), " examples");
    for (const std::string& name : names) {
      auto& [number, parts] =
          known.try_emplace(group_key(name), std::ssize(known), std::set<const Part*>()).first->second;
      part->groups.push_back(number);
      parts.insert(part);
    }
  }
  Strings shared;
  for (const auto& [name, group] : known) {
    if (group.second.size() > 1) shared.push_back(name);
  }
  if (!shared.empty())
    reading.warnings.push_back(text(source, ": its own parts share ", counted(shared.size(), "group"),
                                    ", so their scores flatter the model: ", first_few(shared)));
}

Strings find_duplicates(const Source& source) {
  struct Place {
    const Part* part;
    Index i;
  };
  const std::array parts{&source.train, &source.validation, &source.test};
  const auto name_of = [&](const Place& place) {
    const char* kind = part_names.data()[std::ranges::find(parts, place.part) - parts.begin()];
    return place.part->names.empty() ? text(kind, ' ', place.part->name_of(place.i)) : place.part->name_of(place.i);
  };
  const RandomScope own({});
  std::unordered_map<std::uint64_t, Place> seen;
  Strings across, within;
  for (const Part* part : parts) {
    for (Index i = 0; i < part->size(); ++i) {
      const Tensor input = part->examples->get(i).input.to(float32);
      const auto [entry, is_new] = seen.try_emplace(training::hash_of(input), Place{part, i});
      const Place& first = entry->second;
      if (is_new || (first.part == part && part != &source.train)) continue;
      const Tensor other = first.part->examples->get(first.i).input;
      const bool share_a_group =
          first.part == part && !part->groups.empty() && part->groups.data()[i] == part->groups.data()[first.i];
      if (!share_a_group && other.shape() == input.shape() && (other == input).all().item<bool>())
        (first.part == part ? within : across).push_back(name_of({part, i}) + " = " + name_of(first));
    }
  }
  Strings findings;
  if (!across.empty())
    findings.push_back(text(counted(across.size(), "held-out example"),
                            " with the same input as one in another part: ", first_few(across)));
  if (!within.empty())
    findings.push_back(
        text(counted(within.size(), "training example"),
             " with the same input as another, so a split may put them on both sides: ", first_few(within)));
  return findings;
}

}  // namespace tarn::data
