//===- Worker.cpp - Makes llc compile a module under many policies --------===//
//
// Linked into llc by wrapping four of LLVM's functions. With SPILLBENCH_SERVE
// set, llc reads plans. For each it selects instructions once, and then forks
// for each policy. Without it, llc acts as ever. src/compile/shared.rs is the
// other half, and docs/performance.md explains when sharing is sound.
//
//===----------------------------------------------------------------------===//

#include "Aliases.h"
#include "Options.h"
#include "Rejoin.h"
#include "Server.h"
#include "llvm/Analysis/CallGraphSCCPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/Remarks/RemarkStreamer.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include <sys/resource.h>
#include <sys/stat.h>

using namespace llvm;
using namespace spillbench;

namespace {

struct Policy {
  std::vector<std::string> Flags;
  PageSet Pages = 0;
  bool Verify = false;
};

struct Plan {
  /// How llc would have been started.
  std::vector<std::string> Arguments;
  std::string Directory, Input;
  /// If there are any, the only job is to find each one's pages.
  std::vector<std::string> Probes;
  std::vector<Policy> Policies;
  std::vector<uint64_t> Pages;
  std::vector<std::string> Counters;
  /// llc writes its outputs to FOLDER/NAME, and each fork to FOLDER/INDEX/NAME.
  std::string Folder;
  std::vector<std::string> Outputs;
  bool Forks = false;
  /// Whether to give up once a machine pass reads an option, to fork after all.
  bool Tentative = false;
  int Seconds = 0;
  std::optional<uint64_t> MemoryBytes;
};

bool fromJSON(const json::Value &Value, Policy &P, json::Path Path) {
  json::ObjectMapper Map(Value, Path);
  return Map && Map.map("flags", P.Flags) && Map.map("pages", P.Pages) &&
         Map.map("verify", P.Verify);
}

bool fromJSON(const json::Value &Value, Plan &P, json::Path Path) {
  json::ObjectMapper Map(Value, Path);
  return Map && Map.map("arguments", P.Arguments) &&
         Map.map("directory", P.Directory) && Map.map("input", P.Input) &&
         Map.map("probes", P.Probes) && Map.map("policies", P.Policies) &&
         Map.map("pages", P.Pages) && Map.map("counters", P.Counters) &&
         Map.map("folder", P.Folder) && Map.map("outputs", P.Outputs) &&
         Map.map("forks", P.Forks) && Map.map("tentative", P.Tentative) &&
         Map.map("seconds", P.Seconds) &&
         Map.map("memory_bytes", P.MemoryBytes);
}

const ExitOnError OrExit("spillbench worker: ");
std::optional<Plan> ThePlan;
PageSet ReadUnforked = 0;
/// These three are set in a policy's fork.
std::optional<Rejoiner> TheRejoiner;
MachineModuleInfo *TheMMI = nullptr;
std::string OwnFolder;

std::string readFile(const Twine &Path) {
  return OrExit(errorOrToExpected(MemoryBuffer::getFile(Path)))
      ->getBuffer()
      .str();
}

void writeFile(const Twine &Path, function_ref<void(raw_ostream &)> Write) {
  std::error_code Failure;
  raw_fd_ostream OS(Path.str(), Failure);
  OrExit(errorCodeToError(Failure));
  Write(OS);
}

void writeAnswer(const std::string &Folder, json::Value Answer) {
  writeFile(Folder + "/answer.json", [&](raw_ostream &OS) { OS << Answer; });
}

template <typename T> T *allocateShared(size_t Count) {
  void *Memory = mmap(nullptr, sizeof(T) * Count + 1, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (Memory == MAP_FAILED)
    report_bad_alloc_error("no memory for the policies' traces");
  return static_cast<T *>(Memory);
}

/// Prints a line for each flag: its pages, or null.
[[noreturn]] void probe() {
  for (const std::string &Flag : ThePlan->Probes) {
    std::optional<bool> Succeeded = forkAndWait();
    if (Succeeded == true)
      continue;
    outs() << json::toJSON(Succeeded ? std::nullopt : pagesWrittenBy(Flag))
           << '\n';
    outs().flush();
    if (!Succeeded)
      _exit(0);
  }
  _exit(0);
}

/// Gives this process the surroundings that the plan asks for.
void settleIn() {
  constexpr uint64_t MostSeconds = 1000000000, MostOutput = uint64_t(4) << 30;
  uint64_t Compiles = ThePlan->Forks ? ThePlan->Policies.size() + 1 : 1;
  alarm(std::min(ThePlan->Seconds * Compiles, MostSeconds));
  auto Limit = [](auto Resource, rlim_t Most) {
    const rlimit Both = {Most, Most};
    setrlimit(Resource, &Both);
  };
  Limit(RLIMIT_FSIZE, MostOutput);
  Limit(RLIMIT_AS, ThePlan->MemoryBytes.value_or(RLIM_INFINITY));
  redirect(STDIN_FILENO, ThePlan->Input, O_RDONLY);
  redirect(STDOUT_FILENO, ThePlan->Folder + "/stdout", O_WRONLY | O_CREAT);
  redirect(STDERR_FILENO, ThePlan->Folder + "/log", O_WRONLY | O_CREAT);
  // The list of passes alone would take hundreds of writes.
  errs().SetBuffered();
  if (chdir(ThePlan->Directory.c_str()) != 0)
    _exit(1);
}

/// Points the descriptor that llc has open on an output at this fork's copy.
void moveOutput(const std::string &Name) {
  std::string From = ThePlan->Folder + "/" + Name, To = OwnFolder + "/" + Name;
  int Copy = open(To.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  raw_fd_ostream(Copy, /*shouldClose=*/false) << readFile(From);
  struct stat Wanted = {}, Found = {};
  stat(From.c_str(), &Wanted);
  // llc opened its outputs earlier, so they have lower numbers.
  for (int Descriptor = 0; Descriptor < Copy; ++Descriptor)
    if (fstat(Descriptor, &Found) == 0 && Found.st_dev == Wanted.st_dev &&
        Found.st_ino == Wanted.st_ino && dup2(Copy, Descriptor) >= 0)
      return;
  _exit(1);
}

bool makesCalls(const MachineFunction &MF) {
  return any_of(MF, [](const MachineBasicBlock &MBB) {
    return any_of(MBB, [](const MachineInstr &MI) { return MI.isCall(); });
  });
}

/// Each function, and whether it can be left out without changing another.
std::vector<std::pair<const Function *, bool>>
findIndependent(const Module &M, const MachineModuleInfo &MMI) {
  std::vector<std::pair<const Function *, bool>> Functions;
  for (const Function &F : M)
    if (const MachineFunction *MF = MMI.getMachineFunction(F))
      Functions.emplace_back(&F, !makesCalls(*MF));
  // A caller takes its callees' registers into account, even unknown callees'.
  const TargetMachine &TM = MMI.getTarget();
  bool CallsMatter =
      (TM.Options.EnableIPRA || TM.getTargetTriple().isAMDGPU()) &&
      !all_of(make_second_range(Functions), identity());
  const cl::Option *Outliner =
      cl::getRegisteredOptions().lookup("enable-machine-outliner");
  bool OutlinesAll = !Outliner || Outliner->getNumOccurrences() != 0;
  for (auto &[F, IsIndependent] : Functions) {
    bool IsLeafKernel =
        IsIndependent && F->getCallingConv() == CallingConv::AMDGPU_KERNEL;
    IsIndependent =
        !OutlinesAll && !F->hasMinSize() && (!CallsMatter || IsLeafKernel);
  }
  return Functions;
}

/// Stands after instruction selection. It returns once in each policy's fork.
struct ForkPolicies : ModulePass {
  static inline char ID;
  ForkPolicies() : ModulePass(ID) {}

  StringRef getPassName() const override { return "Fork for each policy"; }

  void getAnalysisUsage(AnalysisUsage &AU) const override {
    AU.addRequired<MachineModuleInfoWrapperPass>();
    AU.setPreservesAll();
  }

  /// A module pass ends a walk that takes callees before their callers, so it
  /// starts another. requiresCodeGenSCCOrder() cannot tell whether there was
  /// one: AMDGPU's performance hints begin it even without IPRA.
  void assignPassManager(PMStack &Managers, PassManagerType Type) override {
    bool WalksCallGraph = any_of(Managers, [](const PMDataManager *Manager) {
      return Manager->getPassManagerType() == PMT_CallGraphPassManager;
    });
    ModulePass::assignPassManager(Managers, Type);
    if (WalksCallGraph)
      Managers.top()->getTopLevelManager()->schedulePass(new DummyCGSCCPass);
  }

  bool runOnModule(Module &M) override {
    PageSet ReadEarly = Watch::take();
    errs().flush();
    TheMMI = &getAnalysis<MachineModuleInfoWrapperPass>().getMMI();
    auto Functions = findIndependent(M, *TheMMI);
    auto *Traces = allocateShared<PolicyTrace>(ThePlan->Policies.size());
    PageSet Read = ReadEarly;
    json::Array Fates;
    for (auto [Index, P] : enumerate(ThePlan->Policies)) {
      MutableArrayRef<PolicyTrace> SoFar(Traces, Index + 1);
      PolicyTrace &Own = SoFar.back();
      Own.Pages = P.Pages;
      auto *Twin = find_if(SoFar, [&](const PolicyTrace &Other) {
        return Other.IsComplete && !(Other.Read & (Other.Pages | Own.Pages));
      });
      if (P.Pages & ReadEarly) {
        Fates.push_back("unshared");
      } else if (Twin != SoFar.end()) {
        Fates.push_back(json::Object{{"same", Twin - Traces}});
      } else {
        Own.Functions = allocateShared<FunctionTrace>(Functions.size());
        std::optional<bool> Succeeded = forkAndWait();
        if (!Succeeded) {
          TheRejoiner.emplace(SoFar, Functions, ThePlan->Counters, P.Verify);
          becomePolicy(Index);
          return false;
        }
        Own.IsComplete = *Succeeded;
        // Of a policy that failed, nobody knows what it would have read.
        Read |= *Succeeded ? Own.Read : Own.Pages;
        Fates.push_back(*Succeeded ? "compiled" : "unshared");
      }
    }
    writeAnswer(ThePlan->Folder,
                json::Object{{"read", Read}, {"fates", std::move(Fates)}});
    _exit(0);
  }

  static void becomePolicy(size_t Index) {
    alarm(ThePlan->Seconds);
    OwnFolder = ThePlan->Folder + "/" + std::to_string(Index);
    mkdir(OwnFolder.c_str(), 0777);
    for (const std::string &Name : ThePlan->Outputs)
      moveOutput(Name);
    redirect(STDERR_FILENO, OwnFolder + "/log", O_WRONLY | O_CREAT);
    if (!applyFlags(ThePlan->Policies[Index].Flags))
      _exit(1);
    Watch::take();
  }
};

void addFork(TargetMachine &, PassManagerBase &, TargetPassConfig *Config) {
  Config->insertPass(&FinalizeISelID, new ForkPolicies);
}

/// Ends a fork without freeing the module, which would copy all of its pages.
[[noreturn]] void finishPolicy(Module &M) {
  TheRejoiner->noteOutside();
  LLVMContext &Context = M.getContext();
  if (!TheRejoiner->Printer || Context.getDiagHandlerPtr()->HasErrors)
    _exit(1);
  TheRejoiner->Printer->OutStreamer.reset();
  Context.getMainRemarkStreamer()->getSerializer().OS.flush();
  if (!ThePlan->Counters.empty())
    writeFile(OwnFolder + "/counters.json", PrintStatisticsJSON);
  writeAnswer(OwnFolder, json::Array(TheRejoiner->Sources));
  errs().flush();
  _exit(0);
}

/// With no fork, llc's own output serves each policy that it never asked for.
/// Destroying LLVM's globals would copy a page for each.
void finishUnforked(int Status, void *) {
  writeAnswer(ThePlan->Folder,
              json::Object{{"read", ReadUnforked | Watch::take()}});
  outs().flush();
  errs().flush();
  _exit(Status);
}

} // namespace

#define PARSE                                                                  \
  "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_"        \
  "ostreamEPNS_3vfs10FileSystemES2_b"
#define RUN_PASSES "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE"
#define RUN_PASS "_ZN4llvm19MachineFunctionPass13runOnFunctionERNS_8FunctionE"
#define DESTROY_PARSER "_ZN4llvm9MIRParserD1Ev"

bool wrapParse(int, const char *const *, StringRef, raw_ostream *,
               vfs::FileSystem *, const char *, bool) asm("__wrap_" PARSE);
bool realRunPasses(legacy::PassManager &, Module &) asm("__real_" RUN_PASSES);
bool wrapRunPasses(legacy::PassManager &, Module &) asm("__wrap_" RUN_PASSES);
bool realRunPass(MachineFunctionPass &, Function &) asm("__real_" RUN_PASS);
bool wrapRunPass(MachineFunctionPass &, Function &) asm("__wrap_" RUN_PASS);
void wrapDestroyParser(void *) asm("__wrap_" DESTROY_PARSER);

/// llc is about to end, and freeing the parser's tables of names takes longer
/// than most tests' passes.
void wrapDestroyParser(void *) {}

bool wrapParse(int Count, const char *const *Words, StringRef Overview,
               raw_ostream *Errors, vfs::FileSystem *Files,
               const char *Variable, bool DoubleDash) {
  if (!getenv("SPILLBENCH_SERVE"))
    return parseOptions(Count, Words, Overview, Errors, Files, Variable,
                        DoubleDash);
  moveCodeToHugePages();
  ThePlan = OrExit(json::parse<Plan>(serve()));
  settleIn();
  if (!applyFlags(ThePlan->Arguments))
    _exit(1);
  if (!ThePlan->Probes.empty())
    probe();
  // As a global, this would be lost to the order of static initialisation.
  if (ThePlan->Forks)
    static RegisterTargetPassConfigCallback Registration(addFork);
  on_exit(finishUnforked, nullptr);
  Watch::start(ThePlan->Pages);
  return true;
}

bool wrapRunPasses(legacy::PassManager &Passes, Module &M) {
  bool Changed = realRunPasses(Passes, M);
  if (TheRejoiner)
    finishPolicy(M);
  return Changed;
}

bool wrapRunPass(MachineFunctionPass &P, Function &F) {
  if (ThePlan && ThePlan->Tentative) {
    ReadUnforked |= Watch::take();
    bool Changed = realRunPass(P, F);
    if (Watch::take() & ~ReadUnforked)
      _exit(1);
    return Changed;
  }
  if (!TheRejoiner || F.hasAvailableExternallyLinkage())
    return realRunPass(P, F);
  if (!TheRejoiner->enter(P, F, TheMMI->getMachineFunction(F)))
    return false;
  bool Changed = realRunPass(P, F);
  TheRejoiner->leave();
  return Changed;
}
