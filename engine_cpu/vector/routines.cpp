#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {

const Routines& routines() {
  static const Routines table = [] {
    Routines all{{EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION}, lanes};
    for (const auto add : {add_elementwise, add_products, add_quantised, add_sweeps, add_rows})
      add(all);
    return all;
  }();
  return table;
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
