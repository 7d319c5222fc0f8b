//===- StateHash.h - Hashes a machine function's state ----------*- C++ -*-===//
//
// Two forks that give a function the same hash will compile it alike from there
// on. So this covers what later passes can see and a listing does not show:
// hints, register classes, the frame, and the order of use lists.
//
// An address is hashed only where the object is older than the fork.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_STATEHASH_H
#define SPILLBENCH_STATEHASH_H

#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Target/TargetMachine.h"

namespace spillbench {
using namespace llvm;

class StateHash {
public:
  static uint64_t of(const MachineFunction &MF) {
    StateHash Hash;
    for (const MachineBasicBlock &MBB : MF)
      Hash.addBlock(MBB);
    Hash.addRegisters(MF.getRegInfo());
    Hash.addFrame(MF.getFrameInfo());
    Hash.addTables(MF);
    return Hash.Value;
  }

private:
  uint64_t Value = 0;
  DenseMap<const MachineInstr *, unsigned> Positions;

  template <typename... Numbers> void add(Numbers... Each) {
    (mix(static_cast<uint64_t>(Each)), ...);
  }

  void mix(uint64_t Number) {
    Value = (Value ^ Number) * 0x9e3779b97f4a7c15 + 1;
    Value ^= Value >> 29;
  }

  static uintptr_t address(const void *Object) {
    return reinterpret_cast<uintptr_t>(Object);
  }

  template <typename Printer> void addPrinted(Printer Print) {
    SmallString<256> Text;
    raw_svector_ostream OS(Text);
    Print(OS);
    add(xxh3_64bits(Text.str()));
  }

  void addBlock(const MachineBasicBlock &MBB) {
    add(MBB.getNumber(), address(MBB.getBasicBlock()), MBB.size(),
        MBB.getAlignment().value(), MBB.getMaxBytesForAlignment(),
        MBB.hasAddressTaken(), MBB.isEHPad(), MBB.getCallFrameSize(),
        MBB.getSectionID().Type, MBB.getSectionID().Number, MBB.pred_size());
    for (const MachineBasicBlock *Predecessor : MBB.predecessors())
      add(Predecessor->getNumber());
    for (const auto *It = MBB.succ_begin(); It != MBB.succ_end(); ++It)
      add((*It)->getNumber(), MBB.getSuccProbability(It).getNumerator());
    for (const auto &LiveIn : MBB.liveins_dbg())
      add(LiveIn.PhysReg.id(), LiveIn.LaneMask.getAsInteger());
    for (const MachineInstr &MI : MBB.instrs())
      addInstruction(MI);
  }

  void addInstruction(const MachineInstr &MI) {
    Positions.try_emplace(&MI, Positions.size());
    add(MI.getOpcode(), MI.getFlags(), MI.getAsmPrinterFlags(),
        MI.getNumOperands(), MI.getNumMemOperands());
    if (const DebugLoc &Location = MI.getDebugLoc())
      add(Location.getLine(), Location.getCol());
    for (const MachineOperand &MO : MI.operands())
      addOperand(MO);
    for (const MachineMemOperand *MMO : MI.memoperands())
      addAccess(*MMO);
  }

  void addOperand(const MachineOperand &MO) {
    add(MO.getType(), MO.getTargetFlags());
    if (MO.isReg())
      add(MO.getReg().id(), MO.getSubReg(),
          MO.isDef() | MO.isImplicit() << 1 | MO.isKill() << 2 |
              MO.isDead() << 3 | MO.isUndef() << 4 | MO.isEarlyClobber() << 5 |
              MO.isTied() << 6 | MO.isInternalRead() << 7 |
              (MO.getReg().isPhysical() && MO.isRenamable()) << 8);
    else if (MO.isImm())
      add(MO.getImm());
    else if (MO.isMBB())
      add(MO.getMBB()->getNumber());
    else if (MO.isFI())
      add(MO.getIndex());
    else if (MO.isGlobal())
      add(address(MO.getGlobal()), MO.getOffset());
    else if (MO.isRegMask())
      add(hash_value(MO));
    else if (MO.isMetadata())
      add(address(MO.getMetadata()));
    else
      addPrinted([&](raw_ostream &OS) { MO.print(OS); });
  }

  void addAccess(const MachineMemOperand &MMO) {
    if (const PseudoSourceValue *Source = MMO.getPseudoValue()) {
      const auto *Slot = dyn_cast<FixedStackPseudoSourceValue>(Source);
      add(Source->kind(), Slot ? Slot->getFrameIndex() : 0);
    }
    AAMDNodes Aliasing = MMO.getAAInfo();
    add(address(MMO.getValue()), MMO.getOffset(), MMO.getSize().toRaw(),
        MMO.getFlags(), MMO.getBaseAlign().value(), MMO.getAddrSpace(),
        MMO.getSuccessOrdering(), address(Aliasing.TBAA),
        address(Aliasing.Scope), address(Aliasing.NoAlias));
  }

  void addRegisters(const MachineRegisterInfo &MRI) {
    add(MRI.getNumVirtRegs(), MRI.tracksLiveness());
    for (unsigned Index = 0; Index != MRI.getNumVirtRegs(); ++Index) {
      Register Reg = Register::index2VirtReg(Index);
      add(address(MRI.getRegClassOrNull(Reg)));
      if (const auto *Hints = MRI.getRegAllocationHints(Reg);
          Hints && !Hints->second.empty()) {
        add(Hints->first);
        for (Register Hint : Hints->second)
          add(Hint.id());
      }
      for (const MachineInstr &MI : MRI.reg_instructions(Reg))
        add(Positions.lookup(&MI));
    }
    if (MRI.reservedRegsFrozen())
      for (uintptr_t Word : MRI.getReservedRegs().getData())
        add(Word);
  }

  void addFrame(const MachineFrameInfo &MFI) {
    add(MFI.getStackSize(), MFI.getMaxAlign().value(), MFI.hasCalls(),
        MFI.getLocalFrameSize(), MFI.getUseLocalStackAllocationBlock());
    for (int FI = MFI.getObjectIndexBegin(); FI != MFI.getObjectIndexEnd();
         ++FI) {
      add(MFI.getObjectSize(FI), MFI.getObjectAlign(FI).value(),
          MFI.isSpillSlotObjectIndex(FI), MFI.getStackID(FI));
      if (!MFI.isDeadObjectIndex(FI))
        add(MFI.getObjectOffset(FI));
    }
  }

  void addTables(const MachineFunction &MF) {
    add(MF.getAlignment().value(), MF.getNumBlockIDs());
    addPrinted([&](raw_ostream &OS) {
      MF.getProperties().print(OS);
      MF.getConstantPool()->print(OS);
      if (const MachineJumpTableInfo *Tables = MF.getJumpTableInfo())
        Tables->print(OS);
      // The scheduler and the allocator leave notes with the target.
      if (MF.getRegInfo().isSSA())
        return;
      std::unique_ptr<yaml::MachineFunctionInfo> Notes(
          MF.getTarget().convertFuncInfoToYAML(MF));
      if (yaml::Output Out(OS); Notes)
        Out << Notes;
    });
  }
};

} // namespace spillbench

#endif
