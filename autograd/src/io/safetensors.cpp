// The length of a JSON header in 8 bytes, the header, and then the data of all arrays without gaps.
#include <tarn/autograd/safetensors.hpp>
#include <tarn/core/file.hpp>
#include <tarn/core/json.hpp>
#include <tarn/core/stored.hpp>

#include <cstring>

namespace tarn {
namespace {

using core::StoredType;
using nlohmann::json;

constexpr std::uint64_t longest_header = 100'000'000;
constexpr const char* metadata_key = "__metadata__";

// The first five are tarn's own, in the order of DType.
constexpr std::array<std::pair<std::string_view, StoredType>, 13> types{{
    {"BOOL", {StoredType::boolean, 1}},
    {"U8", {StoredType::unsigned_integer, 1}},
    {"I64", {StoredType::signed_integer, 8}},
    {"F32", {StoredType::floating, 4}},
    {"F64", {StoredType::floating, 8}},
    {"F16", {StoredType::floating, 2}},
    {"BF16", {StoredType::brain_float, 2}},
    {"I8", {StoredType::signed_integer, 1}},
    {"I16", {StoredType::signed_integer, 2}},
    {"I32", {StoredType::signed_integer, 4}},
    {"U16", {StoredType::unsigned_integer, 2}},
    {"U32", {StoredType::unsigned_integer, 4}},
    {"U64", {StoredType::unsigned_integer, 8}},
}};

struct Entry {
  Index begin, end;
  std::string name, place;
  Shape shape;
  StoredType type;
};

Entry read_entry(std::string_view source, const std::string& name, const json& entry) {
  const std::string place = std::string(source) + ": tensor " + core::excerpt(name);
  check(entry.is_object() && entry.contains("dtype") && entry["dtype"].is_string(), place, ": needs a \"dtype\"");
  const auto* type = std::find_if(types.begin(), types.end(),
                                  [&](const auto& t) { return t.first == entry["dtype"].get<std::string>(); });
  if (type == types.end()) fail(place, ": the dtype ", core::excerpt(entry["dtype"]), " is not supported");
  const Shape offsets = core::read_sizes(place, entry, "data_offsets");
  check(offsets.size() == 2 && offsets[0] <= offsets[1], place, ": data_offsets must be a start and an end, got ",
        offsets);
  return {offsets[0], offsets[1], name, place, core::read_sizes(place, entry, "shape"), type->second};
}

// Takes the header off the front of `bytes`.
json take_header(std::string_view source, std::string_view& bytes) {
  const bool braced = bytes.size() > 8 && bytes[8] == '{';
  check(braced || !(bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02")), source,
        ": this is a PyTorch pickle or a ZIP archive, not safetensors; convert it in Python with "
        "safetensors.torch.save_file(torch.load(path), 'model.safetensors')");
  check(bytes.size() > 8, source, ": ", bytes.size(), " bytes are too few for safetensors; the file is cut off");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  check(length <= longest_header, source,
        braced ? ": " : ": not a safetensors file: ", "the header is limited to 100 MB, but claims ", length, " bytes");
  check(length <= bytes.size() - 8, source, ": the header needs ", length, " bytes, but there are ", bytes.size() - 8,
        "; the file is cut off");
  json header = core::parse_json(source, bytes.substr(8, length));
  check(header.is_object(), source, ": the header must be a JSON object");
  bytes.remove_prefix(8 + length);
  return header;
}

}  // namespace

TensorMap parse_safetensors(std::string_view bytes, Metadata* metadata, std::string_view source) {
  const json header = take_header(source, bytes);
  Metadata notes;
  std::vector<Entry> entries;
  for (const auto& [name, value] : header.items()) {
    if (name != metadata_key) {
      entries.push_back(read_entry(source, name, value));
      continue;
    }
    for (const auto& [key, note] : value.items()) {
      check(value.is_object() && note.is_string(), source, ": metadata must map names to strings");
      notes[key] = note.get<std::string>();
    }
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return std::tie(a.begin, a.end) < std::tie(b.begin, b.end); });
  TensorMap tensors;
  Index end = 0;
  for (const Entry& entry : entries) {
    check(entry.begin == end, entry.place, ": starts at byte ", entry.begin, ", but the one before ends at ", end,
          "; tensors must tile the data exactly");
    end = entry.end;
    check(end <= std::ssize(bytes), entry.place, ": ends at byte ", end, ", but the data has ", bytes.size(),
          "; the file is cut off");
    tensors[entry.name] =
        Tensor(core::decode(entry.place, {bytes.data() + entry.begin, bytes.data() + end}, entry.shape, entry.type));
  }
  check(end == std::ssize(bytes), source, ": ", std::ssize(bytes) - end, " bytes follow the last tensor");
  if (metadata != nullptr) *metadata = std::move(notes);
  return tensors;
}

TensorMap load_safetensors(const std::filesystem::path& path, Metadata* metadata) {
  return parse_safetensors(core::read_file(path), metadata, path.string());
}

void save_safetensors(const std::filesystem::path& path, const TensorMap& tensors, const Metadata& metadata) {
  json header = json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  std::size_t values = 2 + metadata.size();
  std::vector<Array> order;
  Index end = 0;
  for (const Index size : {8, 4, 1}) {  // Wide types first, so that each array is aligned.
    for (const auto& [name, tensor] : tensors) {
      check(tensor.defined(), path.string(), ": the tensor '", name, "' is undefined");
      const Array& array = tensor.array();
      if (size_of(array.dtype()) != size) continue;
      check(name != metadata_key, path.string(), ": a tensor cannot be named ", name);
      const Index begin = std::exchange(end, end + array.numel() * size);
      header[name] = {{"dtype", types.at(static_cast<std::size_t>(array.dtype())).first},
                      {"shape", std::vector(array.shape().begin(), array.shape().end())},
                      {"data_offsets", {begin, end}}};
      values += 6 + static_cast<std::size_t>(array.rank());
      order.push_back(array);
    }
  }
  check(values <= core::most_json_values, path.string(), ": the header may hold at most ", core::most_json_values,
        " values, but these ", order.size(), " tensors need ", values);
  std::string head;
  try {
    head = header.dump();
  } catch (const json::type_error&) {
    fail(path.string(), ": tensor names and metadata must be UTF-8");
  }
  head.append((8 - head.size() % 8) % 8, ' ');
  const std::uint64_t length = head.size();
  check(length <= longest_header, path.string(), ": the header is limited to 100 MB, but needs ", length, " bytes");
  core::write_file(path, [&](const core::Write& write) {
    write({reinterpret_cast<const char*>(&length), 8});
    write(head);
    for (const Array& array : order) write(core::bytes_of(array.contiguous()));
  });
}

}  // namespace tarn
