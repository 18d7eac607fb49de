#pragma once

// Case format 1, which docs/case-files.md describes.

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

constexpr int case_format = 1;

/// Checks the form only; Analysis checks the program. A `file` is relative to `folder`.
/// Throws InvalidArgument with the key and the cause.
Case case_from_json(const Value& json, const std::string& folder = ".");
Value case_to_json(const Case& program);

}  // namespace lockstep::fuzz
