#pragma once

#include "fuzz/report/html_parts.h"

namespace lockstep::fuzz {

/// A figure with the nodes of a network along it, and powers of ten up it. It fills the page's
/// width, and its text keeps one size.
class Plot {
 public:
  Plot(std::size_t nodes, int lowest, int highest);

  /// Marks a culprit.
  void mark(std::size_t node, const std::string& title);
  Plot& limit(double value, const std::string& label);
  /// A value of 0 leaves a gap, and one that is not finite lies along the top.
  Plot& line(std::string_view colour, const std::string& label, std::span<const double> values);
  /// `marks` says what the marks mean.
  std::string html(const std::string& caption, std::string_view marks) const;

 private:
  static constexpr int height = 220;

  /// As a percentage of the width.
  double x_of(std::size_t node) const;
  double y_of(double value) const;

  std::size_t nodes_;
  int lowest_;
  int highest_;
  bool has_marks_ = false;
  // Each of these is drawn over the one before.
  std::string background_;
  std::string lines_;
  std::string limits_;
  std::string key_;
};

}  // namespace lockstep::fuzz
