// For libFuzzer: each reader either refuses the bytes, or gives what it can write back.

#include <cstdlib>

#include <lockstep/npy.h>
#include <lockstep/safetensors.h>

namespace {

void round_trip(std::string_view bytes, auto decode, auto encode) {
  std::string written;
  try {
    written = encode(decode(bytes));
  } catch (const lockstep::InvalidArgument&) {
    return;
  }
  if (encode(decode(written)) != written) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  round_trip({data, size}, lockstep::decode_npy, lockstep::encode_npy);
  round_trip({data, size}, lockstep::decode_safetensors, lockstep::encode_safetensors);
  return 0;
}
