#include "fuzz/runners/process/remote_worker.h"

#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "common/base/codecs.h"
#include "common/base/text.h"
#include "fuzz/runners/process/protocol.h"

namespace lockstep::fuzz {
namespace {

/// How a worker's process was lost.
struct Loss : std::exception {
  Loss(Fault fault, std::string how) : kind(fault), message(std::move(how)) {}

  /// No engine kills itself so: that is how the kernel takes memory back.
  bool is_for_memory() const { return message.ends_with(strsignal(SIGKILL)); }

  Fault kind;
  std::string message;
};

class RemoteWorker final : public Worker {
 public:
  explicit RemoteWorker(RemoteOptions options) : options_(std::move(options)) { start(); }

  std::vector<EngineSummary> engines() override { return engines_; }
  void forget() override { process_.reset(); }
  void set_patience(double share) override { patience_ = share; }
  void set_deadline(const std::function<bool()>& is_late) override { is_late_ = is_late; }

  Case generate(const Plan& plan, std::int64_t index) override {
    try {
      return ask({{{"plan", encode(plan)}, {"generate", index}}}).test_case.value();
    } catch (const Loss& loss) {
      throw DeviceError(fmt::format("cannot generate case {}: {}", index, loss.message));
    }
  }

  Batch fuzz(const Plan& plan, const std::vector<std::int64_t>& indices) override {
    try {
      return decode<Batch>(
          ask({{{"plan", encode(plan)}, {"fuzz", encode(indices)}}}).body.at("batch"));
    } catch (const Loss& loss) {
      const std::int64_t index = std::max<std::int64_t>(beacon_->index, indices.front());
      const Finding finding = finding_of(loss);
      // What the batch had counted is lost with the process, so its other cases run again.
      Batch batch{.failed_index = index, .left = indices};
      std::erase(batch.left, index);
      if (loss.is_for_memory()) {
        batch.tally.count({Verdict::Status::skipped, Verdict::out_of_memory});
      } else {
        batch.findings = {placed(finding, generate(plan, index), batch.tally)};
      }
      return batch;
    }
  }

  Verdict check(const Case& test_case, Tally& tally) override {
    stop_if_interrupted();
    try {
      const Dict reply = ask({{}, test_case}).body;
      tally += decode<Tally>(reply.at("tally"));
      auto verdict = decode<Verdict>(reply.at("verdict"));
      verdict.findings = decode<std::vector<Finding>>(reply.at("findings"));
      verdict.measures = decode<decltype(verdict.measures)>(reply.at("measures"));
      return verdict;
    } catch (const Loss& loss) {
      if (loss.is_for_memory()) return {Verdict::Status::skipped, Verdict::out_of_memory};
      return {.status = Verdict::Status::failed,
              .findings = {placed(finding_of(loss), test_case, tally)}};
    }
  }

 private:
  void stop_if_interrupted() const {
    if (options_.interrupted != nullptr && *options_.interrupted) throw Interrupted();
    if (is_late_ && is_late_()) throw Interrupted();
  }

  void start() {
    beacon_->engine = 0;  // Opening a device can hang too.
    process_.emplace(Process::Options{options_.command, &beacon_file_});
    try {
      engines_ = decode<std::vector<EngineSummary>>(await(1).body.at("engines"));
    } catch (const Loss& loss) {
      throw DeviceError("the engines could not start: " + loss.message);
    }
  }

  Message ask(const Message& request) {
    if (!process_) start();
    beacon_->index = -1;
    beacon_->engine = -1;
    beacon_->step = 0;
    send(process_->channel(), request);
    Message reply = await(patience_);
    if (reply.body.find("retire") != nullptr) process_.reset();
    return reply;
  }

  Message await(double patience) {
    const double limit = options_.timeout.count() * patience;
    auto watch = [&, beats = beacon_->beats.load(), quiet = Stopwatch()]() mutable {
      stop_if_interrupted();
      if (beats != beacon_->beats || beacon_->engine < 0) quiet = {};
      beats = beacon_->beats;
      if (const int engine = beacon_->engine; options_.on_waiting && beacon_->step > 0)
        options_.on_waiting(engine < 0 ? "" : engines_.at(engine).name, beacon_->step);
      if (quiet.seconds() > limit)
        throw Loss(Fault::timeout, fmt::format("no progress for {:g} seconds", limit));
    };
    try {
      std::optional<Message> reply = receive(process_->channel(), watch);
      if (!reply) throw Loss(Fault::crash, "the process died: " + process_->end());
      if (const Value* error = reply->body.find("error")) throw DeviceError(error->as_string());
      if (const Value* error = reply->body.find("invalid"))
        throw InvalidArgument(error->as_string());
      return std::move(*reply);
    } catch (...) {
      process_->end();
      process_.reset();
      throw;
    }
  }

  Finding finding_of(const Loss& loss) const {
    const int engine = beacon_->engine;
    return {.kind = loss.kind,
            .message = loss.message,
            .engine = engine < 0 ? "harness" : engines_.at(engine).name,
            .step = beacon_->step};
  }

  static Finding placed(Finding finding, const Case& test_case, Tally& tally) {
    finding.op = test_case.op_at(finding.step);
    tally.steps += std::ssize(test_case.graph.steps());
    return finding;
  }

  RemoteOptions options_;
  double patience_ = 1;
  std::function<bool()> is_late_;
  Descriptor beacon_file_{memfd_create("lockstep-beacon", MFD_CLOEXEC)};
  std::shared_ptr<Beacon> beacon_ = Beacon::in(beacon_file_);
  std::optional<Process> process_;
  std::vector<EngineSummary> engines_;
};

}  // namespace

std::unique_ptr<Worker> make_remote_worker(const RemoteOptions& options) {
  return std::make_unique<RemoteWorker>(options);
}

}  // namespace lockstep::fuzz
