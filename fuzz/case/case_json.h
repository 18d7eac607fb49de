#pragma once

// Case format 1, which docs/case-files.md describes.

#include <functional>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

constexpr int case_format = 1;

/// Checks the form only; Analysis checks the program. A `file` is relative to `folder`.
/// Throws InvalidArgument with the key and the cause.
Case case_from_json(const Value& json, const std::string& folder = ".");
/// Gives the `file` that it has put an input's values in, or "" to have them listed.
using InputFiler = std::function<std::string(const std::string& name, const HostTensor& values)>;
Value case_to_json(const Case& program, const InputFiler& filer = {});

}  // namespace lockstep::fuzz
