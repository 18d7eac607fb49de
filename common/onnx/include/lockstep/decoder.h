#pragma once

#include <lockstep/model.h>

namespace lockstep {

/// A language model with its cache of keys and values, for one sequence. The model has the usual
/// ports: `input_ids`, `attention_mask`, perhaps `position_ids`, and `past_key_values.*` in;
/// `logits` and `present.*` out.
///
/// The cache stays on the engine, with spare room that the mask hides. So a call with one token has
/// the shapes of the call before, and compiles nothing, until the room has to double. That takes
/// `position_ids` or `GroupQueryAttention`; any other model compiles for each token.
class Decoder {
 public:
  /// Throws InvalidArgument if the model has other ports.
  Decoder(Model model, Place place);

  /// Appends the tokens, and gives the logits for the one that follows them, as a vector. Throws
  /// InvalidArgument, and then appends nothing.
  Tensor operator()(std::span<const std::int32_t> tokens);
  Tensor operator()(std::int32_t token) { return (*this)(std::span(&token, 1)); }

  /// The tokens so far.
  std::int64_t length() const { return length_; }
  /// Starts another sequence.
  void clear() { length_ = 0; }

 private:
  /// Where the spare room of the cache is.
  enum class Room : std::uint8_t {
    none,
    /// The model appends to its cache, and is told each token's position.
    in_front,
    /// The model writes into its cache, after as many tokens as the mask has.
    behind,
  };

  bool has_input(std::string_view name) const;
  /// Runs the model with a mask of `total` places.
  NamedTensors outputs_for(std::span<const std::int32_t> tokens, std::int64_t total);
  /// The cache's tokens, with zeros around them up to `size`.
  Tensor resized(const Tensor& cache, std::int64_t size) const;

  Model model_;
  std::shared_ptr<Engine> engine_;
  Room room_ = Room::none;
  /// By the names of the inputs, each as [1, heads, tokens, width].
  NamedTensors cache_;
  std::int64_t length_ = 0;
  /// The places in the mask of the latest call, if that had a single token.
  std::int64_t total_ = 0;
};

}  // namespace lockstep
