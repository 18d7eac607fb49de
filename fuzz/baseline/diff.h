#pragma once

#include "fuzz/baseline/changes.h"

namespace lockstep::fuzz {

/// What changes from one file to another. Each is a baseline or a report, and a failure that only
/// the second has counts as drift. Throws FileError or InvalidArgument.
Changes diff_files(const std::string& before, const std::string& after, const Margins& margins);

}  // namespace lockstep::fuzz
