// A hub's folder as a checkpoint: what its config says about the inputs and the classes.
#include <tarn/autograd/create.hpp>
#include <tarn/core/file.hpp>
#include <tarn/nn/pretrained.hpp>

#include "architectures.hpp"

namespace tarn::hub {
namespace {

namespace fs = std::filesystem;

json read_config(const fs::path& folder, const char* name) {
  json config = core::parse_json(name, core::read_file(folder / name, std::size_t{1} << 26));
  check(config.is_object(), name, " must hold an object, got ", core::excerpt(config));
  return config;
}

// What a config has under a key, unless that is absent or null.
template <class T>
T setting(const json& config, const char* key, T usual) {
  if (!config.value(key, json()).is_null()) core::read_member("the config", config, key, usual);
  return usual;
}

// The hub's are for pixels from 0 to 1. ImageNet's are the usual ones.
data::Normalization normalization_in(const json& config, const char* mean_key, const char* std_key) {
  data::Normalization wanted{setting<std::vector<double>>(config, mean_key, {0.485, 0.456, 0.406}),
                             setting<std::vector<double>>(config, std_key, {0.229, 0.224, 0.225})};
  check(!wanted.mean.empty() && !wanted.std.empty(), "the config has an empty ", mean_key, " or ", std_key);
  for (double& value : wanted.mean) value *= 255;
  for (double& value : wanted.std) value *= 255;
  return wanted;
}

double crop_in(const json& config) {
  const double share = setting(config, "crop_pct", 0.875);
  check(share >= 0.01 && share <= 1, "the config's crop_pct must be from 0.01 to 1, got ", share);
  return share;
}

void read_timm_inputs(const json& config, nn::Checkpoint& into) {
  // Older files have these at the top.
  const json inputs = config.value("pretrained_cfg", config);
  into.input_shape = core::read_sizes("config.json", inputs, "input_size");
  into.normalization = normalization_in(inputs, "mean", "std");
  const auto filter = setting<std::string>(inputs, "interpolation", "bicubic");
  check(filter == "bicubic" || filter == "bilinear", "config.json asks for ", filter,
        " resizing, but tarn has only bilinear and bicubic");
  const auto mode = setting<std::string>(inputs, "crop_mode", "center");
  const bool stretches = mode == "squash" && crop_in(inputs) == 1;
  check(mode == "center" || stretches, "config.json asks for a ", mode, " crop of ", crop_in(inputs),
        ", but tarn has only the center crop, and a squash of the whole picture");
  into.conventions.resizing = {.crop = stretches ? 0 : crop_in(inputs), .bicubic = filter == "bicubic"};
}

// These are in a third file, without which they are those of the usual processor.
void read_transformers_inputs(const fs::path& folder, const json& config, nn::Checkpoint& into) {
  const char* file = "preprocessor_config.json";
  json inputs = exists(folder / file) ? read_config(folder, file) : json::object();
  if (inputs["size"].is_object()) inputs["size"] = inputs["size"].value("shortest_edge", inputs["size"]);
  const auto side = setting<Index>(inputs, "size", 224);
  into.input_shape = {setting<Index>(config, "num_channels", 3), side, side};
  into.normalization = setting(inputs, "do_normalize", true) ? normalization_in(inputs, "image_mean", "image_std")
                                                             : data::Normalization{{0}, {255}};
  into.conventions.resizing = {.crop = side < 384 ? crop_in(inputs) : 0,        // Large pictures are stretched.
                               .bicubic = setting(inputs, "resample", 3) == 3,  // Pillow's number for it.
                               .round_down = true};
}

// Classes that the config does not name are numbered.
std::vector<std::string> class_names(const json& config, Index count) {
  const json names = config.value("id2label", config.value("label_names", json()));
  std::vector<std::string> classes;
  for (Index i = 0; i < count; ++i) {
    const json name = names.is_object()                           ? names.value(text(i), json())
                      : names.is_array() && i < std::ssize(names) ? names[static_cast<std::size_t>(i)]
                                                                  : json();
    classes.push_back(name.is_string() ? name.get<std::string>() : text(i));
  }
  return classes;
}

// It gives the layers, and their weights under their keys.
std::pair<json, TensorMap> network_of(const json& config, const fs::path& file) {
  Layers make(load_safetensors(file));
  try {
    json layers;
    if (config.contains("architecture")) {
      const json changes = config.value("model_args", json());
      check(changes.empty(), "the architecture is changed by ", core::excerpt(changes));
      const auto pooling = setting<std::string>(config, "global_pool", "avg");
      check(pooling == "avg", "the network ends in '", pooling, "' pooling");
      layers = timm_network(setting<std::string>(config, "architecture", ""), make);
    } else {
      const json type = config.value("model_type", json());
      check(type == "resnet", "the model type is ", core::excerpt(type));
      layers = transformers_resnet(config, make);
    }
    TensorMap weights = make.take_weights(layers);
    return {layers, weights};
  } catch (const Error& error) {
    fail(error.what(), ". tarn knows ", known_architectures, ". Other networks can come as an .onnx file");
  }
}

}  // namespace
}  // namespace tarn::hub

namespace tarn::nn {

bool is_pretrained(const std::filesystem::path& folder) {
  const auto has = [&](const char* name) { return is_directory(folder) && exists(folder / name); };
  return (has("config.json") || has("model.safetensors")) && !has("last.safetensors") && !has("best.safetensors");
}

Checkpoint load_pretrained(const std::filesystem::path& folder) try {
  for (const char* name : {"config.json", "model.safetensors"})
    check(exists(folder / name), "there is no ", name,
          "; download config.json and model.safetensors from the model's page");
  const hub::json config = hub::read_config(folder, "config.json");
  const auto [layers, weights] = hub::network_of(config, folder / "model.safetensors");
  Checkpoint pretrained{training::model_text(layers),
                        weights,
                        hub::class_names(config, layers.back().value("out_features", Index{0})),
                        {}};
  if (config.contains("architecture"))
    hub::read_timm_inputs(config, pretrained);
  else
    hub::read_transformers_inputs(folder, config, pretrained);
  const Shape& shape = pretrained.input_shape;
  const auto is_in_range = [](Index size) { return size > 0 && size <= 2048; };
  check(shape.size() == 3 && std::all_of(shape.begin(), shape.end(), is_in_range) && shape[0] <= 16,
        "the input must have up to 16 channels of up to 2048x2048 pixels, got shape ", shape);
  return pretrained;
} catch (const Error& error) {
  fail(folder.string(), ": ", error.what());
} catch (const nlohmann::json::exception& error) {
  fail(folder.string(), ": the config has a value of the wrong kind: ", error.what());
}

Checkpoint with_new_head(Checkpoint pretrained, const std::vector<std::string>& classes) {
  hub::json layers = core::parse_json("with_new_head", pretrained.model);
  check(layers.is_array() && layers.size() > 1 && pretrained.onnx.empty() && !classes.empty(),
        "with_new_head: needs a list of JSON layers that ends in the old head, and some classes");
  const std::string key = text(layers.size() - 1, '.');
  std::erase_if(pretrained.weights, [&](const auto& entry) { return entry.first.starts_with(key); });
  layers.erase(layers.size() - 1);
  pretrained.model = training::model_text(layers);
  const Index features = pretrained.build()->output_shape(pretrained.input_shape.with(0, 1))[-1];

  layers.push_back({{"type", "Linear"}, {"in_features", features}, {"out_features", classes.size()}});
  pretrained.model = training::model_text(layers);
  pretrained.weights[key + "weight"] = zeros({std::ssize(classes), features});
  pretrained.weights[key + "bias"] = zeros({std::ssize(classes)});
  pretrained.classes = classes;
  pretrained.labels.clear();
  return pretrained;
}

}  // namespace tarn::nn
