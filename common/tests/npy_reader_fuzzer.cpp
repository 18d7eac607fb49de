// For libFuzzer: the reader either refuses the bytes, or gives a tensor that it can write back.

#include <cstdlib>

#include <lockstep/error.h>
#include <lockstep/npy.h>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace lockstep;
  std::string written;
  try {
    written = encode_npy(decode_npy({data, size}));
  } catch (const InvalidArgument&) {
    return 0;
  }
  if (encode_npy(decode_npy(written)) != written) std::abort();
  return 0;
}
