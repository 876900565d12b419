// Decoding through libsndfile, and bringing a sound to other channels and another rate.
#include "sound.hpp"

#include <tarn/autograd/create.hpp>
#include <tarn/autograd/loops.hpp>
#include <tarn/autograd/math.hpp>
#include <tarn/core/file.hpp>

#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>

#ifdef TARN_HAS_SNDFILE
#include <sndfile.h>
#endif

namespace tarn::formats {
namespace {

constexpr Index most_samples = Index{1} << 29, highest_rate = 1'000'000;

#ifdef TARN_HAS_SNDFILE

class SoundReader {
 public:
  SoundReader(std::string_view source, std::string_view bytes) : bytes_(bytes) {
    static SF_VIRTUAL_IO calls{on_size, on_seek, on_read, nullptr, on_tell};
    static std::mutex mutex;  // The library has one place for the cause of any failure to open.
    const std::lock_guard lock(mutex);
    file.reset(sf_open_virtual(&calls, SFM_READ, &info, this));
    check(file != nullptr, source, ": not a WAV, FLAC or Ogg sound that can be read: ", sf_strerror(nullptr));
  }

  // libsndfile reads what is left of a WAV without complaint. Programs that write to a pipe claim 2 GB or more.
  bool is_cut_off() const {
    SF_CHUNK_INFO chunk{"data", 4, 0, nullptr};
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file.get(), &chunk);
    return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR && chunk.datalen > bytes_.size() &&
           chunk.datalen < 0x7FFF0000;
  }

  SF_INFO info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file{nullptr, sf_close};

 private:
  static SoundReader& of(void* reader) { return *static_cast<SoundReader*>(reader); }
  static sf_count_t on_size(void* reader) { return std::ssize(of(reader).bytes_); }
  static sf_count_t on_tell(void* reader) { return of(reader).at_; }
  static sf_count_t on_seek(sf_count_t offset, int whence, void* reader) {
    const sf_count_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? on_tell(reader) : on_size(reader);
    return of(reader).at_ = from + std::clamp(offset, -from, on_size(reader) - from);
  }
  static sf_count_t on_read(void* into, sf_count_t count, void* reader) {
    SoundReader& self = of(reader);
    count = std::clamp<sf_count_t>(count, 0, on_size(reader) - self.at_);
    std::copy_n(self.bytes_.data() + self.at_, count, static_cast<char*>(into));
    self.at_ += count;
    return count;
  }

  std::string_view bytes_;
  sf_count_t at_ = 0;
};

// A piece at a time, as the header's count may be false.
Sound as_stored(std::string_view source, std::string_view bytes) {
  const SoundReader reader(source, bytes);
  const Index channels = reader.info.channels;
  std::vector<float> samples, piece(static_cast<std::size_t>(4096 * channels));
  while (const sf_count_t count = sf_read_float(reader.file.get(), piece.data(), std::ssize(piece))) {
    check(std::ssize(samples) + count <= most_samples, source, ": a sound is limited to 2^29 samples");
    samples.insert(samples.end(), piece.data(), piece.data() + count);
  }
  const Index length = std::ssize(samples) / channels;
  // A FLAC that was written to a pipe leaves its length open.
  const int format = reader.info.format & SF_FORMAT_TYPEMASK;
  const bool is_short = length < reader.info.frames && (format != SF_FORMAT_FLAC || reader.info.frames < SF_COUNT_MAX);
  check(!is_short && !reader.is_cut_off() && sf_error(reader.file.get()) == SF_ERR_NO_ERROR, source,
        ": the sound is damaged or cut off after ", length, " samples");
  return {from_vector(samples, {length, channels}).transpose(0, 1), reader.info.samplerate};
}

#else

Sound as_stored(std::string_view source, std::string_view) {
  fail(source, ": this build of tarn cannot read sounds; install libsndfile (libsndfile1-dev) and build again");
}

#endif

// Each new sample is a sum of its old neighbours, weighted by a sinc under a Hann window. The sinc lets through only
// what both rates can hold. New samples fall between the old in a pattern that repeats, and so do the weights.
Tensor resampled(const Tensor& samples, Index from, Index to) {
  constexpr double zero_crossings = 6, rolloff = 0.99, pi = std::numbers::pi;
  const double cutoff = rolloff * static_cast<double>(std::min(from, to)) / static_cast<double>(from);
  const auto reach = static_cast<Index>(std::ceil(zero_crossings / cutoff));
  const Index length = samples.size(1), period = to / std::gcd(from, to);
  Tensor result = zeros({samples.size(0), core::ceil_div(length * to, from)});
  const auto in = samples.accessor<float, 2>();
  const auto out = result.mutable_accessor<float, 2>();
  std::vector<double> weights;
  for (Index phase = 0; phase < std::min(period, result.size(1)); ++phase) {
    const double between = static_cast<double>(phase * from % to) / static_cast<double>(to);
    weights.clear();
    for (Index tap = -reach; tap <= reach; ++tap) {
      const double t = std::clamp((static_cast<double>(tap) - between) * cutoff, -zero_crossings, zero_crossings);
      const double sinc = t == 0 ? 1 : std::sin(pi * t) / (pi * t);
      weights.push_back(cutoff * sinc * std::pow(std::cos(pi * t / zero_crossings / 2), 2));
    }
    for (Index channel = 0; channel < samples.size(0); ++channel) {
      for (Index i = phase, count = result.size(1); i < count; i += period) {
        const Index first = i * from / to - reach, end = std::min(first + std::ssize(weights), length);
        double sum = 0;
        for (Index at = std::max<Index>(first, 0); at < end; ++at) sum += weights.data()[at - first] * in[channel][at];
        out[channel][i] = static_cast<float>(sum);
      }
    }
  }
  return result;
}

}  // namespace

bool looks_like_sound(std::string_view bytes) {
  const bool is_wav = (bytes.starts_with("RIFF") || bytes.starts_with("RF64")) && bytes.find("WAVE") == 8;
  return is_wav || bytes.starts_with("fLaC") || bytes.starts_with(std::string_view("OggS\0", 5));
}

Sound decode_sound(std::string_view source, std::string_view bytes, const SoundOptions& wanted) {
  check(!bytes.empty(), source, ": the file is empty");
  auto [samples, rate] = as_stored(source, bytes);
  check(samples.numel() > 0, source, ": the sound has no samples");
  check(isfinite(samples).all().item<bool>(), source, ": the sound holds NaN or an infinity");
  const Index stored = samples.size(0), channels = wanted.channels > 0 ? wanted.channels : stored;
  check(channels == stored || channels == 1 || stored == 1, source, ": the sound has ", stored,
        " channels, which cannot be made into ", channels);
  const Index new_rate = wanted.sample_rate > 0 ? wanted.sample_rate : rate;
  check(std::max(rate, new_rate) <= highest_rate, source, ": a sample rate is limited to ", highest_rate, " Hz, got ",
        std::max(rate, new_rate));
  check(samples.size(1) * new_rate / rate <= most_samples / channels, source,
        ": a sound is limited to 2^29 samples, which this one passes at ", new_rate, " Hz");
  if (channels < stored) samples = samples.mean(0, true);
  if (new_rate != rate) samples = resampled(samples, rate, new_rate);
  return {samples.expand({channels, samples.size(1)}).contiguous(), new_rate};
}

}  // namespace tarn::formats

tarn::Sound tarn::load_sound(const std::filesystem::path& path, const SoundOptions& options) {
  check(options.channels >= 0 && options.sample_rate >= 0,
        "load_sound: the channels and the rate must not be negative, got ", options.channels, " and ",
        options.sample_rate);
  return formats::decode_sound(path.string(), core::read_file(path), options);
}
