#pragma once

#include <tarn/tarn.hpp>

#include <iomanip>
#include <nlohmann/json.hpp>

namespace classifier {

namespace data = tarn::data;
namespace fs = std::filesystem;
namespace nn = tarn::nn;
namespace optim = tarn::optim;
using nlohmann::json;
using tarn::check;
using tarn::Index;
using tarn::Shape;
using tarn::Tensor;
using tarn::text;

/// A number with a fixed count of decimals.
inline std::string fixed(double value, int decimals) { return text(std::fixed, std::setprecision(decimals), value); }
inline std::string percent(double share) { return fixed(100 * share, 2) + "%"; }

/// A name from a file as plain text. Characters that would break a line or steer the terminal are spelt out as in
/// `\u001b`, and bytes that are not UTF-8 become U+FFFD. Those in `kept` stay.
std::string printable(const std::string& name, std::string_view kept = "");

/// Prints a line on stderr.
void warn(const std::string& message);

/// Gives examples that are not files a name each: the prefix and a number from 1.
void name_examples(data::Part& part, const std::string& prefix);

/// The flags that say how to read data.
struct DataFlags {
  std::string label, channels = "auto";

  data::OpenOptions options(const Shape& shape) const {
    const std::array names{"auto", "first", "last", "none"};  // As in data::Channels.
    return {.label = label,
            .channels = static_cast<data::Channels>(std::find(names.begin(), names.end(), channels) - names.begin()),
            .shape = shape};
  }
};

}  // namespace classifier
