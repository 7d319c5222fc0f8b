//===- Server.h - Starts llc once for many compiles -------------*- C++ -*-===//
//
// Starting llc takes as long as compiling a small module. So the worker starts
// once, and forks for each line that it reads.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_SERVER_H
#define SPILLBENCH_SERVER_H

#include <cstdint>
#include <cstring>
#include <fcntl.h>
#include <optional>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern char ProgramBegin[] asm("__executable_start"), CodeEnd[] asm("etext");

namespace spillbench {

/// Replaces llc's code and tables with a copy. A fork inherits that, where it
/// would fault in each page of the file again.
inline void moveCodeToHugePages() {
  constexpr uintptr_t Size = 2 << 20;
  auto Align = [](void *Start) {
    return static_cast<char *>(Start) +
           (-reinterpret_cast<uintptr_t>(Start) % Size);
  };
  for (char *Page = Align(ProgramBegin); Page + Size <= CodeEnd; Page += Size) {
    // This fails on a gap between segments.
    if (msync(Page, Size, MS_ASYNC) != 0)
      continue;
    void *Room = mmap(nullptr, 2 * Size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (Room == MAP_FAILED)
      return;
    char *Copy = Align(Room);
    madvise(Copy, Size, MADV_HUGEPAGE);
    std::memcpy(Copy, Page, Size);
    if (mprotect(Copy, Size, PROT_READ | PROT_EXEC) == 0)
      mremap(Copy, Size, Size, MREMAP_MAYMOVE | MREMAP_FIXED, Page);
    munmap(Room, 2 * Size);
  }
}

/// Says whether the child succeeded. In the child it returns nothing.
inline std::optional<bool> forkAndWait() {
  pid_t Child = fork();
  if (Child == 0)
    return std::nullopt;
  int Status = 0;
  return Child > 0 && waitpid(Child, &Status, 0) == Child && Status == 0;
}

inline void redirect(int Descriptor, const std::string &Path, int Access) {
  int File = open(Path.c_str(), Access, 0666);
  if (dup2(File, Descriptor) < 0)
    _exit(1);
  close(File);
}

/// Returns each line of the standard input in a fork of its own, and answers
/// with a byte that says whether that fork succeeded.
inline std::string serve() {
  std::string Line;
  char Buffer[1 << 14];
  for (ssize_t Count; (Count = read(0, Buffer, sizeof Buffer)) > 0;) {
    if (Line.append(Buffer, Count).back() != '\n')
      continue;
    std::optional<bool> Succeeded = forkAndWait();
    if (!Succeeded)
      return Line;
    Line.clear();
    if (write(STDOUT_FILENO, *Succeeded ? "+" : "-", 1) != 1)
      break;
  }
  _exit(0);
}

} // namespace spillbench

#endif
