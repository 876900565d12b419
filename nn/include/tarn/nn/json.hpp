#pragma once

#include <tarn/core/sizes.hpp>
#include <tarn/nn/containers.hpp>

namespace tarn::nn {

/// Builds a layer from JSON with PyTorch's class and argument names; a list is a Sequential. An error starts with
/// `source`, gives the layer's position and the key, and suggests the nearest valid name.
std::unique_ptr<Layer> from_json(std::string_view json, std::string_view source = "from_json");

/// The keys of one layer in a JSON model. A key that is never asked for is an error.
/// T is bool, Index, double, std::string, Size, Ratio, Padding, Tensor, std::vector<Size> or Sequential.
class LayerArgs {
 public:
  struct Source;
  explicit LayerArgs(Source& source) : source_(source) {}

  /// The value of a key that must be there.
  template <class T>
  T get(const std::string& key);
  /// The value of a key, or `otherwise` if it is absent or null.
  template <class T>
  T get(const std::string& key, T otherwise) {
    return has(key) ? get<T>(key) : std::move(otherwise);
  }
  /// The same for a default such as `3`.
  Index get(const std::string& key, int otherwise) { return get<Index>(key, otherwise); }
  /// The position in `choices` of a key's string. It is 0 if the key is absent.
  int choice(const std::string& key, const std::vector<std::string>& choices);
  /// Whether a key is there and not null.
  bool has(const std::string& key);
  /// Whether a key is there and null, as `"momentum": null` may be.
  bool is_null(const std::string& key);

 private:
  Source& source_;
};

/// Makes a layer from its keys.
using LayerFactory = std::function<std::unique_ptr<Layer>(LayerArgs&)>;

/// Teaches `from_json` a new "type". Throws if the program has registered that name before. It takes the place of a
/// built-in type of that name, so that a release with more layers breaks no program.
void register_layer(const std::string& type, LayerFactory factory);

}  // namespace tarn::nn
