// The ways in which a folder holds pictures, or sounds in their place. Each rule lists the parts' files and labels, or
// returns false if the folder is not laid out its way.
#pragma once

#include "tree.hpp"

namespace tarn::data {

using Folders = std::vector<const Folder*>;

/// cat/1.png and dog/2.png.
bool list_class_folders(const Folder& folder, Reading& reading);
/// train/cat/1.png and test/cat/2.png.
bool list_parts_of_classes(const Folder& folder, Reading& reading);
/// cat/train/1.png and cat/test/2.png.
bool list_classes_of_parts(const Folder& folder, Reading& reading);
/// images/1.jpg and masks/1.png, perhaps in or above folders for the parts.
bool list_masks(const Folder& folder, Reading& reading);
/// Images, and those of these tables that have their names and labels.
bool list_images_in_tables(const Folder& folder, const Strings& tables, Reading& reading);
/// Where the training part has class folders, a held-out part may still have its labels in a table.
void label_held_out_images(const Folder& folder, const Strings& tables, Reading& reading);

/// Whether the folders of images in this one could be classes, or parts with classes.
bool could_hold_classes(const Folder& folder);
/// Whether all of these are named as classes of a trained model.
bool are_known(const Folders& folders, const Reading& reading);
/// Adds the images in a folder, at any depth, with one label.
void add_images(const Folder& folder, const Folder& named_by, RawPart& part);
/// Adds the class folders in this one. If they are `in_doubt`, it first makes sure that they look like classes.
void add_classes(const Folder& folder, bool in_doubt, const Reading& reading, RawPart& part);

}  // namespace tarn::data
