#pragma once

// The inner loops. This folder is compiled once for each set of vector instructions, and is all of
// the engine that uses them. It takes plain pointers, and knows no tensors or threads.

#include <cstdint>

namespace lockstep::cpu {

/// No packet has more floats.
constexpr std::int64_t widest_packet = 16;

/// A stretch of an elementwise op.
struct Block {
  /// Element i is at `i & mask`, so a short pattern can stand for its repeats. It has at least
  /// `widest_packet` elements.
  struct Operand {
    const void* data;
    std::int64_t mask;
  };

  Operand operands[3];
  void* result;
  std::int64_t count;
  /// The op's attributes.
  double first;
  double second;
};

using BlockFunction = void (*)(const Block& block);

struct ElementwiseRoutine {
  /// The op's name; for a cast, that of the result's dtype.
  const char* name;
  /// By the dtype of the last operand.
  BlockFunction by_dtype[3];
};

/// A quantised float is clip(round(x / scale) + zero, low, high), and 0 for NaN. Dequantised, it is
/// (that - zero_back) * scale_back.
struct Grid {
  float scale;
  float zero;
  float low;
  float high;
  std::int32_t zero_back = 0;
  float scale_back = 1;
};

/// What happens to a sum while it is in a register.
struct Finish {
  /// One for each column, or null. In a product of bytes, the sum of that column of `b`.
  const float* bias = nullptr;
  float low = -__builtin_inff();
  float high = __builtin_inff();
  /// In a product of bytes, the zero point of `a`.
  std::uint32_t zero = 0;
};

/// Element (i, j) is at `data + i * row_step + j * column_step`.
struct Matrix {
  const float* data;
  std::int64_t row_step;
  std::int64_t column_step = 1;
};

/// Rows of quantised weights, as the op `dequantise` takes them.
struct Codes {
  const float* words;
  std::int64_t word_step;
  /// `blocks` for each row. Without zeros, each is `middle`.
  const float* scales;
  const float* zeros;
  float middle;
  std::int64_t blocks;
  std::int64_t block;
  std::int64_t bits;
};

/// a[m, k] x b[k, n]. Each sum takes its terms in order, however the work is cut up. In a product
/// of bytes, each float of `a` and `b` stands for a word of four, and each of `c` for an `int32`.
struct Product {
  Matrix a;
  /// Unless it is null, where each term lies in a row of `a`, as a window's do in its image.
  const std::int64_t* places = nullptr;
  /// Panels from `pack`; or rows in whole packets, that lie `b_step` apart.
  const float* b;
  std::int64_t b_step = 0;
  /// In the place of `b`, with a row for each of its columns.
  const Codes* codes = nullptr;
  float* c;
  std::int64_t c_step;
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
  /// Whether the sums start from what `c` holds.
  bool resumes = false;
  Finish finish;
};

enum class Folding : std::uint8_t { weighted_sum, sum, largest, smallest };

/// Neighbouring output pixels whose windows have the same taps inside the image. Each channel is
/// folded on its own. Steps are in floats.
struct Sweep {
  Folding folding;
  /// Under the first of those taps, for the first pixel.
  const float* x;
  std::int64_t pixel_step;
  std::int64_t rows;
  std::int64_t row_step;
  std::int64_t columns;
  std::int64_t column_step;
  float* y;
  std::int64_t pixels;
  std::int64_t channels;
  /// For a weighted sum: those of the same tap, in [rows, columns, channels].
  const float* weights = nullptr;
  std::int64_t weight_row_step = 0;
  Finish finish;
  /// For a plain sum.
  float divisor = 1;
};

/// `count` runs of `length` floats.
struct Runs {
  const float* from;
  std::int64_t from_step;
  float* into;
  std::int64_t into_step;
  std::int64_t count;
  std::int64_t length;
};

struct Routines {
  /// Eigen's version.
  int version[3];
  std::int64_t packet_size;
  /// The columns of a panel. The last may have fewer, in whole packets.
  std::int64_t panel_width;

  /// They end with one without a name.
  const ElementwiseRoutine* elementwise;

  void (*pack)(const Matrix& b, std::int64_t k, std::int64_t n, float* panels);
  void (*multiply)(const Product& product);
  /// Each of `count` rows of `length` times the vector.
  void (*dot)(const float* rows, const float* vector, std::int64_t count, std::int64_t length,
              float* results);
  void (*sweep)(const Sweep& sweep);

  /// Their second operand is a Grid. The first gives integers, and the other floats again.
  BlockFunction quantise;
  BlockFunction requantise;
  void (*dequantise)(const Codes& codes, std::int64_t rows, std::int64_t length, float* into);
  /// `room` is for a panel's words, scales and zeros.
  void (*multiply_codes)(const Product& product, float* room);
  /// The low byte of each integer. `zero` fills each row up to whole words.
  void (*narrow)(const std::int32_t* from, std::int64_t rows, std::int64_t length,
                 std::uint8_t zero, std::uint8_t* into);
  void (*multiply_bytes)(const Product& product);
  /// The same by VNNI or by Arm's dot product, which the processor may lack. It may be null.
  void (*multiply_bytes_by_dots)(const Product& product);

  void (*copy)(const Runs& runs);
  void (*add)(const Runs& runs);
  /// Run i becomes element i of each of `length` runs.
  void (*transpose)(const Runs& runs);

  double (*sum)(const float* x, std::int64_t count);
  /// With `centres`, one for each column, the terms are the squared distances from those.
  void (*sum_columns)(const Matrix& x, std::int64_t rows, std::int64_t columns,
                      const float* centres, double* totals);
  /// NaN if any is.
  float (*extreme)(const float* x, std::int64_t count, bool largest);
  void (*softmax)(const float* x, float* y, std::int64_t rows, std::int64_t length);
  /// (x - mean) / sqrt(variance + epsilon), for each row.
  void (*standardise)(const float* x, float* y, std::int64_t rows, std::int64_t length,
                      float epsilon);
};

// Only those that the build has, and that the processor runs, may be called.
namespace baseline {
const Routines& routines();
}
namespace avx2 {
const Routines& routines();
}
namespace avx512 {
const Routines& routines();
}

}  // namespace lockstep::cpu
