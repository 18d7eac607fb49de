#include <zip.h>

#include <lockstep/model_inputs.h>
#include <lockstep/npy.h>

#include "common/base/files.h"

namespace lockstep {
namespace {

template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};

std::string contents_of(zip_t* archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, Release<zip_fclose>> file(
      zip_fopen_index(archive, entry.index, 0));
  require(file != nullptr, "{}", zip_strerror(archive));
  // Piece by piece, since the size that an entry states may be false.
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  zip_int64_t read = 0;
  while (bytes.size() <= entry.size &&
         (read = zip_fread(file.get(), piece.data(), piece.size())) > 0)
    bytes.append(piece.data(), read);
  require(read == 0 && bytes.size() == entry.size, "it is damaged");
  return bytes;
}

std::map<std::string, HostTensor> decode_npz(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, Release<zip_discard>> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!archive) zip_source_free(source);
  require(archive != nullptr && !bytes.empty(), "this is not a .npz file, or it is cut short");
  std::map<std::string, HostTensor> arrays;
  std::uint64_t room = INT32_MAX;
  for (zip_stat_t entry; zip_stat_index(archive.get(), arrays.size(), 0, &entry) == 0;
       room -= entry.size) {
    require(entry.size <= room, "its arrays have over 2 GiB, which is the limit");
    std::string name = entry.name;
    if (name.ends_with(".npy")) name.erase(name.rfind('.'));
    HostTensor array =
        within(quote(name), [&] { return decode_npy(contents_of(archive.get(), entry)); });
    require(arrays.emplace(name, std::move(array)).second, "the array {} is there twice",
            quote(name));
  }
  return arrays;
}

}  // namespace

std::map<std::string, HostTensor> load_npz(const std::string& path) {
  return decode_file(path, decode_npz);
}

}  // namespace lockstep
