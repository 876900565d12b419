#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <tarn/tarn.hpp>

#include <cmath>
#include <limits>

using namespace tarn;

/// What the checks below give when nothing is wrong. Comparing with it makes Catch2 print what is.
inline const char* const fine = "";

inline const std::filesystem::path sample_files = TARN_SOURCE_DIR "/tests/files";

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Empty if the shapes are equal, NaNs and infinities match, and other values differ each by at most `tolerance` times
/// its own expected size, or times `least_scale` if that is more: the size of the terms, where a sum may cancel.
/// Otherwise it describes the first difference.
std::string difference(const Tensor& got, const Tensor& expected, double tolerance, double least_scale = 0);
#define CHECK_CLOSE(...) CHECK(difference(__VA_ARGS__) == fine)

/// For results of sums, which may cancel: an element that is smaller than the mean size is held to that.
std::string difference_of_sums(const Tensor& got, const Tensor& expected, double tolerance);
#define CHECK_SUMS(...) CHECK(difference_of_sums(__VA_ARGS__) == fine)

/// The message of the tarn::Error that `f` throws, if it lacks any of `parts`. Empty if it has them all.
std::string wrong_error(const std::function<void()>& f, const std::vector<std::string>& parts);
#define CHECK_ERROR(expression, ...) CHECK(wrong_error([&] { static_cast<void>(expression); }, {__VA_ARGS__}) == fine)

inline bool mentions(const std::string& whole, const std::string& part) {
  return whole.find(part) != std::string::npos;
}

/// Calls `body` under each SIMD level that the CPU has.
void on_each_level(const std::function<void()>& body);

/// Sets the level and thread count for a scope.
class Using {
 public:
  explicit Using(const std::string& level, int threads = num_threads());
  Using(const Using&) = delete;
  Using& operator=(const Using&) = delete;
  ~Using();

 private:
  std::string level_ = simd_level();
  int threads_ = num_threads();
};

/// The same values as a planar array, a channels-last one, and a view with gaps and an offset.
std::vector<Tensor> in_each_layout(const Tensor& x);

/// A model of examples/models/.
std::unique_ptr<nn::Layer> example_model(const std::string& name);

/// A file of tests/reference/, or of the folder TARN_FIXTURES, in which `generate.py --live` puts new cases.
struct Fixture {
  explicit Fixture(const std::string& name);
  /// Undefined if there is no such key.
  Tensor operator[](const std::string& key) const;
  TensorMap under(const std::string& prefix) const;

  Metadata metadata;
  TensorMap tensors;
};

/// Seeded choices for property tests.
struct Dice {
  Index between(Index low, Index high) { return low + stream.below(high - low + 1); }
  bool one_in(Index n) { return stream.below(n) == 0; }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[stream.below(std::ssize(options))];
  }

  RandomState stream;
};

/// A new folder that is removed again.
struct TemporaryFolder {
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  /// Writes a file, with any folders on the way, and returns its path.
  std::filesystem::path put(const std::string& name, std::string_view bytes) const;

  std::filesystem::path path;
};
