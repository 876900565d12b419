#include <tarn/nn/predictor.hpp>

#include <iomanip>
#include <nlohmann/json.hpp>

namespace tarn {

std::string printable(const std::string& name, std::string_view kept) {
  using nlohmann::json;
  const std::string valid = json::parse(json(name).dump(-1, ' ', false, json::error_handler_t::replace));
  std::string shown;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    auto code = static_cast<unsigned char>(valid[i]);
    const bool is_c1 = code == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0;  // U+0080 to U+009F.
    if (is_c1) code = static_cast<unsigned char>(valid[++i]);
    const bool steers = is_c1 || ((code < ' ' || code == 0x7F) && kept.find(valid[i]) == std::string_view::npos);
    shown += steers ? text("\\u", std::hex, std::setfill('0'), std::setw(4), int{code}) : std::string(1, valid[i]);
  }
  return shown;
}

}  // namespace tarn
