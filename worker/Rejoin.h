//===- Rejoin.h - Skips what an earlier policy compiled ---------*- C++ -*-===//
//
// Policies run one after another, each in a fork, and leave a trace in shared
// memory. Once a function is in the state that it had under an earlier policy,
// and that policy went on without reading any option in which the two differ,
// the rest of its passes are skipped.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_REJOIN_H
#define SPILLBENCH_REJOIN_H

#include "StateHash.h"
#include "Watch.h"
#include "llvm/ADT/Statistic.h"
#include "llvm/CodeGen/AsmPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

namespace spillbench {
using namespace llvm;

/// Stands beside the pages for "a patch's counter went up", which no skipped
/// pass may have done.
constexpr PageSet Counted = PageSet(1) << Watch::MostPages;

struct Checkpoint {
  unsigned Step;
  uint64_t Hash;
  /// What was read from here to the end of the function.
  PageSet ReadLater;
};

/// One function under one policy.
struct FunctionTrace {
  /// Any more are dropped, which only costs later policies a chance to rejoin.
  std::array<Checkpoint, 24> Checkpoints;
  unsigned Count;

  MutableArrayRef<Checkpoint> taken() { return {Checkpoints.data(), Count}; }
};

/// One policy's run, in memory that all forks share.
struct PolicyTrace {
  /// The pages of its options.
  PageSet Pages;
  PageSet Read;
  /// Read where the value may outlive a function's state: in an analysis, or
  /// outside the machine passes.
  PageSet ReadUnbounded;
  bool IsComplete;
  FunctionTrace *Functions;
};

/// Sees every machine pass that runs in one policy's fork.
class Rejoiner {
public:
  /// \p Traces ends with this policy's. \p Independent says of each function
  /// whether its code neither depends on another's nor decides it.
  Rejoiner(MutableArrayRef<PolicyTrace> Traces,
           ArrayRef<std::pair<const Function *, bool>> Independent,
           ArrayRef<std::string> Counters, bool Verifies)
      : Earlier(Traces.drop_back()), Own(Traces.back()), Counters(Counters),
        Verifies(Verifies) {
    for (auto [Index, Entry] : enumerate(Independent))
      Functions[Entry.first] = {&Own.Functions[Index], Index, Entry.second};
  }

  /// Whether \p P should run on \p MF, which is null once it is freed.
  bool enter(Pass &P, const Function &F, const MachineFunction *MF) {
    noteOutside();
    Running = &describe(P);
    if (Current != &F) {
      auto Found = Functions.find(Current = &F);
      State = Found == Functions.end() ? nullptr : &Found->second;
    }
    if (State && MF && State->Source < 0)
      inspect(P, *MF);
    int Source = State ? State->Source : -1;
    if (Running->IsPrinter) {
      Printer = static_cast<AsmPrinter *>(&P);
      Sources.push_back(Source);
    }
    return Source < 0;
  }

  /// Follows each pass that ran.
  void leave() {
    // A pass may keep an option's value, so one that has read it counts as
    // reading it for every later function too.
    Running->Read |= Watch::take();
    Own.Read |= Running->Read;
    if (Running->IsAnalysis || !State)
      Own.ReadUnbounded |= Running->Read;
    PageSet Read = Running->Read | (countersMoved() ? Counted : 0);
    if (!State)
      return;
    State->HasFrame |= Running->LaysOutFrame;
    if (!Read)
      return;
    noteLater(Read);
    State->WantsCheckpoint = true;
    State->WantsVerifier |= Verifies && (Read & Own.Pages) != 0;
  }

  void noteOutside() {
    PageSet Read = Watch::take();
    Own.Read |= Read;
    Own.ReadUnbounded |= Read;
  }

  /// For each function in the order of the assembly, the policy whose code it
  /// shares, or -1 if this policy printed it.
  std::vector<int> Sources;
  AsmPrinter *Printer = nullptr;

private:
  struct PassFacts {
    bool IsAnalysis, IsPrinter, LaysOutFrame;
    /// Whether it ends a stage, and may wipe out the signs of a fault in it.
    bool EndsStage;
    PageSet Read = 0;
  };

  struct FunctionState {
    FunctionTrace *Trace;
    size_t Index;
    bool IsIndependent;
    unsigned Step = 0;
    int Source = -1;
    bool WantsCheckpoint = true, WantsVerifier = false, HasFrame = false;
  };

  MutableArrayRef<PolicyTrace> Earlier;
  PolicyTrace &Own;
  ArrayRef<std::string> Counters;
  bool Verifies;
  uint64_t CounterTotal = 0;
  DenseMap<const Pass *, PassFacts> Passes;
  DenseMap<const Function *, FunctionState> Functions;
  PassFacts *Running = nullptr;
  const Function *Current = nullptr;
  FunctionState *State = nullptr;

  PassFacts &describe(const Pass &P) {
    auto [Entry, IsNew] = Passes.try_emplace(&P);
    if (IsNew) {
      const PassInfo *Info =
          PassRegistry::getPassRegistry()->getPassInfo(P.getPassID());
      bool IsPrinter = P.getPassName().ends_with("Assembly Printer");
      const AnalysisID StageEnds[] = {&VirtRegRewriterID, &PostRASchedulerID,
                                      &PostMachineSchedulerID};
      Entry->second = {Info && Info->isAnalysis(), IsPrinter,
                       P.getPassID() == &PrologEpilogCodeInserterID,
                       IsPrinter || is_contained(StageEnds, P.getPassID())};
    }
    return Entry->second;
  }

  bool countersMoved() {
    if (Counters.empty())
      return false;
    uint64_t Total = 0;
    for (auto [Name, Value] : GetStatistics())
      Total += is_contained(Counters, Name) ? Value : 0;
    return std::exchange(CounterTotal, Total) != Total;
  }

  void noteLater(PageSet Read) {
    for (Checkpoint &Taken : State->Trace->taken())
      Taken.ReadLater |= Read;
  }

  /// Looks at the state that the pass before \p Next left.
  void inspect(Pass &Next, const MachineFunction &MF) {
    unsigned Step = State->Step++;
    // In between, live ranges and stack slots hold state that the hash misses.
    // isCalleeSavedInfoValid() cannot tell: AMDGPU sets it between allocators.
    bool IsHashable = MF.getRegInfo().isSSA() || State->HasFrame;
    bool IsKnown = false;
    if (State->WantsCheckpoint && IsHashable) {
      State->WantsCheckpoint = false;
      IsKnown = checkpoint(Step, Step == 0 ? 0 : StateHash::of(MF));
    }
    bool IsDue = (std::exchange(State->WantsVerifier, false) && !IsKnown) ||
                 (Verifies && Running->EndsStage);
    // The plain compile that follows a failure will say what was wrong.
    if (IsDue && State->Source < 0 &&
        !MF.getProperties().hasFailsVerification() &&
        !MF.verify(&Next, nullptr, &nulls(), /*AbortOnError=*/false))
      _exit(1);
    Watch::take();
  }

  /// Rejoins an earlier policy if it can, and says whether any had this state.
  bool checkpoint(unsigned Step, uint64_t Hash) {
    FunctionTrace &Trace = *State->Trace;
    if (Trace.Count != Trace.Checkpoints.size())
      Trace.Checkpoints[Trace.Count++] = {Step, Hash, 0};
    bool IsKnown = false;
    for (auto [Policy, Other] : enumerate(Earlier)) {
      if (!Other.IsComplete)
        continue;
      for (const Checkpoint &Theirs : Other.Functions[State->Index].taken()) {
        if (Theirs.Step != Step || Theirs.Hash != Hash)
          continue;
        IsKnown = true;
        PageSet Differing = Own.Pages | Other.Pages | Counted;
        if (State->IsIndependent &&
            !((Theirs.ReadLater | Other.ReadUnbounded) & Differing)) {
          State->Source = Policy;
          noteLater(Theirs.ReadLater);
          Own.Read |= Other.Read;
          Own.ReadUnbounded |= Other.ReadUnbounded;
          return true;
        }
      }
    }
    return IsKnown;
  }
};

} // namespace spillbench

#endif
