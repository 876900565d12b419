// Files that are decoded as they are needed: pictures, sounds and masks.
#pragma once

#include <atomic>
#include <mutex>

#include "../terminal/terminal.hpp"
#include "readers.hpp"

namespace tarn::data {

/// The bytes that are left for decoded files, of all parts together.
using ByteBudget = std::atomic<Index>;

/// Gives each file's tensor as an example's input, and keeps as many as the budget allows.
class MediaFiles : public Dataset {
 public:
  MediaFiles(Index count, std::function<Tensor(Index)> decode, std::shared_ptr<ByteBudget> budget)
      : decode_(std::move(decode)), kept_(static_cast<std::size_t>(count)), budget_(std::move(budget)) {}

  Index size() const override { return std::ssize(kept_); }
  Example get(Index i) const override;
  Example known_batch(const std::vector<Index>& positions) const override;

  mutable std::atomic<bool> is_checked = false;  ///< All have been read, and none was damaged.

 private:
  Tensor kept(Index i) const;

  std::function<Tensor(Index)> decode_;
  mutable std::vector<Tensor> kept_;
  std::shared_ptr<ByteBudget> budget_;
  mutable std::mutex mutex_;
};

/// Calls `read` for so many files on all threads, and gives the messages of those for which it throws.
Faults faults_of(Index count, const std::function<void(Index)>& read, terminal::Tally& tally);

/// A picture or a sound with the channels, and unless it is tiled the size, that the options give.
Tensor decode_media(const std::string& path, std::string_view bytes, const OpenOptions& options);

/// Makes the parts' masks from their `mask_files`, and settles the classes. Returns the sizes of those without a fault.
std::vector<Shape> read_masks(const std::string& source, Reading& reading, const std::shared_ptr<ByteBudget>& budget);

}  // namespace tarn::data
