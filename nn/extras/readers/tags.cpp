// From cells such as `beach; sunset` to rows of 0 and 1.
#include <tarn/autograd/create.hpp>
#include <tarn/autograd/loops.hpp>

#include <sstream>

#include "labels.hpp"

namespace tarn::data {
namespace {

// Python writes a list as ['a', 'b'].
Strings split_tags(const std::string& cell, const std::string& separator) {
  Strings tags;
  std::istringstream list(cell.starts_with('[') && cell.ends_with(']') ? cell.substr(1, cell.size() - 2) : cell);
  for (std::string tag; std::getline(list, tag, separator.empty() ? ';' : separator[0]);) {
    tag.erase(tag.find_last_not_of(" '\"") + 1);
    tag.erase(0, tag.find_first_not_of(" '\""));
    if (!tag.empty()) tags.push_back(tag);
  }
  return tags;
}

// The commonest of a semicolon, a bar and a comma, or else a space.
std::string separator_of(const Reading& reading) {
  std::string best = reading.classes.empty() ? " " : ";";  // A folder's name is one tag.
  Index most = 0;
  for (const char* separator : {";", "|", ","}) {
    Index count = 0;
    for (const RawPart& part : reading.parts) {
      for (const auto& entry : part.labels.distinct)
        count += entry.label.find(separator) != std::string::npos ? entry.count : 0;
    }
    if (count > most) std::tie(best, most) = std::pair(separator, count);
  }
  return best;
}

}  // namespace

Strings tags_of(Reading& reading) {
  const std::string separator = reading.options.conventions.tag_separator = separator_of(reading);
  const bool is_exact = reading.options.spelling == Spelling::exact;
  std::map<std::string, std::string> spellings;
  for (const RawPart& part : reading.parts) {
    for (const auto& entry : part.labels.distinct) {
      for (const std::string& tag : split_tags(entry.label, separator))
        spellings.emplace(is_exact ? tag : word_key(tag), tag);
    }
  }
  Strings tags;
  for (const auto& [key, tag] : spellings) tags.push_back(tag);
  std::ranges::sort(tags);
  check(!tags.empty(), reading.parts[0].origin, ": no example has a tag");
  return tags;
}

Tensor tag_matrix(const RawPart& part, const Reading& reading, const Strings& tags) {
  const ClassNumbers numbers(reading.options.labels, tags);
  std::vector<std::vector<Index>> of_cell;
  for (const auto& entry : part.labels.distinct) {
    of_cell.emplace_back();
    for (const std::string& tag : split_tags(entry.label, reading.options.conventions.tag_separator))
      of_cell.back().push_back(numbers.of(part, {tag, entry.first_line}));
  }
  Tensor matrix = zeros({part.labels.size(), std::ssize(tags)});
  const auto rows = matrix.mutable_accessor<float, 2>();
  for (Index i = 0; i < part.labels.size(); ++i) {
    for (const Index tag : of_cell[part.labels.examples.data()[i]]) rows[i][tag] = 1;
  }
  return matrix;
}

}  // namespace tarn::data
