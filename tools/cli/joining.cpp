// The commands that make one report of many: merge and compare.

#include <filesystem>

#include "common/base/files.h"
#include "fuzz/record/merge.h"
#include "fuzz/report/devices.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

/// A folder stands for its .json files, since a shell takes only so many arguments.
Paths shard_reports(const Paths& given, const Outputs& outputs) {
  Paths reports;
  for (const std::string& path : given) {
    if (!fs::is_directory(path)) {
      reports.push_back(path);
      continue;
    }
    std::set<std::string> sorted;
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      std::error_code absent;
      if (extension_of(entry.path()) == ".json" && !fs::equivalent(entry, outputs.json, absent))
        sorted.insert(entry.path());
    }
    reports.insert(reports.end(), sorted.begin(), sorted.end());
  }
  return reports;
}

/// A device whose report is missing stays in the comparison, and fails it.
fuzz::NamedRecord device_from(const std::string& path, fuzz::Proof proof) {
  fuzz::NamedRecord device{fs::path(path).stem()};
  try {
    device.record = fuzz::load_record(path);
  } catch (const Error& error) {
    device.record.errors = {error.what()};
  }
  device.record.proof = proof;
  return device;
}

}  // namespace

ExitStatus MergeCommand::run() const {
  fuzz::ShardMerger merger;
  for (const std::string& path : shard_reports(reports, outputs)) {
    const fuzz::Record shard = fuzz::load_record(path);
    within(printable(path), [&] { merger.add(shard); });
  }
  const fuzz::Record all = merger.result();
  for (const fuzz::Finding& finding : all.findings) show_finding(finding);
  complain(all.errors);
  return outputs.conclude(all);
}

ExitStatus CompareCommand::run() const {
  auto devices = collect<fuzz::NamedRecord>(
      reports, [&](const std::string& path) { return device_from(path, outputs.proof); });
  const auto names = collect<std::string>(devices, &fuzz::NamedRecord::name);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (std::ranges::count(names, names[i]) > 1) devices[i].name = reports[i];
  }
  mark_unequal_work(devices);
  show(summarise_devices(devices, paint()));
  outputs.write_json(
      {{"devices", encode_runs(devices)}, {"differences", encode(differences_of(devices))}});
  if (!outputs.html.empty()) write_file(outputs.html, devices_page(devices));
  return exit_status_of(devices);
}

}  // namespace lockstep::cli
