#include "common/base/codecs.h"
#include "common/base/text.h"
#include "common/formats/element_format.h"
#include "fuzz/backends/adapter/adapter.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto digit_values = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::size_t i = 0; i < digits.size(); ++i)
    values[static_cast<unsigned char>(digits[i])] = static_cast<std::int8_t>(i);
  return values;
}();

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    const std::uint64_t bits = unsigned_from(group, true) << 8 * (3 - group.size());
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char letter : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::int8_t digit = digit_values[static_cast<unsigned char>(letter)];
    require(digit >= 0, "the data is not base64");
    bits = bits << 6 | static_cast<std::uint8_t>(digit);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

Dict spec_to_json(const TensorSpec& spec) {
  return {{"dtype", name_of(spec.dtype)}, {"shape", Value::list_of(spec.shape)}};
}

Dict tensor_to_json(const HostTensor& tensor) {
  return spec_to_json(tensor.spec()).overlaid({{"data", to_base64(bytes_of(tensor))}});
}

HostTensor tensor_from_json(const Dict& json) {
  const ElementFormat format{type_for(decode<DType>(json.at("dtype")))};
  return format.decode(from_base64(json.at("data").as_string()), decode<Dims>(json.at("shape")));
}

}  // namespace lockstep::fuzz
