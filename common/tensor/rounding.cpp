#include "common/tensor/rounding.h"

namespace lockstep {

LOCKSTEP_WIDEST_LANES void round_to(Rounder type, std::span<float> values) {
  for (float& value : values) value = type(value);
}

}  // namespace lockstep
