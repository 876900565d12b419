#include <tarn/nn/predictor.hpp>

#include <utf8proc.h>
#include <iomanip>
#include <nlohmann/json.hpp>

namespace tarn {
namespace {

// Controls, line breaks, marks that turn the direction of writing, and characters of no width. The two joiners, U+200C
// and U+200D, are not among them, as Persian and emoji are spelt with those.
bool steers_or_hides(std::int32_t code) {
  const auto within = [&](std::int32_t first, std::int32_t last) { return code >= first && code <= last; };
  return code < 0x20 || within(0x7F, 0x9F) || code == 0x61C || code == 0x200B || within(0x200E, 0x200F) ||
         within(0x2028, 0x202E) || within(0x2060, 0x206F) || code == 0xFEFF || within(0xFFF9, 0xFFFB);
}

}  // namespace

std::string printable(const std::string& name, std::string_view kept) {
  using nlohmann::json;
  const std::string valid = json::parse(json(name).dump(-1, ' ', false, json::error_handler_t::replace));
  std::string shown;
  for (std::string_view rest = valid; !rest.empty();) {
    std::int32_t code = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(rest.data()), std::ssize(rest), &code);
    const std::string_view character = rest.substr(0, static_cast<std::size_t>(length));
    const bool is_spelt_out = steers_or_hides(code) && kept.find(character) == std::string_view::npos;
    shown += is_spelt_out ? text("\\u", std::hex, std::setfill('0'), std::setw(4), code) : std::string(character);
    rest.remove_prefix(character.size());
  }
  return shown;
}

}  // namespace tarn
