#pragma once

#include "engine_gl/device/object.h"

namespace lockstep::gl {

/// Proof that submitted work ran. Mobile drivers kill long jobs, often without reporting it, and
/// the target then holds whatever it held before. So each draw and its last texel answer
/// occlusion queries, and each work group adds to a counter; all are checked before a result is
/// trusted.
class Receipts {
 public:
  Receipts(Context& context, bool has_compute);

  /// Put these around a draw that writes at least one texel.
  void begin_draw();
  void end_draw();
  void expect_groups(std::uint32_t count);

  /// Binds the counter, for the compute shaders.
  void bind();

  /// The work up to some moment.
  struct Mark {
    std::size_t drawn;
    std::uint32_t expected_groups;
    /// The counter as it was then, if any group had yet to be verified.
    std::optional<Object> counter;
  };
  Mark mark();

  /// Each waits for the work so far, or up to a mark. It fails the context if any did not run.
  void verify();
  void verify(const Mark& mark);

 private:
  void verify_draws(std::size_t drawn);
  void verify_oldest_draw();
  void copy_counter_to(const Object& copy);
  void verify_groups(const Object& copy, std::uint32_t expected);

  Context& context_;
  /// A ring; draws from `verified_` up to `drawn_` are outstanding.
  std::vector<Object> queries_;
  std::size_t verified_ = 0;
  std::size_t drawn_ = 0;
  /// Only copies of the counter are mapped. NVIDIA's driver keeps a mapped buffer in host memory,
  /// where each group's addition takes a microsecond.
  std::optional<Object> counter_;
  std::optional<Object> latest_copy_;
  /// Wraps, as the counter does.
  std::uint32_t expected_groups_ = 0;
  bool groups_outstanding_ = false;
};

}  // namespace lockstep::gl
