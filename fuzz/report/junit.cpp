#include "common/text.h"
#include "fuzz/report/render.h"

namespace lockstep::fuzz {
namespace {

using Status = Outcome::Status;

class Suite {
 public:
  void add(const std::string& group, const std::string& name, double seconds,
           const std::vector<const Failure*>& failures, const std::string& skipped) {
    std::string inside;
    if (!failures.empty()) {
      ++failures_;
      std::string details;
      for (const Failure* failure : failures) details += escaped_lines(describe(*failure));
      const Finding& first = failures.front()->finding;
      inside = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(first.kind),
                           escaped(headline(first) + ": " + first.message), details);
    } else if (!skipped.empty()) {
      ++skipped_;
      inside = fmt::format(R"(<skipped message="{}"/>)", escaped(skipped));
    }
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
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n<testsuite {0}>\n{1}"
        "</testsuite>\n</testsuites>\n",
        totals, cases_);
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

/// Moves out of `failures` those that belong to one test.
std::vector<const Failure*> take(std::vector<const Failure*>& failures, auto belongs) {
  std::vector<const Failure*> taken;
  std::ranges::copy_if(failures, std::back_inserter(taken), belongs);
  std::erase_if(failures, belongs);
  return taken;
}

}  // namespace

std::string junit_xml(const Report& report) {
  Suite suite;
  std::vector<const Failure*> left(report.failures.size());
  std::ranges::transform(report.failures, left.begin(),
                         [](const Failure& failure) { return &failure; });

  for (const Outcome& outcome : report.outcomes) {
    const auto failures = take(left, [&](const Failure* failure) {
      return outcome.status == Status::failed && failure->name == outcome.name &&
             failure->file == outcome.file;
    });
    suite.add(outcome.file, outcome.name, outcome.seconds, failures,
              outcome.status == Status::known ? "a known failure" : outcome.reason);
  }
  // A campaign's cases never come again, so its tests are the ops.
  for (const std::string& op : report.plan.value_or(Plan()).ops) {
    const bool reached = std::ranges::any_of(report.engines, [&](const EngineSummary& engine) {
      return tally_of(report, engine).ops.contains(op);
    });
    suite.add("fuzz", op, 0,
              take(left, [&](const Failure* failure) { return failure->finding.op == op; }),
              reached ? "" : "never reached");
  }
  for (const Failure* failure : left)
    suite.add(failure->finding.engine, failure->name, 0, {failure}, "");
  for (const std::string& error : report.errors) suite.add_error(error);
  if (!report.shortfall().empty()) suite.add_error(report.shortfall());
  return suite.xml(report.plan ? "lockstep fuzz" : "lockstep check", report.seconds);
}

}  // namespace lockstep::fuzz
