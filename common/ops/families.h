#pragma once

#include <lockstep/op.h>
#include <lockstep/options.h>

namespace lockstep {

// A row's `infer` checks every rule, so kernels may assume a valid call and a result with elements.
// Operands may still be empty.
//
// A new family also goes in the `table_of` that gathers these, and likewise in each engine's
// kernels/kernels.h and in fuzz/reference/families/families.h.

void add_elementwise_ops(OpTable& all);
void add_reduction_ops(OpTable& table);
void add_normalisation_ops(OpTable& table);
void add_matmul_ops(OpTable& table);
void add_convolution_ops(OpTable& table);
void add_quantised_ops(OpTable& table);
void add_pooling_ops(OpTable& table);
void add_resize_ops(OpTable& table);
void add_movement_ops(OpTable& table);
void add_indexing_ops(OpTable& table);

inline std::vector<DType> floats() { return {DType::float32}; }
inline std::vector<DType> numbers() { return {DType::float32, DType::int32}; }
inline std::vector<DType> bools() { return {DType::boolean}; }
inline std::vector<DType> any_dtype() { return {DType::float32, DType::int32, DType::boolean}; }

inline Parameter optional_operand(const char* name) { return {name, Parameter::Count::optional}; }

}  // namespace lockstep
