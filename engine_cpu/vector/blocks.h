#pragma once

// Functions of packets, or of plain values, as block functions. An element's result never depends
// on where in a block it lies. A function may take the Block too, last, for its attributes.

#include <utility>

#include "engine_cpu/vector/packets.h"

namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS {

template <class T>
LOCKSTEP_INLINE const T* operand_at(const Block& block, std::size_t operand, Index element) {
  return static_cast<const T*>(block.operands[operand].data) +
         (element & block.operands[operand].mask);
}

template <class Function>
LOCKSTEP_INLINE auto call(const Block& block, auto... arguments) {
  if constexpr (requires { Function()(arguments...); }) {
    return Function()(arguments...);
  } else {
    return Function()(arguments..., block);
  }
}

template <class Function, std::size_t... I>
__attribute__((flatten)) void map_packets(const Block& given) {
  const Block block = given;
  for_each_packet(block.count, [&](Index at, auto part) {
    part.store(static_cast<float*>(block.result) + at,
               call<Function>(block, part.load(operand_at<float>(block, I, at))...));
  });
}

template <class Function>
constexpr BlockFunction unary(Function /*function*/) {
  return map_packets<Function, 0>;
}
template <class Function>
constexpr BlockFunction binary(Function /*function*/) {
  return map_packets<Function, 0, 1>;
}

/// A packet's worth at a time, in loops that the compiler vectorises where it can.
template <class Function, class Out, class... In>
void map_values(const Block& given) {
  const Block block = given;
  const auto map = [&]<std::size_t... I>(Index at, Index count, std::index_sequence<I...>) {
    Out results[widest_packet];
    for (Index i = 0; i < count; ++i)
      results[i] = call<Function>(block, operand_at<In>(block, I, at)[i]...);
    std::memcpy(static_cast<Out*>(block.result) + at, results, count * sizeof(Out));
  };
  Index at = 0;
  for (; at + widest_packet <= block.count; at += widest_packet)
    map(at, widest_packet, std::index_sequence_for<In...>());
  if (at < block.count) map(at, block.count - at, std::index_sequence_for<In...>());
}

template <class Out, class... In, class Function>
constexpr BlockFunction each(Function /*function*/) {
  return map_values<Function, Out, In...>;
}

/// `fast`, with `exact` in its place where `x` is outside `low` to `high`. Eigen's functions of
/// packets get special values and extremes wrong.
LOCKSTEP_INLINE Packet patched(Packet x, Packet fast, float low, float high,
                               float (*exact)(float)) {
  if (predux(clamped(x, all(low), all(high)) == x ? all(0) : all(1)) == 0) return fast;
  float given[lanes];
  float results[lanes];
  store(given, x);
  store(results, fast);
  for (Index i = 0; i < lanes; ++i) {
    if (!(given[i] >= low && given[i] <= high)) results[i] = exact(given[i]);
  }
  return load(results);
}

}  // namespace lockstep::cpu::LOCKSTEP_INSTRUCTIONS
