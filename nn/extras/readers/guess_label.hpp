#pragma once

#include "table.hpp"

namespace tarn::data {

/// Those of these columns that have at most half as many different values as rows.
std::set<std::size_t> repeating_columns(const Table& table, const std::vector<std::size_t>& columns);

/// The first or the last of these columns, if its values leave no doubt that it has the labels. Otherwise it throws.
std::size_t guess_label(const Table& table, const std::vector<std::size_t>& columns, const Reading& reading);

/// Whether each cell of the column names one of a trained model's classes.
bool has_only_classes(const Table& table, std::size_t column, const Reading& reading);

}  // namespace tarn::data
