#pragma once

#include "fuzz/search/model_tools.h"

namespace lockstep::fuzz {

/// `make_folder` makes an engine for each thread, which works out shapes.
std::unique_ptr<ModelTools> make_model_tools(std::function<std::shared_ptr<Engine>()> make_folder);

}  // namespace lockstep::fuzz
