#pragma once

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {

/// As [batch, heads, time, width]. A tensor of rank 3 has its heads side by side in its last axis.
Wire by_head(const Wire& x, std::int64_t heads);
/// The way back, unless `like` has rank 4.
Wire with_rank_of(const Wire& like, const Wire& y);
/// Each head of keys or values serves several neighbouring heads of queries.
Wire shared_among(const Wire& x, std::int64_t heads);
/// The scores of each head, before any mask.
Wire scaled_products(const Wire& queries, const Wire& keys, double scale);

}  // namespace lockstep::lowering
