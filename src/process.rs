//! Running a child under limits. Its fate is data, and it never outlives this process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use crate::error::{Error, IoResultExt, Result};

/// Output past this is dropped, so that a child that prints forever cannot exhaust our memory.
const MOST_OUTPUT_BYTES: usize = 256 << 20;

/// A program and its arguments. Nothing here passes through a shell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub folder: Option<PathBuf>,
    pub stdin: Option<PathBuf>,
    /// Whether standard error goes where standard output does, as with `2>&1`.
    pub merge_stderr: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub time: Option<Duration>,
    /// Of address space. Only Linux enforces it.
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

#[derive(Debug)]
pub struct Finished {
    pub fate: Fate,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// User and system time of this child alone.
    pub cpu_time: Duration,
    /// The kernel starts this count from the peak of the parent.
    pub peak_memory_bytes: u64,
}

impl Invocation {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    pub fn stdin(mut self, file: impl Into<PathBuf>) -> Self {
        self.stdin = Some(file.into());
        self
    }

    /// Finding the names for a stack trace would add seconds to each crash of an LLVM tool.
    pub fn without_symbolizer(self) -> Self {
        self.env("LLVM_DISABLE_SYMBOLIZATION", "1")
    }

    /// A short compile spends a fifth of its time in page faults, unless glibc's `malloc` takes
    /// huge pages and keeps them.
    pub fn with_quick_heap(self) -> Self {
        let settings = [
            "glibc.malloc.hugetlb=1",
            "glibc.malloc.top_pad=0x1000000",
            "glibc.malloc.trim_threshold=0x40000000",
            "glibc.malloc.mmap_threshold=0x2000000",
            "glibc.malloc.tcache_count=2000",
        ];
        self.env("GLIBC_TUNABLES", settings.join(":"))
    }

    /// The standard library's form, with no input, limits or supervision.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    /// Runs to the end. It is an error only if the program cannot be started.
    pub fn run(&self, limits: Limits) -> Result<Finished> {
        self.run_as(self.command(), limits)
    }

    /// As [`Self::run`], but by a real fork, so that our own code is not counted in its memory.
    pub fn run_apart(&self) -> Result<Finished> {
        let mut command = self.command();
        // SAFETY: the hook does nothing. Having one rules out `posix_spawn`.
        unsafe { command.pre_exec(|| Ok(())) };
        self.run_as(command, Limits::default())
    }

    fn run_as(&self, mut command: Command, limits: Limits) -> Result<Finished> {
        let stdin = match &self.stdin {
            Some(path) => File::open(path).cannot("read", path)?.into(),
            None => Stdio::null(),
        };
        command.stdin(stdin);
        supervise(command, self.merge_stderr, limits).map_err(|cause| {
            Error::toolchain(format!("cannot run {}: {cause}", self.program.display()))
        })
    }

    /// Starts a child to talk to through its input and output. It must limit itself.
    pub fn start(&self) -> io::Result<Child> {
        let mut command = self.command();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        spawn(&mut command, Limits::default())
    }

    /// The standard output of a run that must succeed.
    pub fn output(&self) -> Result<String> {
        let finished = self.run(Limits::default())?;
        if !finished.succeeded() {
            let log = finished.log();
            return Err(Error::toolchain(format!(
                "`{self}` {}\n{}",
                finished.fate,
                log.trim_end()
            )));
        }
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }
}

/// A line that repeats the run in a POSIX shell.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(folder) = &self.folder {
            write!(f, "cd {} && ", quote(&folder.to_string_lossy()))?;
        }
        for (name, value) in &self.env {
            write!(f, "{}={} ", name.display(), quote(&value.to_string_lossy()))?;
        }
        f.write_str(&quote(&self.program.to_string_lossy()))?;
        for arg in &self.args {
            write!(f, " {}", quote(&arg.to_string_lossy()))?;
        }
        match &self.stdin {
            Some(path) => write!(f, " < {}", quote(&path.to_string_lossy())),
            None => Ok(()),
        }
    }
}

/// Quotes one word for a POSIX shell.
pub fn quote(word: &str) -> String {
    // shlex would also quote these, which makes every llc flag harder to read.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=,+./:@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(word).expect("only NUL cannot be quoted").into_owned()
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.fate == Fate::Exited(0)
    }

    pub fn log(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("ran out of time"),
        }
    }
}

/// A command that runs when this is dropped, or when this process ends, however it ends.
pub struct Farewell(Child);

impl Farewell {
    /// Only the command's program and arguments count.
    pub fn new(command: &Invocation) -> Result<Self> {
        // The shell waits for its input to close. In a group of its own, Ctrl-C does not reach it.
        let waiter = Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP; read _; "$@""#, "sh"])
            .arg(&command.program)
            .args(&command.args)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        waiter.map(Self).map_err(|cause| Error::toolchain(format!("cannot run /bin/sh: {cause}")))
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Leads the process group of all our children, and kills it when we end. The group also keeps
/// Ctrl-C from reaching a child and passing for a crash.
static GUARD: LazyLock<Result<Farewell>> =
    LazyLock::new(|| Farewell::new(&Invocation::new("kill").args(["-KILL", "0"])));

fn spawn(command: &mut Command, limits: Limits) -> io::Result<Child> {
    let guard = GUARD.as_ref().map_err(|cause| io::Error::other(cause.to_string()))?;
    let child = command.process_group(guard.0.id() as i32).spawn()?;
    #[cfg(target_os = "linux")]
    limit_resources(&child, limits);
    Ok(child)
}

fn supervise(mut command: Command, merge_stderr: bool, limits: Limits) -> io::Result<Finished> {
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stderr(if merge_stderr {
        stdout_writer.try_clone()?
    } else {
        stderr_writer.try_clone()?
    });
    let mut child = spawn(command.stdout(stdout_writer), limits)?;
    // The pipes end only when our copies of their writing ends are closed too.
    drop((command, stderr_writer));

    let deadline = limits.time.and_then(|time| Instant::now().checked_add(time));
    let mut outputs = [Vec::new(), Vec::new()];
    let drained = drain([Some(stdout), Some(stderr)], &mut outputs, deadline);
    if !matches!(drained, Ok(true)) {
        child.kill()?;
    }
    let (status, usage) = reap(child)?;
    let fate = match (drained?, status.signal()) {
        (false, _) => Fate::TimedOut,
        (true, Some(signal)) => Fate::Signalled(signal),
        (true, None) => Fate::Exited(status.code().unwrap_or(-1)),
    };
    let duration = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
    let rss_unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let [stdout, stderr] = outputs;
    Ok(Finished {
        fate,
        stdout,
        stderr,
        cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_memory_bytes: usage.ru_maxrss as u64 * rss_unit,
    })
}

/// Set from outside, since a `pre_exec` hook would make every spawn copy our address space.
#[cfg(target_os = "linux")]
fn limit_resources(child: &Child, limits: Limits) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let limit = |resource, value| {
        // This fails only if the child has ended or is already limited further.
        let _ = prlimit(
            Some(Pid::from_child(child)),
            resource,
            Rlimit { current: value, maximum: value },
        );
    };
    limit(Resource::Core, Some(0));
    if limits.memory_bytes.is_some() {
        limit(Resource::As, limits.memory_bytes);
    }
}

/// Reads both pipes until they close, and says whether that was before the deadline.
fn drain(
    mut pipes: [Option<io::PipeReader>; 2],
    outputs: &mut [Vec<u8>; 2],
    deadline: Option<Instant>,
) -> io::Result<bool> {
    let mut buffer = [0; 1 << 16];
    let mut short_reads = 0;
    while pipes.iter().any(Option::is_some) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let mut polled: Vec<_> =
            pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        match poll(&mut polled, timeout.as_ref()) {
            Ok(0) => return Ok(false),
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        let events: Vec<_> = polled.iter().map(PollFd::revents).collect();
        let open = pipes.iter_mut().zip(&mut *outputs).filter(|(pipe, _)| pipe.is_some());
        for ((pipe, output), event) in open.zip(events) {
            let Some(file) = pipe.as_mut().filter(|_| !event.is_empty()) else { continue };
            match file.read(&mut buffer)? {
                0 => *pipe = None,
                // A writer that has ended is read out even past the deadline, as after Ctrl-Z.
                _ if left == Some(Duration::ZERO) && !event.contains(PollFlags::HUP) => {
                    return Ok(false);
                }
                length if output.len() < MOST_OUTPUT_BYTES => {
                    output.extend(&buffer[..length]);
                    short_reads = if length < buffer.len() / 2 { short_reads + 1 } else { 0 };
                }
                _ => {}
            }
        }
        // LLVM's standard error has no buffer, and waking for each word costs more than the compile.
        if short_reads > 500 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(true)
}

/// `wait4` gives this child's own usage, where `getrusage` would mix parallel jobs.
fn reap(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } < 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != io::ErrorKind::Interrupted {
            return Err(cause);
        }
    }
    Ok((ExitStatus::from_raw(status), usage))
}
