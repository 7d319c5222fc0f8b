//===- Options.h - Sets options late, and finds where they live -*- C++ -*-===//

#ifndef SPILLBENCH_OPTIONS_H
#define SPILLBENCH_OPTIONS_H

#include "Watch.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"
#include <cstring>
#include <optional>
#include <vector>

namespace spillbench {
using namespace llvm;

bool parseOptions(
    int, const char *const *, StringRef, raw_ostream *, vfs::FileSystem *,
    const char *,
    bool) asm("__real__ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefE"
              "PNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b");

inline bool applyFlags(ArrayRef<std::string> Flags) {
  std::vector<const char *> Words = {"llc"};
  for (const std::string &Flag : Flags)
    Words.push_back(Flag.c_str());
  return parseOptions(Words.size(), Words.data(), "", &errs(), nullptr, nullptr,
                      false);
}

/// Applies \p Flag, and returns the pages that this wrote. Those hold the
/// option, its external storage and whatever its callback set. There are none
/// to watch for an option on the heap.
inline std::optional<std::vector<uintptr_t>>
pagesWrittenBy(const std::string &Flag) {
  applyFlags({});
  DenseMap<const cl::Option *, int> Occurrences;
  for (const auto &Entry : cl::getRegisteredOptions())
    Occurrences[Entry.second] = Entry.second->getNumOccurrences();
  std::vector<std::vector<char>> Before;
  for (ArrayRef<char> Memory : spreadMemory())
    Before.push_back(Memory.vec());

  if (!applyFlags(Flag))
    return std::nullopt;

  std::vector<uintptr_t> Pages;
  for (auto [Memory, Old] : zip(spreadMemory(), Before))
    for (size_t At = 0; At < Memory.size(); At += PageSize)
      if (std::memcmp(&Memory[At], &Old[At], PageSize) != 0)
        Pages.push_back(reinterpret_cast<uintptr_t>(&Memory[At]));
  for (auto [Option, Count] : Occurrences)
    if (Option->getNumOccurrences() != Count &&
        !is_contained(Pages, reinterpret_cast<uintptr_t>(Option) & -PageSize))
      return std::nullopt;
  return Pages;
}

} // namespace spillbench

#endif
