#include <mutex>
#include <set>

#include "values.hpp"

namespace tarn::nn {
namespace {

using nlohmann::json;

// An error that already says which layer it is about.
struct PlacedError : Error {
  using Error::Error;
};

std::mutex registry_mutex;
Factories& registry() {
  static Factories all = builtin_layers();
  return all;
}
std::set<std::string> users_types;

std::string advice(const std::string& name, const std::vector<std::string>& valid) {
  const std::string nearest = nearest_name(name, valid);
  return nearest.empty() ? "; choose from " + joined(valid) : "; did you mean \"" + nearest + "\"?";
}

std::unique_ptr<Layer> build(const json& value, std::string_view file, const std::string& position);

// Objects, and lists that are not of numbers.
Index count_layers(const json& value) {
  if (!value.is_structured() || (value.is_array() && !value.empty() && value[0].is_primitive())) return 0;
  Index count = 1;
  for (const json& item : value) count += count_layers(item);
  return count;
}

Sequential build_list(const json& list, std::string_view file, const std::string& prefix) {
  Sequential layers;
  for (const json& item : list) layers.push_back(build(item, file, text(prefix, layers.size())));
  return layers;
}

}  // namespace

struct LayerArgs::Source {
  const json& object;
  std::string_view file;
  std::string position, type{};
  std::vector<std::string> asked{};

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    throw PlacedError(text(file, ": ", position.empty() ? "the layer" : "layer " + position,
                           type.empty() ? "" : " (" + type + ")", ": ", parts...));
  }

  const json* find(const std::string& key) {
    if (std::find(asked.begin(), asked.end(), key) == asked.end()) asked.push_back(key);
    return object.contains(key) ? &object[key] : nullptr;
  }

  std::vector<std::string> unasked() const {
    std::vector<std::string> keys;
    for (const auto& item : object.items()) {
      if (std::find(asked.begin(), asked.end(), item.key()) == asked.end()) keys.push_back(item.key());
    }
    return keys;
  }

  const json& require(const std::string& key) {
    if (const json* value = find(key)) return *value;
    const std::string slip = nearest_name(key, unasked());
    fail("the key \"", key, "\" is missing", slip.empty() ? "" : "; is " + core::excerpt(slip) + " meant to be that?");
  }

  std::unique_ptr<Layer> make() {
    if (!object.is_object()) fail("must be an object or a list of layers, got ", core::excerpt(object));
    LayerArgs args(*this);
    const auto name = args.get<std::string>("type");
    const LayerFactory factory = look_up(name);
    type = name;
    std::unique_ptr<Layer> layer;
    try {
      layer = factory(args);
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      // A slip in a key is the likelier cause, if there is one.
      for (const std::string& key : unasked()) {
        if (!nearest_name(key, asked).empty()) fail("unknown key ", core::excerpt(key), advice(key, asked));
      }
      const std::string_view message = error.what();
      fail(message.starts_with(type + ": ") ? message.substr(type.size() + 2) : message);
    }
    for (const std::string& key : unasked()) fail("unknown key ", core::excerpt(key), advice(key, asked));
    if (layer == nullptr) fail("its factory returned null");
    return layer;
  }

  LayerFactory look_up(const std::string& name) const {
    const std::lock_guard lock(registry_mutex);
    if (registry().contains(name)) return registry()[name];
    std::vector<std::string> types;
    for (const auto& entry : registry()) types.push_back(entry.first);
    fail("unknown type ", core::excerpt(name), advice(name, types));
  }
};

namespace {

std::unique_ptr<Layer> build(const json& value, std::string_view file, const std::string& position) {
  if (value.is_array())
    return std::make_unique<Sequential>(build_list(value, file, position.empty() ? "" : position + "."));
  return LayerArgs::Source{value, file, position}.make();
}

}  // namespace

template <class T>
T LayerArgs::get(const std::string& key) {
  const json& value = source_.require(key);
  if constexpr (std::is_same_v<T, Sequential>) {
    const std::string prefix = text(source_.position, source_.position.empty() ? "" : ".", key, ".");
    return build_list(value.is_array() ? value : json::array({value}), source_.file, prefix);
  } else {
    T result{};
    try {
      read(value, result);
    } catch (const Error& error) {
      source_.fail('"', key, "\" ", error.what());
    }
    return result;
  }
}

template bool LayerArgs::get(const std::string&);
template Index LayerArgs::get(const std::string&);
template double LayerArgs::get(const std::string&);
template std::string LayerArgs::get(const std::string&);
template Size LayerArgs::get(const std::string&);
template Ratio LayerArgs::get(const std::string&);
template Padding LayerArgs::get(const std::string&);
template Tensor LayerArgs::get(const std::string&);
template std::vector<Size> LayerArgs::get(const std::string&);
template Sequential LayerArgs::get(const std::string&);

bool LayerArgs::has(const std::string& key) { return source_.find(key) != nullptr && !is_null(key); }

bool LayerArgs::is_null(const std::string& key) { return source_.find(key) != nullptr && source_.find(key)->is_null(); }

int LayerArgs::choice(const std::string& key, const std::vector<std::string>& choices) {
  const std::string value = get(key, choices.at(0));
  const auto found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end()) source_.fail('"', key, "\" cannot be ", core::excerpt(value), advice(value, choices));
  return static_cast<int>(found - choices.begin());
}

void register_layer(const std::string& type, LayerFactory factory) {
  check(factory != nullptr, "register_layer: the factory for \"", type, "\" is empty");
  const std::lock_guard lock(registry_mutex);
  check(users_types.insert(type).second, "register_layer: the type \"", type, "\" already exists");
  registry()[type] = std::move(factory);
}

std::unique_ptr<Layer> from_json(std::string_view json, std::string_view source) {
  constexpr Index most_layers = 200'000;
  const auto model = core::parse_json(source, json);
  const Index layers = count_layers(model);
  check(layers <= most_layers, source, ": a model is limited to ", most_layers, " layers, got ", layers);
  return build(model, source, "");
}

}  // namespace tarn::nn
