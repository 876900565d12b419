#include <tarn/core/formats.hpp>
#include <tarn/tarn.hpp>

#include <sys/mman.h>
#include <unistd.h>
#include <regex>

#include "io/codecs.hpp"
#include "targets.hpp"

using namespace tarn;

void fuzz_idx(std::string_view bytes) { Tensor(core::parse_idx("idx", bytes)).clone(); }

void fuzz_npy(std::string_view bytes) { Tensor(core::parse_npy("npy", bytes)).clone(); }

void fuzz_npz(std::string_view bytes) {
  const core::Npz archive("npz", std::string(bytes));
  for (const std::string& name : archive.names()) archive.read(name);
}

void fuzz_safetensors(std::string_view bytes) {
  for (const auto& entry : parse_safetensors(bytes)) entry.second.clone();
}

void fuzz_exif(std::string_view bytes) {
  const int orientation = core::exif_orientation(bytes);
  if (orientation < 1 || orientation > 8) throw std::logic_error(text("orientation ", orientation));
}

// The length picks the options, so that any CSV file is a seed as it is.
void fuzz_csv(std::string_view bytes) {
  static const int file = memfd_create("table", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) std::abort();
  const std::vector<data::OpenOptions> options{{},
                                               {.label = "first"},
                                               {.label = "b"},
                                               {.label = "none", .labelled = false},
                                               {.shape = {1, 2}, .labelled = false},
                                               {.classes = {"cat", "dog"}, .columns = {"b", "a"}},
                                               {.shape = {2}, .columns = {"a", "b"}, .labelled = false}};
  const data::Source source = data::open(text("/proc/self/fd/", file), options[bytes.size() % options.size()]);
  if (source.train.examples) source.train.examples->get(source.train.examples->size() - 1);
}

void fuzz_model(std::string_view bytes) {
  // A valid model may fill the memory or run for hours, which is no fault. Sizes from 10^13 on must be refused.
  static const std::regex costly(R"((^|[^\d.])\d{3,13}(?!\d)|\d[eE]\+?0*1?\d(?!\d))");
  if (std::regex_search(bytes.begin(), bytes.end(), costly)) return;
  const auto model = nn::from_json(bytes);
  static const std::regex costly_to_run(R"((^|[^\d.])\d\d(?!\d))");
  if (std::regex_search(bytes.begin(), bytes.end(), costly_to_run)) return;
  for (const Shape& shape : {Shape{2, 1, 6, 5}, Shape{2, 1, 9}, Shape{2, 1, 3, 4, 2}, Shape{2, 3}}) {
    try {
      const Tensor y = (*model)(ones(shape).requires_grad_());
      if (y.requires_grad()) y.sum().backward();
    } catch (const Error&) {
      continue;
    }
  }
}
