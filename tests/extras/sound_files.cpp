#include <tarn/core/file.hpp>

#include <numbers>

#include "data_support.hpp"

namespace {

const std::filesystem::path sounds = sample_files / "sounds";

}  // namespace

#ifdef TARN_HAS_SNDFILE

// libsndfile 1.2 keeps 6 KB of libvorbis's when it refuses an Ogg header, and gives no handle with which to free them.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libvorbis.so"; }

TEST_CASE("A tone reads the same in each format and depth") {
  const Tensor tone = sin(arange(800, float32) * (2 * std::numbers::pi * 440 / 8000));
  for (const auto& [name, tolerance] : {std::pair("tone-8.wav", 1e-2), std::pair("tone-16.wav", 1e-4),
                                        std::pair("tone-24.wav", 1e-4), std::pair("tone-16.flac", 1e-4)}) {
    INFO(name);
    const Sound stereo = load_sound(sounds / name);
    CHECK(stereo.sample_rate == 8000);
    CHECK_CLOSE(stereo.samples, stack({0.6 * tone, 0.2 * tone}), tolerance, 1);
    CHECK_CLOSE(load_sound(sounds / name, {.channels = 1}).samples[0], 0.4 * tone, tolerance, 1);
  }
  CHECK(abs(load_sound(sounds / "tone-vorbis.ogg").samples[0] - 0.6 * tone).mean().item<double>() < 0.03);
  CHECK_ERROR(load_sound(sounds / "tone-16.wav", {.channels = 3}), "tone-16.wav", "2 channels", "into 3");
}

TEST_CASE("Another rate gives torchaudio's samples") {
  const Fixture torchaudio("sounds.safetensors");
  for (const auto& [from, to] : {std::pair(8000, 16000), std::pair(44100, 16000), std::pair(16000, 22050)}) {
    const Sound sound = load_sound(sounds / text("noise-", from, ".wav"), {.sample_rate = to});
    CHECK_CLOSE(sound.samples, torchaudio[text(from, '.', to)], 1e-5, 1);
  }
}

TEST_CASE("A sound that is cut off anywhere is refused by name") {
  const TemporaryFolder folder;
  for (const std::string name : {"tone-16.wav", "tone-16.flac", "tone-vorbis.ogg"}) {
    const std::string bytes = core::read_file(sounds / name);
    for (std::size_t tenths = 0; tenths < 10; ++tenths) {
      INFO(tenths);
      CHECK_ERROR(load_sound(folder.put(name, bytes.substr(0, bytes.size() * tenths / 10))), name);
    }
  }
  // A program that writes to a pipe cannot go back to fill in the size.
  std::string streamed = core::read_file(sounds / "tone-16.wav");
  streamed.replace(streamed.find("data") + 4, 4, "\xFF\xFF\xFF\xFF");
  CHECK(load_sound(folder.put("streamed.wav", streamed)).samples.shape() == Shape{2, 800});
}

TEST_CASE("Sounds of any rate and length are examples where pictures can be") {
  const TemporaryFolder folder;
  const auto put = [&](const char* name, const char* sound) { folder.put(name, core::read_file(sounds / sound)); };
  put("hum/a.wav", "tone-16.wav");
  put("hum/b.FLAC", "tone-16.flac");
  put("hum/no-ending", "tone-vorbis.ogg");
  put("hiss/c.wav", "noise-16000.wav");
  put("hiss/d.wav", "tone-8.wav");
  folder.put("hiss/cover.png", "");
  const data::Source source = data::open(folder.path);
  CHECK(source.classes == Strings{"hiss", "hum"});
  CHECK(source.conventions.sample_rate == 8000);
  CHECK(source.shape == Shape{1, 800});
  CHECK(source.train.examples->get(0).input.shape() == Shape{1, 75});
  CHECK(says(source, "1 image beside this data: hiss/cover.png"));
  CHECK(data::example_sheet(source).dim() == 3);

  const auto table = folder.put("pitch.csv", "file,hertz\nhum/a.wav,440.5\nc.wav,0.25\n");
  CHECK(data::open(table, {.label = "hertz"}).train.examples->get(0).target.item<double>() == 440.5);

  std::filesystem::remove(table);
  folder.put("hum/broken.wav", "RIFF");
  folder.put("hiss/empty.ogg", "");
  CHECK_ERROR(data::check_images(data::open(folder.path)), "2 examples", "broken.wav", "empty.ogg");
  CHECK(data::open(folder.path, {.skip_damaged = true}).train.size() == 5);

  folder.put("hum/cover.png", "");
  CHECK(data::open(folder.path).format == "images");
  CHECK(data::open(folder.path, {.shape = {1, 500}}).format == "sounds");
}

#else

TEST_CASE("Without libsndfile, a sound says what is missing") {
  CHECK_ERROR(load_sound(sounds / "tone-16.wav"), "tone-16.wav", "libsndfile");
}

#endif
