#include "values.hpp"

#include <tarn/autograd/create.hpp>

#include <cctype>
#include <cmath>
#include <numeric>

namespace tarn::nn {
namespace {

using nlohmann::json;

void need(bool ok, const char* what, const json& value) {
  if (!ok) fail("must be ", what, ", got ", core::excerpt(value));
}

// Reads a list, or one value as a list of one.
template <class T>
std::vector<T> read_each(const json& value) {
  need(value != json::array(), "a value or a list that is not empty", value);
  std::vector<T> items;
  for (const json& item : value.is_array() ? value : json::array({value})) read(item, items.emplace_back());
  return items;
}

void flatten(const json& value, int depth, const Shape& shape, std::vector<double>& numbers) {
  if (depth == shape.size()) return read(value, numbers.emplace_back());
  need(value.is_array() && std::ssize(value) == shape[depth], "nested lists of equal lengths", value);
  for (const json& item : value) flatten(item, depth + 1, shape, numbers);
}

// Levenshtein's distance, without regard to case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const bool equal =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({diagonal + (equal ? 0 : 1), row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void read(const json& value, bool& into) {
  need(value.is_boolean(), "true or false", value);
  into = value.get<bool>();
}

void read(const json& value, Index& into) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  need(number == std::trunc(number) && std::abs(number) < 0x1p63, "a whole number that fits 64 bits", value);
  into = value.get<Index>();
}

void read(const json& value, double& into) {
  need(value.is_number() || value == "inf" || value == "-inf", "a number", value);
  into = value.is_number() ? value.get<double>() : value == "inf" ? HUGE_VAL : -HUGE_VAL;
}

void read(const json& value, std::string& into) {
  need(value.is_string(), "a string", value);
  into = value.get<std::string>();
}

void read(const json& value, Size& into) {
  const json sizes = value.is_array() ? value : json::array({value});
  need(!sizes.empty() && sizes.size() <= 5, "one whole number, or one for each axis", value);
  into = {};
  for (const json& item : sizes) {
    into.values.push_back(keep);
    if (!item.is_null()) read(item, into.values[-1]);
  }
}

void read(const json& value, std::vector<Size>& into) { into = read_each<Size>(value); }

void read(const json& value, Ratio& into) { into.values = read_each<double>(value); }

void read(const json& value, Padding& into) {
  const char* forms = R"(sizes, "same", "same_lower", "valid" or {"before": sizes, "after": sizes})";
  if (value.is_string()) {
    need(value == "same" || value == "same_lower" || value == "valid", forms, value);
    into = value == "valid" ? Padding(0) : Padding(value == "same" ? same : same_lower);
    return;
  }
  need(!value.is_object() || (value.size() == 2 && value.contains("before") && value.contains("after")), forms, value);
  read(value.is_object() ? value["before"] : value, into.before);
  read(value.is_object() ? value["after"] : value, into.after);
}

void read(const json& value, Tensor& into) {
  Shape shape;
  for (const json* level = &value; level != nullptr && level->is_array();
       level = level->empty() ? nullptr : &level->front()) {
    shape.push_back(std::ssize(*level));
  }
  std::vector<double> numbers;
  flatten(value, 0, shape, numbers);
  into = from_vector(numbers, shape);
}

std::string nearest_name(const std::string& name, const std::vector<std::string>& names) {
  std::string nearest;
  std::size_t least = std::string::npos;
  for (const std::string& other : names) {
    const std::size_t distance = edit_distance(name.substr(0, 100), other.substr(0, 100));
    if (distance >= least || 2 * distance > std::max(name.size(), other.size())) continue;
    nearest = other;
    least = distance;
  }
  return nearest;
}

}  // namespace tarn::nn
