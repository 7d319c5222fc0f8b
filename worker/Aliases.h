//===- Aliases.h - Lists the callee-saved aliases once ----------*- C++ -*-===//
//
// RegisterClassInfo asks the subtarget about each alias of each callee-saved
// register, several times for every function. On AMDGPU most aliases come up
// dozens of times, which is a tenth of a small function's compile.
// src/toolchain/worker.rs has it go through this list instead.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_ALIASES_H
#define SPILLBENCH_ALIASES_H

#include "llvm/ADT/BitVector.h"
#include "llvm/MC/MCRegisterInfo.h"
#include <map>
#include <vector>

namespace llvm {

/// \p Saved ends with zero. An llc compiles for one set of registers.
const std::vector<unsigned> &distinctAliases(const MCPhysReg *Saved,
                                             const MCRegisterInfo *Info) {
  static std::map<std::vector<MCPhysReg>, std::vector<unsigned>> Known;
  std::vector<MCPhysReg> Registers;
  while (*Saved)
    Registers.push_back(*Saved++);
  auto [Entry, IsNew] = Known.try_emplace(Registers);
  if (IsNew) {
    BitVector Aliases(Info->getNumRegs());
    for (MCPhysReg Register : Registers)
      for (MCRegAliasIterator It(Register, Info, true); It.isValid(); ++It)
        Aliases.set((*It).id());
    Entry->second.assign(Aliases.set_bits_begin(), Aliases.set_bits_end());
  }
  return Entry->second;
}

} // namespace llvm

#endif
