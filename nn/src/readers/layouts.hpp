// The ways in which a folder holds a data set. Each rule returns false if the folder is not laid out its way.
#pragma once

#include "tree.hpp"

namespace tarn::data {

/// train/cat/1.png and test/cat/2.png, or cat/train/1.png and cat/test/2.png.
bool read_split_folders(const Folder& folder, Reading& reading);
/// cat/1.png and dog/2.png.
bool read_class_folders(const Folder& folder, Reading& reading);
/// Images, and those of these tables that have their names and labels.
bool read_listed_images(const Folder& folder, const Strings& tables, Reading& reading);

/// Whether the folders of images in this one could be classes, or parts with classes.
bool could_hold_classes(const Folder& folder);

}  // namespace tarn::data
