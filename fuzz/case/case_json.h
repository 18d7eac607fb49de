#pragma once

#include "common/formats/graph_json.h"
#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// A `file` is relative to `folder`. Throws InvalidArgument with the key and the cause.
Case case_from_json(const Value& json, const std::string& folder = ".");
Value case_to_json(const Case& test_case, const InputFiler& filer = {});

}  // namespace lockstep::fuzz
