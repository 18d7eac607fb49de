#include "fuzz/campaign/campaign.h"
#include "fuzz/record/merge.h"

#include <thread>

#include "common/base/codecs.h"
#include "fuzz/check/pattern.h"
#include "fuzz/report/render.h"
#include "fuzz/tests/support.h"
#include "fuzz/workers/worker.h"

namespace lockstep::test {
namespace {

using namespace fuzz;

void spoil_odd_ends(HostTensor& y) {
  if (y.elements() > 1 && y.elements() % 2 == 1 && y.dtype() == DType::float32)
    y.set(y.elements() - 1, 12345);
}

Tampering spoiling(const std::vector<std::string>& ops) {
  return [=](const Call& call, const Tensor& y) {
    return std::ranges::count(ops, call.op.name) > 0
               ? editing(call.op.name, spoil_odd_ends)(call, y)
               : y;
  };
}

RunOptions in_process(const Tampering& tampering, int jobs = 1) {
  return {[=] { return make_local_worker(backends_with(tampering)); }, jobs};
}

RunOptions in_workers(const std::string& fault, double timeout = 60) {
  return {[=] {
            return make_remote_worker({{LOCKSTEP_FAULTY_WORKER, fault}, Seconds(timeout)});
          },
          2};
}

class Campaigns : public testing::Test {
 protected:
  CampaignOptions over(const std::vector<std::string>& ops, int cases = 100) const {
    return {.plan = {1, ops}, .cases = cases, .folder = folder.path()};
  }
  LoadedCases written() const { return load_cases({folder.path()}); }

  TemporaryFolder folder;
};

Record merged_from(const std::vector<Record>& shards) {
  ShardMerger merger;
  for (const Record& shard : shards) merger.add(shard);
  return merger.result();
}

TEST_F(Campaigns, WriteOneShrunkCaseForAFaultThatRecurs) {
  const RunOptions faulty = in_process(spoiling({"relu"}));
  const Record record = run_campaign(over({"relu"}), faulty);
  ASSERT_EQ(record.findings.size(), 1);
  EXPECT_EQ(record.findings[0].count, record.tally.failed);
  EXPECT_THAT(describe(record.findings[0]), HasSubstr("only the last column (of 3, odd)"));
  EXPECT_THAT(describe(record.findings[0]),
              HasSubstr("settings: the failure needs no special setting"));
  EXPECT_EQ(check_cases(written(), faulty).tally.failed, 1);
  EXPECT_EQ(check_cases(written(), in_process(spoiling({}))).tally.passed, 1);
}

TEST_F(Campaigns, GroupOneCauseInTwoOpsButKeepTwoCausesApart) {
  const Tampering both = [](const Call& call, const Tensor& y) {
    return call.op.name == "neg" && y.shape().rank() == 0 ? square(y)
                                                          : spoiling({"abs", "floor"})(call, y);
  };
  const Record record = run_campaign(over({"abs", "floor", "neg"}, 290), in_process(both));
  ASSERT_EQ(record.findings.size(), 2);
  for (const Finding& finding : record.findings)
    EXPECT_EQ(finding.other_ops.size(), finding.op == "neg" ? 0 : 1);
}

TEST_F(Campaigns, GoPastKnownFaults) {
  RunOptions options = in_process(spoiling({"relu"}));
  const Record first = run_campaign(over({"relu"}), options);
  for (const std::string& text :
       {pretty_json(record_to_json(first)),
        std::string(R"([{"op": "relu", "kind": "value", "error": 1}])")}) {
    options.known = load_known_faults(folder.write("known.txt", text));
    const Record again = run_campaign(over({"relu"}), options);
    EXPECT_TRUE(again.findings.empty());
    EXPECT_EQ(again.tally.known, first.tally.failed);
    EXPECT_EQ(check_cases(written(), options).tally.known, 1);
  }
  options.known = {{.op = "relu", .kind = Fault::memory}};
  EXPECT_EQ(run_campaign(over({"relu"}), options).findings.size(), 1);
  EXPECT_THAT(
      message_of([&] { load_known_faults(folder.write("known.txt", R"([{"op": "rleu"}])")); }),
      HasSubstr("entry 1: unknown op"));
  EXPECT_THAT(message_of([&] { load_known_faults(folder.write("known.txt", "[{}]")); }),
              HasSubstr("would accept everything"));
}

TEST_F(Campaigns, CountTheSameWhateverTheJobsAndShards) {
  CampaignOptions campaign = over(builtin_ops().names(), 250);
  const Tampering fault = spoiling({"relu"});
  const Record whole = run_campaign(campaign, in_process(fault));
  EXPECT_EQ(encode(run_campaign(campaign, in_process(fault, 3)).tally), encode(whole.tally));

  std::vector<Record> shards;
  for (const int index : {0, 1, 2}) {
    campaign.shard = {index, 3};
    shards.push_back(load_record(folder.write(
        "report.txt", pretty_json(record_to_json(run_campaign(campaign, in_process(fault)))))));
  }
  const Record merged = merged_from(shards);
  EXPECT_EQ(encode(merged.tally), encode(whole.tally));
  ASSERT_EQ(merged.findings.size(), 1);
  EXPECT_EQ(merged.findings[0].count, whole.findings.at(0).count);

  EXPECT_THAT(merged_from({shards[0]}).errors,
              ElementsAre("only 1 of the 3 shards are there; the first that is missing is 1"));
  EXPECT_THAT(message_of([&] { merged_from({shards[1], shards[1]}); }), HasSubstr("twice"));
  shards[2].version = "0.1.0";
  EXPECT_THAT(message_of([&] { merged_from(shards); }), HasSubstr("different versions"));
  shards[1].plan->seed = 2;
  EXPECT_THAT(message_of([&] { merged_from(shards); }), HasSubstr("differ in their seed"));
}

TEST(Shards, ThatMeetOneFaultInDifferentOpsGiveOneFinding) {
  const auto shard = [](std::int64_t index, const std::string& op,
                        const Names& other_ops) -> Record {
    return {.plan = Plan(),
            .shards = {{index, 4}},
            .findings = {{.engine = "gl", .op = op, .paths = {"reduce"}, .other_ops = other_ops}}};
  };
  const Record all = merged_from(
      {shard(0, "sum", {}), shard(1, "max", {}), shard(2, "min", {}), shard(3, "max", {"sum"})});
  ASSERT_EQ(all.findings.size(), 2);
  EXPECT_EQ(all.findings[0].count, 3);
  EXPECT_EQ(all.findings[1].op, "min");
}

TEST_F(Campaigns, NameWhatTheyNeverReached) {
  const std::string summary =
      summarise(run_campaign(over({"relu"}, 5), in_process(spoiling({}))), {}, Detail::verbose);
  EXPECT_THAT(summary, testing::ContainsRegex("kernel paths: [^\n]*reduce.rows"));
  EXPECT_THAT(summary, testing::ContainsRegex("edge cases: [^\n]*above 2"));
}

TEST_F(Campaigns, ShrinkACrashAndGoOn) {
  const Record record = run_campaign(over({"relu", "sum"}, 30), in_workers("crash"));
  EXPECT_EQ(record.tally.cases(), 30);
  EXPECT_GT(record.tally.passed, 0);
  ASSERT_EQ(record.findings.size(), 1);
  const Finding& finding = record.findings[0];
  EXPECT_EQ(std::tie(finding.engine, finding.op, finding.kind),
            std::tuple("tampered", "relu", Fault::crash));
  EXPECT_THAT(finding.message, HasSubstr("Aborted"));
  EXPECT_EQ(written().cases.at(0).test_case.graph.inputs().at(0).spec.shape, Shape({3}));
}

TEST_F(Campaigns, ShrinkAHang) {
  const auto worker = in_workers("hang", 4).make_worker();
  const Case test_case = parse_case(R"("inputs": {"x": {"shape": [4], "fill": 1}},
    "steps": [{"out": "a", "op": "neg", "in": ["x"]}, {"out": "b", "op": "relu", "in": ["a"]}])");
  worker->set_deadline({}, 0.1);
  const Finding finding = (*worker)(test_case).findings.at(0);
  EXPECT_EQ(std::tie(finding.kind, finding.step), std::tuple(Fault::timeout, 2));
  const Case shrunk = investigate(*worker, test_case, finding).value().test_case;
  EXPECT_EQ(shrunk.graph.steps().size(), 1);
  EXPECT_EQ(shrunk.graph.inputs().at(0).spec.shape, Shape({3}));
}

TEST_F(Campaigns, TakeInTheEarlierCaseThatAFaultNeeds) {
  const auto one_step = [](const std::string& op) {
    return parse_case(
        R"("inputs": {"x": {"shape": [5], "ramp": {}}}, "steps": [{"out": "y", "in": ["x"], "op": ")" +
        op + "\"}]");
  };
  const auto worker = in_workers("stale cache").make_worker();
  ASSERT_TRUE((*worker)(one_step("neg")).passed());
  const Finding finding = (*worker)(one_step("abs")).findings.at(0);
  const History history = [&](std::int64_t back) { return one_step(back == 2 ? "neg" : "exp"); };
  const Case shrunk = investigate(*worker, one_step("abs"), finding, {}, history).value().test_case;
  EXPECT_EQ(shrunk.graph.steps().size(), 2);
  EXPECT_FALSE((*in_workers("stale cache").make_worker())(shrunk).passed());
}

TEST_F(Campaigns, WriteTheEarlierCasesThatAFaultNeedsAndNoOthers) {
  CampaignOptions campaign = over({"abs", "neg", "exp"}, 290);
  campaign.findings = 1;
  RunOptions options = in_workers("worn");
  options.jobs = 1;
  const Finding finding = run_campaign(campaign, options).findings.at(0);
  EXPECT_THAT(finding.message, HasSubstr("needs the cases that come before it"));
  LoadedCases file = written();
  EXPECT_EQ(check_cases(file, options).tally.failed, 1);
  file.cases.erase(file.cases.begin());
  EXPECT_EQ(check_cases(file, options).tally.failed, 0);
}

TEST_F(Campaigns, SayWhenAFileDoesNotReproduceItsFinding) {
  const Record record = run_campaign(over({"abs"}, 5), in_workers(folder.write("once", "")));
  EXPECT_THAT(record.findings.at(0).message, HasSubstr("the file does not reproduce this"));
  EXPECT_THAT(written().cases.at(0).test_case.note, HasSubstr("the file does not reproduce this"));
}

TEST_F(Campaigns, TryBoldCutsFirstOnALargeCase) {
  const auto beyond_a_thousand = editing("neg", [](HostTensor& y) {
    if (y.elements() > 1000) y.set(1000, 7);
  });
  const Checker checker(backends_with(beyond_a_thousand));
  const Case large = parse_case(R"("inputs": {"x": {"shape": [5, 301, 401], "fill": 1}},
    "steps": [{"out": "y", "op": "neg", "in": ["x"]}])");
  int large_tries = 0;
  const Check counting = [&](const Case& candidate) {
    large_tries += candidate.graph.inputs()[0].spec.shape.elements() > 100'000 ? 1 : 0;
    return checker(candidate);
  };
  const Shrunk shrunk = shrink(counting, large, checker(large).findings.at(0));
  EXPECT_LT(shrunk.test_case.graph.inputs()[0].spec.shape.elements(), 1300);
  EXPECT_EQ(large_tries, 1);
}

TEST_F(Campaigns, BlameNoEngineForAWorkerThatTheKernelKills) {
  const Record record = run_campaign(over({"relu"}, 5), in_workers("killed"));
  EXPECT_TRUE(record.findings.empty());
  EXPECT_THAT(record.warnings(), ElementsAre(HasSubstr("lockstep ran out of memory")));
  const Case test_case = parse_case(R"("name": "big", "inputs": {"x": {"shape": [3], "fill": 1}},
    "steps": [{"out": "y", "op": "relu", "in": ["x"]}])");
  EXPECT_THAT(check_cases({{{test_case}}}, in_workers("killed")).errors,
              ElementsAre("big: lockstep ran out of memory"));
}

TEST_F(Campaigns, BlameAnEngineThatAsksForAbsurdlyMuchMemory) {
  const RunOptions greedy =
      in_process([](const Call&, const Tensor&) -> Tensor { throw std::bad_alloc(); });
  EXPECT_THAT(run_campaign(over({"relu"}, 5), greedy).findings.at(0).message,
              HasSubstr("far more memory"));
}

TEST(Extents, TellAnOffsetBesideZeroFromGarbage) {
  const Extent offset = Extent::of(1, 1e-3, 0, {});
  EXPECT_TRUE(offset.covers(Extent::of(9, 1e-3, 5, {})));
  EXPECT_FALSE(offset.covers(Extent::of(1, 5, 5, {})));
  EXPECT_FALSE(offset.is_no_better_than(Extent::of(1, 5, 0, {})));
}

TEST_F(Campaigns, KeepWhatTheyFoundIfAWorkerCannotStart) {
  RunOptions options = in_process(spoiling({"relu"}), 2);
  std::atomic<bool> has_found = false;
  options.on_finding = [&](const Finding&) {
    has_found = true;
    has_found.notify_all();
  };
  options.make_worker = [&, sound = options.make_worker, made = 0]() mutable {
    if (made++ == 0) return sound();
    has_found.wait(false);
    throw DeviceError("the device has gone");
  };
  const Record record = run_campaign(over({"relu"}, 1'000'000), options);
  EXPECT_EQ(record.findings.size(), 1);
  EXPECT_THAT(record.errors, ElementsAre("the device has gone"));
  EXPECT_TRUE(record.engine_down);
}

TEST_F(Campaigns, GoIntoOvertimeUntilEveryOpIsReached) {
  const auto without_paths = [] {
    return make_local_worker({make_engine_backend(
        [](const Dict&) { return std::make_shared<TamperedEngine>(spoiling({})); })});
  };
  CampaignOptions campaign{.plan = {1, {"abs", "neg"}}, .seconds = 1e-9, .folder = folder.path()};
  EXPECT_EQ(run_campaign(campaign, {without_paths, 1}).tally.cases(), 0);
  campaign.overtime = 600;
  const Record record = run_campaign(campaign, {without_paths, 1});
  EXPECT_TRUE(coverage_of(record, record.engines[0])[0].never_reached().empty());
  EXPECT_LE(record.tally.cases(), 400);
}

TEST_F(Campaigns, ReplaceAWorkerThatHasGrown) {
  const auto worker = in_workers("hoard").make_worker();
  Tally tally;
  for (std::int64_t index = 0; tally.steps < 300; ++index) {
    const Batch batch = worker->fuzz({1, {"relu"}}, {index});
    ASSERT_TRUE(batch.findings.empty()) << "it was left to grow past 1.6 GB";
    tally += batch.tally;
  }
}

TEST_F(Campaigns, GoIntoOvertimeWhileCompilingLeavesThemFewCases) {
  struct Compiling : Worker {
    std::vector<EngineSummary> engines() override { return {}; }
    Case generate(const Plan&, std::int64_t) override { return {}; }
    Verdict check(const Case&, Tally&) override { return {}; }
    Batch fuzz(const Plan&, const std::vector<std::int64_t>& indices) override {
      Batch batch;
      batch.tally.passed = std::ssize(indices);
      batch.tally.engines["gl"].compiled_programs = 1;
      std::this_thread::sleep_until(past_its_time);
      return batch;
    }
    std::chrono::steady_clock::time_point past_its_time =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(600);
  };
  const CampaignOptions campaign{.plan = {1}, .seconds = 0.5, .overtime = 600};
  EXPECT_EQ(run_campaign(campaign, {std::make_unique<Compiling>, 1}).tally.cases(), 2000);
}

TEST_F(Campaigns, SaveAndAnnounceAFindingAndThenTellHowShrinkingGoes) {
  RunOptions options = in_process(spoiling({"relu"}));
  std::string news;
  std::vector<std::size_t> steps;
  options.on_news = [&](const std::string& line) { news += line; };
  options.on_shrinking = [&](const Case& smallest) {
    EXPECT_THAT(news, HasSubstr("shrinking it"));
    EXPECT_THAT(written().cases.at(0).file, HasSubstr("unshrunk"));
    steps.push_back(smallest.graph.steps().size());
  };
  run_campaign(over({"relu"}), options);
  ASSERT_GT(steps.size(), 1);
  EXPECT_EQ(steps.back(), 1);
}

TEST_F(Campaigns, TellWhyAWorkerCannotStart) {
  EXPECT_EQ(message_of<DeviceError>([&] { run_campaign(over({"relu"}), in_workers("no device")); }),
            "there is no such device");
}

TEST(Patterns, SayWhereAndWhat) {
  Pattern pattern;
  for (const std::int64_t row : {1, 3}) pattern.add({0, row, 4}, nan, 1);
  EXPECT_EQ(pattern.describe({1, 4, 5}),
            "only each odd row (of 4, even); only the last column (of 5, odd); each is NaN");
}

}  // namespace
}  // namespace lockstep::test
