#pragma once

#include "engine_cpu/workspace.h"

namespace lockstep::cpu {

/// Computes `count` results, at most `block_length`, from as many dense elements of each operand.
using BlockFunction =
    std::function<void(std::span<const void* const> operands, void* result, std::int64_t count)>;

/// Fills `result`, which may be one of the operands. An operand that broadcasts is spread out a
/// block at a time, so that a function is written, and compiled, for dense operands alone.
void for_each_block(Workspace& workspace, std::span<const Array> operands, const Array& result,
                    const BlockFunction& function);

/// The same into a new array of the operands' broadcast shape.
Array map_blocks(Workspace& workspace, std::span<const Array> operands, DType dtype,
                 const BlockFunction& function);

inline Array map_floats(Workspace& workspace, std::initializer_list<Array> operands,
                        const BlockFunction& function) {
  return map_blocks(workspace, operands, DType::float32, function);
}

/// An elementwise op, with a function for each dtype that its last operand may have.
Kernels::mapped_type elementwise(const BlockFunction& on_floats,
                                 const BlockFunction& on_integers = {},
                                 const BlockFunction& on_bools = {});

}  // namespace lockstep::cpu
