#pragma once

#include <string>
#include <string_view>

namespace lockstep::gl {

/// A renderer's name without what a driver update changes: `llvmpipe (LLVM 15.0.6, 256 bits)` is
/// `llvmpipe (LLVM)`. Only words in brackets go, since the 4.2 of `V3D 4.2` is the hardware's.
std::string model_of(std::string_view renderer);

}  // namespace lockstep::gl
