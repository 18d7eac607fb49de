#include "fuzz/reference/families/families.h"

#include "common/base/collect.h"

namespace lockstep::fuzz {

const OpEntries& builtin_entries() {
  return table_of<OpEntries, add_function_entries, add_arithmetic_entries, add_reduction_entries,
                  add_normalisation_entries, add_matmul_entries, add_convolution_entries,
                  add_quantised_entries, add_pooling_entries, add_resize_entries,
                  add_movement_entries, add_indexing_entries>();
}

}  // namespace lockstep::fuzz
