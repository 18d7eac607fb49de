#include <algorithm>
#include <bit>
#include <filesystem>

#include <lockstep/safetensors.h>

#include "common/base/codecs.h"
#include "common/base/files.h"
#include "common/formats/json.h"
#include "common/formats/stored_tensor.h"

namespace lockstep {
namespace {

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::size_t length_bytes = 8;
/// The format's own limit.
constexpr std::uint64_t max_header_bytes = 100'000'000;

struct NamedFormat {
  std::string_view name;
  ElementType type;
};

/// The first three are the dtypes, in their order.
constexpr auto formats = std::to_array<NamedFormat>({
    {"F32", ElementType::float32},
    {"I32", ElementType::int32},
    {"BOOL", ElementType::boolean},
    {"F16", ElementType::float16},
    {"BF16", ElementType::bfloat16},
    {"F8_E4M3", ElementType::float8_e4m3},
    {"F8_E4M3FNUZ", ElementType::float8_e4m3fnuz},
    {"F8_E5M2", ElementType::float8_e5m2},
    {"F8_E5M2FNUZ", ElementType::float8_e5m2fnuz},
    {"F8_E8M0", ElementType::float8_e8m0},
    {"F64", ElementType::float64},
    {"I8", ElementType::int8},
    {"I16", ElementType::int16},
    {"I64", ElementType::int64},
    {"U8", ElementType::uint8},
    {"U16", ElementType::uint16},
    {"U32", ElementType::uint32},
    {"U64", ElementType::uint64},
});

/// What the header says of one tensor.
struct Entry {
  std::string dtype;
  Dims shape;
  std::array<std::int64_t, 2> offsets{};

  std::int64_t bytes() const { return offsets[1] - offsets[0]; }

  static void fields(auto& self, auto field) {
    field("dtype", self.dtype, required);
    field("shape", self.shape, required);
    field("data_offsets", self.offsets, required);
  }
};

ElementFormat format_named(const std::string& name) {
  const auto* found = std::ranges::find(formats, name, &NamedFormat::name);
  require(found != formats.end(), "the dtype {} is not one that can be read", quote(name));
  return {found->type};
}

/// A gap or an overlap is refused, so a small file cannot ask for much memory.
void check_layout(const std::vector<std::pair<std::string, Entry>>& entries,
                  std::int64_t data_bytes) {
  std::int64_t end = 0;
  for (const auto& [name, entry] : entries) {
    require(entry.offsets[0] == end && entry.offsets[1] >= end,
            "{}: its data is from byte {} to {}, but the tensor before it ends at {}", quote(name),
            entry.offsets[0], entry.offsets[1], end);
    end = entry.offsets[1];
  }
  require(end == data_bytes, "the tensors need {} bytes of data, but the file has {}", end,
          data_bytes);
}

/// JSON would quietly change text that is not UTF-8.
const std::string& intact(const std::string& text) {
  require(parse_json(compact_json(text)) == Value(text), "{} is not UTF-8", quote(text));
  return text;
}

struct SafetensorsHeader {
  /// The length of the whole header, from the start of a file of `file_bytes`.
  static std::size_t length_of(std::string_view start, std::size_t file_bytes) {
    require(start.size() > length_bytes && start[length_bytes] == '{',
            "this is not a safetensors file");
    const std::uint64_t length = unsigned_from(start.substr(0, length_bytes));
    require(length <= file_bytes - length_bytes, "the file ends inside its header");
    require(length <= max_header_bytes, "the header is above the limit of 100 MB");
    return length_bytes + length;
  }

  /// `start` has at least the whole header.
  SafetensorsHeader(std::string_view start, std::size_t file_bytes)
      : data_start(length_of(start, file_bytes)) {
    const Value json = parse_json(start.substr(length_bytes, data_start - length_bytes));
    for (const Dict::Entry& member : json.as_dict()) {
      within(quote(member.first), [&] {
        if (member.first != metadata_key) {
          entries.emplace_back(member.first, parse_fields<Entry>(member.second.as_dict()));
        } else if (!member.second.is_null()) {
          for (const auto& [key, text] : member.second.as_dict()) metadata[key] = text.as_string();
        }
      });
    }
    std::ranges::sort(entries, {}, [](const auto& named) { return named.second.offsets; });
    check_layout(entries, static_cast<std::int64_t>(file_bytes - data_start));
  }

  std::size_t data_start;
  std::vector<std::pair<std::string, Entry>> entries;
  std::map<std::string, std::string> metadata;
};

}  // namespace

Safetensors decode_safetensors(std::string_view bytes) {
  const SafetensorsHeader header(bytes, bytes.size());
  Safetensors contents{.metadata = header.metadata};
  for (const auto& named : header.entries) {
    const Entry& entry = named.second;
    const std::string_view own = bytes.substr(header.data_start + entry.offsets[0], entry.bytes());
    contents.tensors.emplace(named.first, within(quote(named.first), [&] {
                               return format_named(entry.dtype).decode(own, entry.shape);
                             }));
  }
  return contents;
}

Archive open_safetensors(const std::string& path) {
  const std::string start = read_start(path, length_bytes + 1);
  std::error_code error;
  const std::size_t file_bytes = std::filesystem::file_size(path, error);
  require(!error, "this is not a regular file");
  const SafetensorsHeader header(read_start(path, SafetensorsHeader::length_of(start, file_bytes)),
                                 file_bytes);
  Archive tensors;
  for (const auto& named : header.entries) {
    const Entry& entry = named.second;
    const std::int64_t offset = static_cast<std::int64_t>(header.data_start) + entry.offsets[0];
    tensors[named.first] = [path, offset, entry] {
      const auto read_data = [=] { return stream_of_file(path, offset)(entry.bytes()); };
      return StoredTensor{format_named(entry.dtype), entry.shape, read_data};
    };
  }
  return tensors;
}

std::string encode_safetensors(const Safetensors& contents) {
  std::vector<Dict::Entry> members;
  Dict metadata;
  for (const auto& [key, text] : contents.metadata) metadata.set(intact(key), intact(text));
  if (!metadata.empty()) members.emplace_back(metadata_key, metadata);

  std::string data;
  // Bools come last, so that the others stay aligned for readers that map the file.
  for (const bool bools : {false, true}) {
    for (const auto& [name, tensor] : contents.tensors) {
      if ((tensor.dtype() == DType::boolean) != bools) continue;
      require(name != metadata_key, "a tensor cannot be named {}", metadata_key);
      const std::int64_t start = std::ssize(data);
      data += bytes_of(tensor);
      const std::string dtype(formats.at(static_cast<int>(tensor.dtype())).name);
      members.emplace_back(intact(name),
                           encode(Entry{dtype, tensor.shape().dims(), {start, std::ssize(data)}}));
    }
  }
  std::string header = compact_json(Dict(std::move(members)));
  header.append(7 - (header.size() + 7) % 8, ' ');
  const auto length = std::bit_cast<std::array<char, length_bytes>>(std::uint64_t{header.size()});
  return data.insert(0, std::string(length.begin(), length.end()) + header);
}

Safetensors load_safetensors(const std::string& path) {
  return decode_file(path, decode_safetensors);
}

NamedTensors load_safetensors(Place place, const std::string& path) {
  NamedTensors tensors;
  for (const auto& [name, values] : load_safetensors(path).tensors)
    tensors.emplace(name, place->upload(values));
  return tensors;
}

void save_safetensors(const std::string& path, const NamedTensors& tensors,
                      const std::map<std::string, std::string>& metadata) {
  Safetensors contents{.metadata = metadata};
  for (const auto& [name, tensor] : tensors) contents.tensors.emplace(name, tensor.read());
  write_file(path, encode_safetensors(contents));
}

}  // namespace lockstep
