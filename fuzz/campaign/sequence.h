#pragma once

#include "fuzz/campaign/campaign.h"

namespace lockstep::fuzz {

/// For a finding that needs what several earlier cases have left in a device or a driver: as few of
/// them as can be found in the time, and last its own case. Run in that order in a new process,
/// they have shown the finding. Gives none if even the whole history does not.
std::vector<Case> sequence_showing(Worker& worker, const Case& test_case, const Finding& finding,
                                   const History& history, Seconds time_limit);

}  // namespace lockstep::fuzz
