#include "engine_cpu/blocks.h"

#include "common/ops/axes.h"
#include "engine_cpu/strided.h"

namespace lockstep::cpu {
namespace {

constexpr std::size_t max_operands = 5;

std::byte* element(const Array& array, std::int64_t index) {
  return data<std::byte>(array) + index * size_of(array.dtype);
}

}  // namespace

void for_each_block(Workspace& workspace, std::span<const Array> operands, const Array& result,
                    const BlockFunction& function) {
  const std::int64_t total = result.shape.elements();
  std::array<std::optional<StridedReader>, max_operands> readers;
  Path path = Path("elementwise.dense");
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].shape.elements() == total) continue;
    readers.at(i) = StridedReader::broadcasting(operands[i], result.shape);
    path = Path("elementwise.broadcast");
  }
  workspace.paths.took(path);

  workspace.in_parallel(total, std::ssize(operands), [&](Share share) {
    alignas(64) std::array<std::array<std::byte, block_length * sizeof(float)>, max_operands>
        scratch;
    std::array<const void*, max_operands> blocks{};
    for (std::int64_t first = share.first; first < share.end; first += block_length) {
      const std::int64_t count = std::min(block_length, share.end - first);
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (readers.at(i)) readers[i]->read(first, count, scratch[i].data());
        blocks[i] = readers[i] ? scratch[i].data() : element(operands[i], first);
      }
      function(blocks, element(result, first), count);
    }
  });
}

Array map_blocks(Workspace& workspace, std::span<const Array> operands, DType dtype,
                 const BlockFunction& function) {
  Shape shape;
  for (const Array& operand : operands) shape = broadcast(operand.shape, shape);
  Array result = workspace.allocate({shape, dtype});
  for_each_block(workspace, operands, result, function);
  return result;
}

Kernels::mapped_type elementwise(const BlockFunction& on_floats, const BlockFunction& on_integers,
                                 const BlockFunction& on_bools) {
  return [by_dtype = std::array{on_floats, on_integers, on_bools}](Workspace& workspace,
                                                                   const Args& args) {
    return map_blocks(workspace, args.all(), args.result.dtype,
                      by_dtype.at(static_cast<int>(args.operands.back().dtype())));
  };
}

}  // namespace lockstep::cpu
