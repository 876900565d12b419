#include "architectures.hpp"

namespace tarn::hub {

const char* const known_architectures =
    "timm's resnet, resnext, wide_resnet, seresnet and seresnext (as in resnet18, resnet50d or resnext50_32x4d), "
    "mobilenetv2, mobilenetv3_small and _large, efficientnet_b, efficientnet_lite and efficientnetv2, the last five "
    "also "
    "with tf_ in front; and the resnet of transformers";

namespace {

json halving_max_pool() { return {{"type", "MaxPool2d"}, {"kernel_size", 3}, {"stride", 2}, {"padding", 1}}; }

json residual(const json& body, const json& shortcut = json::array()) {
  return {{"type", "Residual"}, {"body", body}, {"shortcut", shortcut}};
}

json timm_resnet_block(const std::string& at, Index stride, Layers& make) {
  const json relu = plain("ReLU");
  const bool is_bottleneck = make.has(at + "conv3");
  json body = {make.conv(at + "conv1", is_bottleneck ? 1 : stride), make.norm(at + "bn1"), relu,
               make.grouped_conv(at + "conv2", is_bottleneck ? stride : 1), make.norm(at + "bn2")};
  if (is_bottleneck) append(body, {relu, make.conv(at + "conv3"), make.norm(at + "bn3")});
  if (make.has(at + "se.fc1")) body.push_back(make.gate(at + "se.fc1", "ReLU", at + "se.fc2", "Sigmoid"));

  const std::string down = at + "downsample.";
  if (make.has(down + "0")) return residual(body, {make.conv(down + "0", stride), make.norm(down + "1")});
  if (!make.has(down + "1")) return residual(body);
  const json average = {{"type", "AvgPool2d"}, {"kernel_size", stride}, {"ceil_mode", true}};
  return residual(body, {stride > 1 ? average : plain("Identity"), make.conv(down + "1"), make.norm(down + "2")});
}

json timm_resnet(Layers& make) {
  const json relu = plain("ReLU");
  json layers = json::array();
  if (make.has("conv1.0")) {  // The variants c, d, s and t begin with three small convolutions.
    append(layers, {make.conv("conv1.0", 2), make.norm("conv1.1"), relu, make.conv("conv1.3"), make.norm("conv1.4"),
                    relu, make.conv("conv1.6")});
  } else {
    layers.push_back(make.conv("conv1", 2));
  }
  append(layers, {make.norm("bn1"), relu, halving_max_pool()});
  for (Index stage = 1; stage <= 4; ++stage) {
    for (Index i = 0; make.has(text("layer", stage, '.', i, ".conv1")); ++i)
      append(layers, {timm_resnet_block(text("layer", stage, '.', i, '.'), stage > 1 && i == 0 ? 2 : 1, make), relu});
  }
  append(layers, {global_average(), plain("Flatten"), make.head("fc")});
  return layers;
}

// What the weights of a MobileNet or an EfficientNet do not show.
struct MobileFamily {
  const char* name;
  std::vector<Index> strides;  // By stage.
  const char* activation;
  Index relu_stages = 0;  // So many stages have a plain ReLU.
  const char* gate_activation = activation;
  const char* gate_squash = "Sigmoid";
};

const std::array<MobileFamily, 10> mobile_families{{
    {"mobilenetv2_", {1, 2, 2, 2, 1, 2, 1}, "ReLU6"},
    {"mobilenetv3_large_", {1, 2, 2, 2, 1, 2, 1}, "Hardswish", 3, "ReLU", "Hardsigmoid"},
    {"mobilenetv3_small_", {2, 2, 2, 1, 2, 1}, "Hardswish", 2, "ReLU", "Hardsigmoid"},
    {"mobilenetv3_large_minimal_", {1, 2, 2, 2, 1, 2, 1}, "ReLU"},
    {"mobilenetv3_small_minimal_", {2, 2, 2, 1, 2, 1}, "ReLU"},
    {"efficientnet_b", {1, 2, 2, 2, 1, 2, 1}, "SiLU"},
    {"efficientnet_lite", {1, 2, 2, 2, 1, 2, 1}, "ReLU6"},
    {"efficientnetv2_", {1, 2, 2, 2, 1, 2, 1}, "SiLU"},
    {"efficientnetv2_b", {1, 2, 2, 2, 1, 2}, "SiLU"},
    {"efficientnetv2_rw_", {1, 2, 2, 2, 1, 2}, "SiLU"},
}};

// A lone convolution, or one that expands the channels, a depthwise one, a gate, and one that projects. Of those four,
// any but the last may be missing.
json mobile_block(const std::string& at, Index stride, const json& activation, const MobileFamily& family,
                  Layers& make) {
  const Index channels = make.channels();
  Index norms = 0;
  const auto next_norm = [&] { return make.norm(text(at, "bn", ++norms)); };
  json body = json::array();
  const bool expands = make.has(at + "conv_pwl");
  if (make.has(at + "conv")) {
    append(body, {make.conv(at + "conv", stride), next_norm(), activation});
  } else {
    if (make.has(at + "conv_exp")) {
      append(body, {make.conv(at + "conv_exp", stride), next_norm(), activation});
    } else {
      if (expands) append(body, {make.conv(at + "conv_pw"), next_norm(), activation});
      append(body, {make.grouped_conv(at + "conv_dw", stride), next_norm(), activation});
    }
    if (make.has(at + "se.conv_reduce"))
      body.push_back(
          make.gate(at + "se.conv_reduce", family.gate_activation, at + "se.conv_expand", family.gate_squash));
    append(body, {make.conv(at + (expands ? "conv_pwl" : "conv_pw")), next_norm()});
  }
  return stride == 1 && make.channels() == channels ? residual(body) : body;
}

json timm_mobile(const MobileFamily& family, Layers& make) {
  const json activation = plain(family.activation);
  json layers = {make.conv("conv_stem", 2), make.norm("bn1"), activation};
  for (Index stage = 0; stage < std::ssize(family.strides); ++stage) {
    for (Index i = 0; make.has(text("blocks.", stage, '.', i, ".bn1")); ++i) {
      layers.push_back(mobile_block(text("blocks.", stage, '.', i, '.'), i == 0 ? family.strides.data()[stage] : 1,
                                    stage < family.relu_stages ? plain("ReLU") : activation, family, make));
    }
  }
  if (make.has("bn2"))
    append(layers, {make.conv("conv_head"), make.norm("bn2"), activation, global_average()});
  else
    append(layers, {global_average(), make.conv("conv_head"), activation});
  append(layers, {plain("Flatten"), make.head("classifier")});
  return layers;
}

// Whether the name has this start, and then only letters that stand for a size. Other endings, such as `_gn`, stand for
// layers of another kind.
bool is_sized(std::string_view name, std::string_view start, std::string_view letters) {
  return name.starts_with(start) && name.size() > start.size() &&
         name.find_first_not_of(text("0123456789", letters), start.size()) == std::string_view::npos;
}

}  // namespace

json timm_network(const std::string& architecture, Layers& make) {
  for (const char* start : {"resnet", "resnext", "wide_resnet", "seresnet", "seresnext"}) {
    if (is_sized(architecture, start, "cdstx_")) return timm_resnet(make);
  }
  make.pads_as_tensorflow = architecture.starts_with("tf_");
  if (make.pads_as_tensorflow) make.eps = 1e-3;
  for (const MobileFamily& family : mobile_families) {
    if (is_sized(architecture.substr(make.pads_as_tensorflow ? 3 : 0), family.name, "dtsmlx"))
      return timm_mobile(family, make);
  }
  fail("the architecture is ", core::excerpt(architecture));
}

json transformers_resnet(const json& config, Layers& make) {
  check(config.value("hidden_act", json("relu")) == "relu", "the activation is ",
        core::excerpt(config.value("hidden_act", json())));
  const auto is_set = [&](const char* key) { return config.value(key, json()) == true; };
  const std::string root = make.has("embedder.embedder.convolution") ? "" : "resnet.";
  const auto conv_and_norm = [&](const std::string& name, Index stride) {
    return json{make.conv(name + ".convolution", stride), make.norm(name + ".normalization")};
  };
  const json relu = plain("ReLU");
  json layers = {conv_and_norm(root + "embedder.embedder", 2), relu, halving_max_pool()};
  const auto block = [&](Index stage, Index i) { return text(root, "encoder.stages.", stage, ".layers.", i, '.'); };
  for (Index stage = 0; make.has(block(stage, 0) + "layer.0.convolution"); ++stage) {
    for (Index i = 0; make.has(block(stage, i) + "layer.0.convolution"); ++i) {
      const std::string at = block(stage, i);
      const Index stride = i == 0 && (stage > 0 || is_set("downsample_in_first_stage")) ? 2 : 1;
      const bool is_bottleneck = make.has(at + "layer.2.convolution");
      const bool strides_first = !is_bottleneck || is_set("downsample_in_bottleneck");
      json body = {conv_and_norm(at + "layer.0", strides_first ? stride : 1), relu,
                   conv_and_norm(at + "layer.1", strides_first ? 1 : stride)};
      if (is_bottleneck) append(body, {relu, conv_and_norm(at + "layer.2", 1)});
      const bool projects = make.has(at + "shortcut.convolution");
      append(layers, {projects ? residual(body, conv_and_norm(at + "shortcut", stride)) : residual(body), relu});
    }
  }
  append(layers, {global_average(), plain("Flatten"), make.head("classifier.1")});
  return layers;
}

}  // namespace tarn::hub
