#include "engine_cpu/loop.h"

#include <bit>
#include <cstring>

#include "common/base/numeric.h"
#include "engine_cpu/grids.h"

namespace lockstep::cpu {
namespace {

using Kind = Chain::Source::Kind;

/// With what a product adds of its own.
constexpr int max_registers = Chain::max_links + 3;

/// For less, a block of its own would cost more than spreading the value does.
constexpr std::int64_t shortest_stretch = block_length / 4;

BlockFunction function_of(const Routines& routines, const Chain::Link& link) {
  const std::string_view name = link.op->name == "cast" ? name_of(link.dtype) : link.op->name;
  const ElementwiseRoutine* routine = routines.elementwise;
  while (routine->name != nullptr && routine->name != name) ++routine;
  if (routine->name == nullptr) throw Unsupported("the cpu engine has no op " + link.op->name);
  return routine->by_dtype[static_cast<int>(link.sources.back().dtype)];
}

/// Whether the result is just repeats of the operand.
bool repeats(const Shape& operand, const Shape& result) {
  int axis = -1;
  while (-axis <= std::min(operand.rank(), result.rank()) && operand[axis] == result[axis]) --axis;
  return operand.elements(0, operand.rank() + axis + 1) == 1;
}

}  // namespace

Loop::Loop(Workspace& workspace, const Chain& chain, std::span<const Array> operands, Array result)
    : result_(std::move(result)) {
  feeds_ = collect<Feed>(operands, [&](const Array& x) { return feed_for(workspace, x); });
  const bool is_dense = std::ranges::all_of(
      feeds_, [](const Feed& feed) { return feed.period == 0 && !feed.reader; });
  workspace.paths.took(is_dense ? Path("elementwise.dense") : Path("elementwise.broadcast"));
  translate(workspace, chain);
}

Loop::Feed Loop::feed_for(Workspace& workspace, const Array& operand) const {
  const std::int64_t total = result_.shape.elements();
  const std::int64_t period = operand.shape.elements();
  if (operand.storage == result_.storage) return {.is_result = true};
  if (period == total || !operand.storage) return {operand};
  if (!repeats(operand.shape, result_.shape)) {
    const StridedReader reader = StridedReader::broadcasting(operand, result_.shape);
    const auto [length, stride] = reader.axes().front();
    if (stride != 0 || length < shortest_stretch) return {.reader = reader};
    workspace.paths.took("elementwise.stretches");
    return {.mask = 0, .reader = reader, .stretch = length};
  }
  if (period >= block_length) return {operand, period};

  const bool is_masked = std::has_single_bit<std::uint64_t>(period);
  const std::int64_t reach = is_masked ? std::max(period, widest_packet) : block_length;
  const Shape tiled{ceil_div(std::min(reach, total), period) + 1, period};
  const auto tile = [&] {
    return StridedReader::broadcasting(operand.as({period}), tiled).read_all(workspace, tiled);
  };
  return {workspace.ahead(operand, tile), period, is_masked ? reach - 1 : -1};
}

void Loop::translate(Workspace& workspace, const Chain& chain) {
  const Routines& routines = workspace.routines;
  std::array<std::size_t, max_registers> last_reader{};
  for (std::size_t i = 0; i < chain.links.size(); ++i) {
    for (const Chain::Source& source : chain.links[i].sources) {
      if (source.kind == Kind::link) last_reader.at(source.index) = i;
    }
  }
  // As few registers as can be, for the cache's sake.
  std::uint64_t taken = 0;
  std::array<std::uint8_t, max_registers> register_of{};
  for (std::size_t i = 0; i < chain.links.size();) {
    const Chain::Link& link = chain.links[i];
    Instruction instruction{function_of(routines, link), parameters_of(link)};
    instruction.target = std::countr_one(taken);
    taken |= std::uint64_t{1} << instruction.target;
    for (const Chain::Source& source : link.sources) {
      std::size_t index = source.index;
      if (source.kind == Kind::link) {
        index = register_of.at(source.index);
        if (last_reader[source.index] == i) taken &= ~(std::uint64_t{1} << index);
      } else if (source.kind == Kind::number) {
        index = numbers_.size();
        with_element_type(source.dtype, [&]<class T>(T) {
          std::fill_n(reinterpret_cast<T*>(&numbers_.emplace_back()), widest_packet,
                      static_cast<T>(source.number));
        });
      }
      instruction.sources.at(instruction.source_count++) = {source.kind,
                                                            static_cast<std::uint8_t>(index)};
    }
    if (const std::optional<GridLinks> links = grid_links(chain, i++, last_reader)) {
      workspace.paths.took("elementwise.grid");
      instruction.function = links->dequantises ? routines.requantise : routines.quantise;
      // The grid takes the place of the divisor.
      std::memcpy(&numbers_.back(), &links->grid, sizeof(Grid));
      i = links->end;
    }
    register_of.at(i - 1) = instruction.target;
    instructions_.push_back(instruction);
  }
}

void Loop::run(std::int64_t first, std::int64_t end, void* elsewhere) const {
  using Room = std::array<std::byte, block_length * sizeof(float)>;
  alignas(64) std::array<Room, max_registers> registers;
  alignas(64) std::array<Room, max_operands> spread;
  std::array<Block::Operand, max_operands> operands;
  Block block;
  auto* result =
      elsewhere != nullptr ? static_cast<std::byte*>(elsewhere) : element_at(result_, first);
  for (; first < end; first += block.count, result += block.count * size_of(result_.dtype)) {
    block.count = std::min(block_length, end - first);
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const Feed& feed = feeds_[i];
      const std::int64_t at = feed.period == 0 ? first : first % feed.period;
      if (feed.period >= block_length) block.count = std::min(block.count, feed.period - at);
      if (feed.stretch > 0)
        block.count = std::min(block.count, feed.stretch - first % feed.stretch);
      if (feed.reader) {
        feed.reader->read(first,
                          feed.stretch > 0 ? std::min(block.count, widest_packet) : block.count,
                          &spread[i]);
      }
      const std::byte* own = feed.is_result ? result : spread[i].data();
      operands[i] = {feed.array.storage ? element_at(feed.array, at) : own, feed.mask};
    }
    for (const Instruction& instruction : instructions_) {
      for (int i = 0; i < instruction.source_count; ++i) {
        const auto [kind, index] = instruction.sources[i];
        block.operands[i] = kind == Kind::link      ? Block::Operand{&registers[index], -1}
                            : kind == Kind::operand ? operands[index]
                                                    : Block::Operand{&numbers_[index], 0};
      }
      block.result =
          &instruction == &instructions_.back() ? result : registers[instruction.target].data();
      block.first = instruction.parameters[0];
      block.second = instruction.parameters[1];
      instruction.function(block);
    }
  }
}

Array map(Workspace& workspace, const Chain& chain, std::span<const Array> operands,
          const TensorSpec& result) {
  Array y = workspace.allocate(result);
  if (!y.storage) return y;
  Loop loop(workspace, chain, operands, y);
  const std::int64_t total = result.shape.elements();
  const std::int64_t cost = loop.cost();
  workspace.in_parallel(total, cost, [total, loop = std::move(loop)](Share share) {
    // Each thread starts on a cache line.
    const auto lined = [&](std::int64_t at) { return at == total ? at : at & -widest_packet; };
    loop.run(lined(share.first), lined(share.end));
  });
  return y;
}

}  // namespace lockstep::cpu
