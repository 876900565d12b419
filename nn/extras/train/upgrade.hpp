// All that tarn knows of the files of its earlier releases. Each function makes what one of them stored into what is
// stored today, and leaves that as it is.
#pragma once

#include "record.hpp"

namespace tarn::training {

/// The metadata of a checkpoint of format 1 or 2. Errors name `source`.
void upgrade_checkpoint(Metadata& metadata, const TensorMap& tensors, std::string_view source);

/// How the data was read, in a checkpoint or an exported file.
json upgrade_conventions(json conventions);

/// The trainer's notes in a stopped run.
json upgrade_record(json record);

/// The augmentation of a stopped run, given a batch of its data.
void upgrade_augmentation(data::Augmentation& augmentation, const data::Example& batch);

}  // namespace tarn::training
