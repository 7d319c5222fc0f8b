//===- Server.h - Starts llc once for many compiles -------------*- C++ -*-===//
//
// Starting llc takes as long as compiling a small module. So the worker starts
// once, and forks for each line that it reads.
//
//===----------------------------------------------------------------------===//

#ifndef SPILLBENCH_SERVER_H
#define SPILLBENCH_SERVER_H

#include <fcntl.h>
#include <optional>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

namespace spillbench {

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
