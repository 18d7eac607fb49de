#include "engine_cpu/loop.h"

#include <bit>

#include "common/base/numeric.h"

namespace lockstep::cpu {
namespace {

using Kind = Chain::Source::Kind;

/// With a product's bias and activation.
constexpr int max_registers = Chain::max_links + 2;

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
  translate(workspace.routines, chain);
}

Loop::Feed Loop::feed_for(Workspace& workspace, const Array& operand) const {
  const std::int64_t total = result_.shape.elements();
  const std::int64_t period = operand.shape.elements();
  if (period == total || !operand.storage) return {operand};
  if (!repeats(operand.shape, result_.shape))
    return {.reader = StridedReader::broadcasting(operand, result_.shape)};
  if (period >= block_length) return {operand, period};

  const bool is_masked = std::has_single_bit<std::uint64_t>(period);
  const std::int64_t reach = is_masked ? std::max(period, widest_packet) : block_length;
  const Shape tiled{ceil_div(std::min(reach, total), period) + 1, period};
  const auto tile = [&] {
    return StridedReader::broadcasting(operand.as({period}), tiled).read_all(workspace, tiled);
  };
  return {workspace.ahead(operand, tile), period, is_masked ? reach - 1 : -1};
}

void Loop::translate(const Routines& routines, const Chain& chain) {
  std::array<std::size_t, max_registers> last_reader{};
  for (std::size_t i = 0; i < chain.links.size(); ++i) {
    for (const Chain::Source& source : chain.links[i].sources) {
      if (source.kind == Kind::link) last_reader.at(source.index) = i;
    }
  }
  // As few registers as can be, for the cache's sake.
  std::uint64_t taken = 0;
  for (const Chain::Link& link : chain.links) {
    Instruction instruction{function_of(routines, link), parameters_of(link)};
    instruction.target = std::countr_one(taken);
    taken |= std::uint64_t{1} << instruction.target;
    for (const Chain::Source& source : link.sources) {
      std::size_t index = source.index;
      if (source.kind == Kind::link) {
        index = instructions_[source.index].target;
        if (last_reader[source.index] == instructions_.size())
          taken &= ~(std::uint64_t{1} << index);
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
    instructions_.push_back(instruction);
  }
}

void Loop::run(std::int64_t first, std::int64_t end) const {
  using Room = std::array<std::byte, block_length * sizeof(float)>;
  alignas(64) std::array<Room, max_registers> registers;
  alignas(64) std::array<Room, max_operands> spread;
  std::array<Block::Operand, max_operands> operands;
  Block block;
  for (; first < end; first += block.count) {
    block.count = std::min(block_length, end - first);
    for (std::size_t i = 0; i < feeds_.size(); ++i) {
      const Feed& feed = feeds_[i];
      const std::int64_t at = feed.period == 0 ? first : first % feed.period;
      if (feed.period >= block_length) block.count = std::min(block.count, feed.period - at);
      if (feed.reader) feed.reader->read(first, block.count, &spread[i]);
      operands[i] = {feed.array.storage ? element_at(feed.array, at) : spread[i].data(), feed.mask};
    }
    for (const Instruction& instruction : instructions_) {
      for (int i = 0; i < instruction.source_count; ++i) {
        const auto [kind, index] = instruction.sources[i];
        block.operands[i] = kind == Kind::link      ? Block::Operand{&registers[index], -1}
                            : kind == Kind::operand ? operands[index]
                                                    : Block::Operand{&numbers_[index], 0};
      }
      block.result = &instruction == &instructions_.back() ? element_at(result_, first)
                                                           : registers[instruction.target].data();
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
