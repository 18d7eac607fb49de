#pragma once

#include "engine_cpu/strided.h"

namespace lockstep::cpu {

/// A chain, ready to run on any stretch of its result, a block at a time. Each link is the routine
/// that its op has alone, so fusing changes no bit.
class Loop {
 public:
  /// With a product's bias and slope.
  static constexpr int max_operands = Chain::max_operands + 2;

  /// The operands broadcast to `result`, which may be one of them.
  Loop(Workspace& workspace, const Chain& chain, std::span<const Array> operands, Array result);

  /// For a task. With `elsewhere`, that stretch of the result lies there, as an operand too.
  void run(std::int64_t first, std::int64_t end, void* elsewhere = nullptr) const;
  /// In elements read, for each of the result.
  std::int64_t cost() const { return std::ssize(feeds_) + std::ssize(instructions_); }

 private:
  /// How the elements of an operand reach a block.
  struct Feed {
    Array array;
    /// Element i of the result meets element `i % period` of the array. A short period is there
    /// often enough for a block to start anywhere in it.
    std::int64_t period = 0;
    std::int64_t mask = -1;
    /// For any other broadcast.
    std::optional<StridedReader> reader;
    /// Unless it is 0, so many elements of the result in a row meet the same one of the reader's.
    std::int64_t stretch = 0;
    bool is_result = false;
  };

  /// One link or several, whose sources of the kind `link` count registers, and of the kind
  /// `number` numbers.
  struct Instruction {
    struct Source {
      Chain::Source::Kind kind;
      std::uint8_t index;
    };

    BlockFunction function;
    std::array<double, 2> parameters;
    std::array<Source, 3> sources;
    std::uint8_t source_count;
    std::uint8_t target;
  };

  struct alignas(64) Number {
    std::array<std::byte, widest_packet * sizeof(float)> repeated;
  };

  Feed feed_for(Workspace& workspace, const Array& operand) const;
  void translate(Workspace& workspace, const Chain& chain);

  Array result_;
  std::vector<Feed> feeds_;
  std::vector<Instruction> instructions_;
  std::vector<Number> numbers_;
};

/// A new array, from a chain of these operands.
Array map(Workspace& workspace, const Chain& chain, std::span<const Array> operands,
          const TensorSpec& result);

}  // namespace lockstep::cpu
