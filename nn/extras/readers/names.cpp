#include "names.hpp"

#include <tarn/core/error.hpp>

#include <algorithm>
#include <set>

namespace tarn::data {
namespace {

std::optional<std::size_t> part_of_word(std::string_view word) {
  if (is_one_of(word, {"train", "training"})) return 0;
  if (is_one_of(word, {"val", "valid", "validation", "validate", "dev"})) return 1;
  if (is_one_of(word, {"test", "testing", "tests"})) return 2;
  return std::nullopt;
}

Name::Role role_of_word(std::string_view word) {
  if (is_one_of(word, {"y", "label", "labels", "target", "targets"})) return Name::labels;
  const bool inputs = is_one_of(word, {"x", "image", "images", "img", "imgs", "data", "input", "inputs", "features"});
  return inputs ? Name::inputs : Name::unknown;
}

bool is_filler(std::string_view word) { return is_one_of(word, {"set", "dataset", "split", "dir", "folder"}); }

// As `words_of`, but it also parts words such as `xtrain` and `testset`.
Strings known_words_of(const std::string& name) {
  const auto goes_with_part = [](std::string_view word) {
    return is_filler(word) || role_of_word(word) != Name::unknown;
  };
  Strings words;
  for (std::string word : words_of(name)) {
    for (std::size_t cut = 1; cut < word.size() && word.size() < 20; ++cut) {
      const std::string front = word.substr(0, cut);
      const std::string back = word.substr(cut);
      if ((part_of_word(front) && goes_with_part(back)) || (goes_with_part(front) && part_of_word(back))) {
        words.push_back(front);
        word = back;
        break;
      }
    }
    words.push_back(word);
  }
  return words;
}

}  // namespace

Strings words_of(const std::string& name) {
  enum Sort { mark, digit, small, capital };
  const auto sort_at = [&](std::size_t i) {
    const auto c = static_cast<unsigned char>(i < name.size() ? name[i] : ' ');
    if (c >= '0' && c <= '9') return digit;
    if (c >= 'A' && c <= 'Z') return capital;
    return (c >= 'a' && c <= 'z') || c > 127 ? small : mark;
  };
  Strings words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const Sort now = sort_at(i);
    const Sort before = i == 0 ? mark : sort_at(i - 1);
    if (now == mark) continue;
    const bool follows_capitals = now == capital && before == capital && sort_at(i + 1) == small;
    if (follows_capitals || (now != before && (before != capital || now != small))) words.emplace_back();
    words.back() += name[i];
  }
  std::transform(words.begin(), words.end(), words.begin(), lower_case);
  return words;
}

Name::Name(const std::string& name) {
  Strings words = known_words_of(name);
  if (name.ends_with("arr_0") || name.ends_with("arr_1")) {  // What np.savez calls its first two arguments.
    role = name.ends_with('0') ? inputs : labels;
    words.resize(words.size() - 2);
  }
  std::set<std::size_t> parts;
  for (const std::string& word : words) {
    role = std::max(role, role_of_word(word));
    if (const auto named = part_of_word(word)) {
      parts.insert(*named);
    } else if (role_of_word(word) == unknown && !is_filler(word)) {
      other_words.push_back(word);
    }
  }
  if (parts.size() == 1) part = *parts.begin();
}

std::array<Pair, 3> pair_up(const std::string& source, const Strings& names) {
  const std::vector<Name> parsed(names.begin(), names.end());
  const auto plainness = [&](std::size_t i) {
    return std::tuple(parsed[i].part.has_value(), parsed[i].other_words.empty(), parsed[i].role != Name::unknown);
  };
  const auto choose = [&](std::size_t part, bool labels) -> std::optional<std::size_t> {
    std::vector<std::size_t> best;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (parsed[i].part.value_or(0) != part || (parsed[i].role == Name::labels) != labels) continue;
      if (!best.empty() && plainness(i) > plainness(best[0])) best.clear();
      if (best.empty() || plainness(i) == plainness(best[0])) best.push_back(i);
    }
    if (best.empty()) return std::nullopt;
    // Plain synonyms, as scikit-learn's `data` and `images`, are the same examples.
    const bool synonyms = parsed[best[0]].other_words.empty() && parsed[best[0]].role != Name::unknown;
    if (best.size() > 1 && !synonyms) {
      fail(source, ": both '", names[best[0]], "' and '", names[best[1]], "' could be the ", part_names.at(part),
           labels ? " labels" : " inputs", "; leave one out with `ignore`, or use names like x_train and y_train");
    }
    return best[0];
  };
  std::array<Pair, 3> pairs;
  for (std::size_t part = 0; part < 3; ++part) pairs.at(part) = {choose(part, false), choose(part, true)};
  return pairs;
}

bool names_labels(const std::string& column) {
  return is_one_of(folded(column),
                   {"label", "labels", "class", "target", "category", "classid", "labelid", "classlabel"});
}

bool names_ids(const std::string& column) {
  const Strings words = words_of(column);
  if (words.empty()) return column.empty() || column == "#";
  if (words[0] == "unnamed") return words.size() > 1 && words[1] == "0";
  return words.back() == "id" ||
         is_one_of(folded(column), {"index", "idx", "rowid", "rownumber", "rownames", "uuid", "idcode", "idnumber"});
}

}  // namespace tarn::data
