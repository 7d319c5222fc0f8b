//===- Watch.h - Notices reads of chosen options ----------------*- C++ -*-===//
//
// worker.ld gives each of LLVM's globals a page of its own. Protecting an
// option's pages turns every access to it into a fault that is noted here.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_WATCH_H
#define SPILLBENCH_WATCH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include <array>
#include <csignal>
#include <cstdint>
#include <sys/mman.h>
#include <unistd.h>

extern "C" char SpreadDataBegin[], SpreadDataEnd[];
extern "C" char SpreadBssBegin[], SpreadBssEnd[];

namespace spillbench {

/// A bit for each watched page.
using PageSet = uint64_t;

constexpr uintptr_t PageSize = 4096;

/// The memory in which no two globals share a page.
inline std::array<llvm::MutableArrayRef<char>, 2> spreadMemory() {
  return {{{SpreadDataBegin, SpreadDataEnd}, {SpreadBssBegin, SpreadBssEnd}}};
}

class Watch {
public:
  /// The last bit of a PageSet is left to the caller.
  static constexpr unsigned MostPages = 63;

  /// Starts to watch the pages at these addresses.
  static void start(llvm::ArrayRef<uintptr_t> Addresses) {
    llvm::copy(Addresses, Pages.begin());
    Count = Addresses.size();
    struct sigaction Action = {};
    Action.sa_sigaction = onFault;
    Action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &Action, nullptr);
    protect(all(), PROT_NONE);
  }

  /// The pages that were touched since the last call.
  static PageSet take() {
    PageSet Result = Touched;
    Touched = 0;
    protect(Result, PROT_NONE);
    return Result;
  }

private:
  static inline std::array<uintptr_t, MostPages> Pages;
  static inline unsigned Count;
  static inline volatile PageSet Touched;

  static PageSet all() { return (PageSet(1) << Count) - 1; }

  static void protect(PageSet Set, int Access) {
    for (; Set; Set &= Set - 1)
      if (mprotect(reinterpret_cast<void *>(Pages[llvm::countr_zero(Set)]),
                   PageSize, Access) != 0)
        _exit(1);
  }

  static void onFault(int, siginfo_t *Info, void *) {
    uintptr_t Page = reinterpret_cast<uintptr_t>(Info->si_addr) & -PageSize;
    unsigned Index = llvm::find(Pages, Page) - Pages.begin();
    if (Index >= Count) {
      // A real crash, which happens again on return.
      signal(SIGSEGV, SIG_DFL);
      return;
    }
    Touched = Touched | PageSet(1) << Index;
    protect(PageSet(1) << Index, PROT_READ | PROT_WRITE);
  }
};

} // namespace spillbench

#endif
