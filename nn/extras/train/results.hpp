// What a run keeps of its scores and its predictions.
#pragma once

#include "report.hpp"

namespace tarn::training {

/// What `eval --json` prints: the metric with its interval, the further scores, the table and the curves.
json scores_as_json(const Task& task, const std::string& metric, const nn::Scores& scores);

/// For held-out.json: that for each evaluation, and what `compare` needs beside it.
json results_of(const Setup& setup, const std::vector<Evaluation>& evaluations);

/// held-out.csv.
std::string predictions_csv(const Task& task, const std::vector<Evaluation>& evaluations);

/// A number, or text that a spreadsheet shows and does not run.
std::string csv_cell(const json& cell);
/// The cells of a header, each after a comma.
std::string csv_headings(const Strings& names);

/// Rows of cells as lines. All columns but the last are padded, on the side that `alignment` says.
std::string in_columns(const std::vector<Strings>& rows, std::ios_base& (*alignment)(std::ios_base&));

/// As in "91.20% to 93.05%".
std::string interval_in_words(const std::string& metric, const std::pair<double, double>& interval);

}  // namespace tarn::training
