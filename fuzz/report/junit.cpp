#include "common/base/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {
namespace {

using Status = Verdict::Status;

class Suite {
 public:
  void add(const std::string& group, const std::string& name, double seconds,
           const std::vector<const Finding*>& findings, const std::string& skipped,
           const std::string& unproven = "", const std::vector<Loss>& losses = {}) {
    std::string inside;
    if (!findings.empty()) {
      ++failures_;
      std::string details;
      for (const Finding* finding : findings) details += escaped_lines(describe(*finding));
      const Finding& first = *findings.front();
      inside = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(first.kind),
                           escaped(headline(first) + ": " + first.message), details);
    } else if (!skipped.empty()) {
      ++skipped_;
      inside = fmt::format(R"(<skipped message="{}"/>)", escaped(skipped));
    }
    std::vector<std::string> notes;
    if (!unproven.empty()) notes.push_back("unproven: " + escaped(unproven));
    for (const Loss& loss : losses) notes.push_back("lost values: " + escaped(headline(loss)));
    if (!notes.empty()) inside += fmt::format("<system-out>{}</system-out>", join(notes, "\n"));
    add_case(group, name, seconds, inside);
  }

  void add_error(const std::string& message) {
    add_case("input", fmt::format("error {}", ++errors_), 0,
             fmt::format(R"(<error message="{}"/>)", escaped(message)));
  }

  std::string xml(std::string_view name, double seconds) const {
    const std::string totals =
        fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                    name, tests_, failures_, errors_, skipped_, seconds);
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n<testsuite {0}>\n"
        "<properties><property name=\"lockstep.version\" value=\"{2}\"/></properties>\n"
        "{1}</testsuite>\n</testsuites>\n",
        totals, cases_, lockstep_version());
  }

 private:
  void add_case(const std::string& group, const std::string& name, double seconds,
                const std::string& inside) {
    ++tests_;
    cases_ += fmt::format("<testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                          escaped(group), escaped(name), seconds, inside);
  }

  std::string cases_;
  int tests_ = 0;
  int failures_ = 0;
  int errors_ = 0;
  int skipped_ = 0;
};

/// Moves out of `findings` those that belong to one test.
std::vector<const Finding*> take(std::vector<const Finding*>& findings, auto belongs) {
  std::vector<const Finding*> taken;
  std::ranges::copy_if(findings, std::back_inserter(taken), belongs);
  std::erase_if(findings, belongs);
  return taken;
}

}  // namespace

std::string junit_xml(const Record& record) {
  Suite suite;
  auto left = collect<const Finding*>(record.findings, [](const Finding& each) { return &each; });

  for (const Verdict& verdict : record.verdicts) {
    const auto findings = take(left, [&](const Finding* finding) {
      return verdict.status == Status::failed && finding->name == verdict.name &&
             finding->file == verdict.file;
    });
    suite.add(verdict.file, verdict.name, verdict.seconds, findings,
              verdict.status == Status::known ? "a known failure" : verdict.reason,
              unproven_text(verdict), verdict.losses);
  }
  // A campaign's cases never come again, so its tests are the ops.
  for (const std::string& op : record.plan.value_or(Plan()).ops) {
    const bool reached = std::ranges::any_of(record.engines, [&](const EngineSummary& engine) {
      return tally_of(record, engine).ops.contains(op);
    });
    const bool has_known = std::ranges::any_of(record.accepted, [&](const Finding& finding) {
      return finding.count > 0 && finding.involves(op);
    });
    suite.add("fuzz", op, 0, take(left, [&](const Finding* finding) { return finding->op == op; }),
              has_known ? "a known failure"
              : reached ? ""
                        : "never reached",
              record.tally.unproven.contains(op)
                  ? fmt::format("{} steps", record.tally.unproven.at(op))
                  : "");
  }
  for (const Finding* finding : left) suite.add(finding->engine, finding->name, 0, {finding}, "");
  for (const std::string& error : record.errors) suite.add_error(error);
  if (!record.shortfall().empty()) suite.add_error(record.shortfall());
  if (record.interrupted && record.shortfall().empty())
    suite.add_error(fmt::format("interrupted after {:.1f} s", record.seconds));
  return suite.xml(record.plan ? "lockstep fuzz" : "lockstep check", record.seconds);
}

}  // namespace lockstep::fuzz
