#pragma once

// What tuning has chosen, and the file that keeps it.

#include "common/compile/plan.h"
#include "engine_gl/planning/settings.h"

namespace lockstep::gl {

template <class T>
using ByCall = std::map<std::string, T, std::less<>>;
/// For one driver. A call on which nothing beat the defaults has an entry too.
using Tunings = ByCall<Tuning>;
/// By `driver_of`.
using TunedPlan = std::map<std::string, Tunings, std::less<>>;

/// All that decides a step's draws: `matmul(float32[2,3], float32[3,4]) then add(float32[4]),
/// relu`. The settings are part of it, since a choice was timed and checked under those alone.
std::string call_of(const GraphPlan& plan, const GraphPlan::Step& step, GlOptions options);
/// The renderer, and the version of its driver.
std::string driver_of(const GlDeviceInfo& device);
/// Tells one set of choices from another in a report.
std::string digest_of(const Tunings& tunings);

/// Throws FileError.
TunedPlan read_plan(const std::string& path);
/// An empty plan if there is no file, or an empty one. Throws FileError for any other but a plan.
TunedPlan earlier_plan(const std::string& path);
/// Throws FileError, or Unsupported if the plan has nothing for the driver.
Tunings load_tunings(const std::string& path, const GlDeviceInfo& device);
/// Adds them to the earlier plan. Throws FileError.
void save_tunings(const std::string& path, const GlDeviceInfo& device, const Tunings& tunings);

}  // namespace lockstep::gl
