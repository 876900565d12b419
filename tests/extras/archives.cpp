
#include "data_support.hpp"
#include "formats/formats.hpp"

namespace {

std::filesystem::path sample_archive(const char* name) { return sample_files / "archives" / name; }

}  // namespace

TEST_CASE("tables, arrays and benchmarks are read from an archive as from a folder") {
  const data::Source table = data::open(sample_archive("table.zip"));
  CHECK(all_of(table.train).input.to_vector<int>() == std::vector{1, 2});
  CHECK(numbers_of(table.test) == std::vector{1});
  CHECK_CLOSE(all_of(data::open(sample_archive("arrays.zip")).train).input, arange(24).reshape({12, 2}), 0);
  CHECK(numbers_of(data::open(sample_archive("cifar.tar.gz")).train) == std::vector{7});
  const data::Source idx = data::open(sample_archive("idx.zip"));
  CHECK(all_of(idx.train).input.to_vector<int>() == std::vector{8, 9});
  CHECK(numbers_of(idx.train) == std::vector{1, 0});
}

TEST_CASE("an archive that is damaged, cut off or too large is refused") {
  const TemporaryFolder folder;
  const auto open_bytes = [&](std::string_view bytes) { return data::open(folder.put("pets", bytes)); };
  CHECK_ERROR(data::open(sample_archive("vast.tar.gz")), "vast.tar.gz", "'cat/vast.png'", "1032 times");
  CHECK_ERROR(data::open(sample_archive("bomb.zip")), "1.png", "past its declared size of 10 bytes");
  const std::string packed = core::read_file(sample_archive("photos.tar.gz"));
  std::string stored = core::read_file(sample_archive("backslashes.zip"));
  for (const std::string& whole : {packed, stored}) {
    for (std::size_t size = 10; size < whole.size(); size += 29)
      CHECK_ERROR(open_bytes(whole.substr(0, size)), "pets", "cut off");
  }
  std::string wrong_checksum = packed;
  ++wrong_checksum[packed.size() - 6];
  CHECK_ERROR(open_bytes(wrong_checksum), "pets", "damaged");
  ++stored[100];
  CHECK_ERROR(open_bytes(stored), "2.png", "damaged");

  // Between two members too.
  const std::string tar(formats::gunzip("tar", packed)());
  for (std::size_t size = 512; size <= tar.find_last_not_of('\0') + 512; size += 512)
    CHECK_ERROR(open_bytes(tar.substr(0, size)), "pets", "cut off");
}

#ifdef TARN_HAS_PNG
TEST_CASE("class folders are read from an archive, and nothing is written") {
  const Tensor plain = load_image(sample_files / "rgb.png");
  const Tensor expected = stack({plain, load_image(sample_files / "alpha.png"), plain});
  for (const char* name : {"photos.zip", "backslashes.zip", "photos.tar.gz"}) {
    INFO(name);
    const TemporaryFolder folder;
    const std::filesystem::path archive = folder.put(name, core::read_file(sample_archive(name)));
    for (const data::Source& source : {data::open(archive), data::open(folder.path)}) {
      CHECK(source.classes == Strings{"cat", "été"});
      CHECK(numbers_of(source.train) == std::vector{0, 1, 1});
      CHECK_CLOSE(all_of(source.train).input, expected, 0);
      CHECK(source.train.names[0].starts_with(archive.string()));
      CHECK(source.train.read_file(source.train.names[0]) == core::read_file(sample_files / "rgb.png"));
      CHECK(std::distance(std::filesystem::recursive_directory_iterator(folder.path), {}) == 1);
    }
  }
  CHECK(data::open(sample_archive("listed.zip")).classes == Strings{"x", "y"});
}

TEST_CASE("an archive for each part can be trained on") {
  const TemporaryFolder folder;
  folder.put("train.zip", core::read_file(sample_archive("photos.zip")));
  folder.put("test.tar.gz", core::read_file(sample_archive("photos.tar.gz")));
  const data::Source source = data::open(folder.path);
  CHECK(numbers_of(source.test) == std::vector{0, 1, 1});
  nn::Sequential model(nn::Flatten(), nn::Linear(420, 2));
  CHECK_NOTHROW(nn::fit(model, source, {.epochs = 1, .quiet = true}));
}

TEST_CASE("no member of an archive leads out of it") {
  const data::Source source = data::open(sample_archive("odd.tar.gz"));
  CHECK(numbers_of(source.train) == std::vector{0, 0, 0, 1});
  for (const Index link : {1, 2})
    CHECK_CLOSE(source.train.examples->get(link).input, load_image(sample_files / "alpha.png"), 0);
  CHECK(says(source, "3 special files"));
  CHECK(says(source, "would lie outside it: dog/../../out.png"));
}
#endif
