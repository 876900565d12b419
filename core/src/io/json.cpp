#include <tarn/core/error.hpp>
#include <tarn/core/json.hpp>

#include <set>

namespace tarn::core {
namespace {

using nlohmann::json;

// A pass that builds nothing. The parser's callback could do this too, but takes quadratic time on long objects.
class Inspector : public json::json_sax_t {
 public:
  explicit Inspector(std::string_view source) : source_(source) {}

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(number_integer_t) override { return count(); }
  bool number_unsigned(number_unsigned_t) override { return count(); }
  bool number_float(number_float_t, const string_t&) override { return count(); }
  bool string(string_t&) override { return count(); }
  bool binary(binary_t&) override { return count(); }
  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) fail(source_, ": the key ", excerpt(name), " appears twice");
    return true;
  }
  bool parse_error(std::size_t, const std::string&, const json::exception& error) override {
    const std::string_view message = error.what();  // It starts with "[json.exception...] ".
    fail(source_, ": invalid JSON: ", message.substr(message.find(']') + 2, 200));
  }

 private:
  bool count() {
    check(++values_ <= most_json_values, source_, ": JSON may hold at most ", most_json_values, " values");
    return true;
  }
  bool enter() {
    check(keys_.size() < 64, source_, ": JSON may be nested at most 64 deep");
    keys_.emplace_back();
    return count();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view source_;
  std::vector<std::set<std::string>> keys_;
  std::size_t values_ = 0;
};

}  // namespace

json parse_json(std::string_view source, std::string_view bytes) {
  Inspector inspector(source);
  json::sax_parse(bytes, &inspector);
  return json::parse(bytes);
}

Shape read_sizes(std::string_view place, const json& object, const char* key) {
  check(object.contains(key) && object[key].is_array(), place, ": needs a list \"", key, "\"");
  check(object[key].size() <= max_rank, place, ": the rank is limited to ", max_rank, ", but \"", key, "\" has ",
        object[key].size(), " entries");
  Shape sizes;
  for (const json& size : object[key]) {
    if (!size.is_number_unsigned() || size.get<Index>() < 0)
      fail(place, ": \"", key, "\" holds ", excerpt(size), ", which is no size");
    sizes.push_back(size.get<Index>());
  }
  return sizes;
}

std::string excerpt(const json& value) {
  const std::string whole = value.dump(-1, ' ', true, json::error_handler_t::replace);
  return whole.size() <= 60 ? whole : whole.substr(0, 57) + "...";
}

}  // namespace tarn::core
