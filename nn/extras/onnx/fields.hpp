// The numbers of the fields that tarn uses, for each message of onnx.proto.
#pragma once

#include <cstdint>

namespace tarn::onnx::field {

// clang-format off
namespace model { enum : std::uint32_t { ir_version = 1, producer = 2, doc = 6, graph = 7, opset = 8, metadata = 14 }; }
namespace opset { enum : std::uint32_t { domain = 1, version = 2 }; }
namespace entry { enum : std::uint32_t { key = 1, value = 2 }; }
namespace graph { enum : std::uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse = 15 }; }
namespace node { enum : std::uint32_t { input = 1, output = 2, name = 3, op = 4, attribute = 5, domain = 7 }; }
namespace attribute {
enum : std::uint32_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, type = 20 };
}
namespace tensor {
enum : std::uint32_t {
  dims = 1, type = 2, floats = 4, int32s = 5, int64s = 7, name = 8, raw = 9, doubles = 10, uint64s = 11, external = 13
};
}
namespace port { enum : std::uint32_t { name = 1, type = 2 }; }
namespace type { enum : std::uint32_t { tensor = 1 }; }
namespace tensor_type { enum : std::uint32_t { element = 1, shape = 2 }; }
namespace shape { enum : std::uint32_t { dim = 1 }; }
namespace dim { enum : std::uint32_t { value = 1, name = 2 }; }

/// The values of an attribute's `type`.
namespace holds { enum : std::int64_t { f = 1, i = 2, s = 3, t = 4, g = 5, floats = 6, ints = 7, strings = 8 }; }
// clang-format on

}  // namespace tarn::onnx::field
