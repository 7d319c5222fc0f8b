//! `--slurm` on a real Slurm of one node, which these tests start on loopback: `just slurm`.

mod common;

use std::fs;
use std::net::{TcpListener, ToSocketAddrs};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use common::project::{M4, Project, experiment};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

struct Cluster {
    daemons: Vec<Child>,
    folder: TempDir,
}

impl Cluster {
    fn start() -> Self {
        let ask = |program, flag| output(Command::new(program).arg(flag)).trim().to_owned();
        let (host, user) = (ask("uname", "-n"), ask("id", "-un"));
        // The daemons listen on the address of the host's name.
        let address = (&*host, 0).to_socket_addrs().unwrap().find(|it| it.is_ipv4()).unwrap().ip();
        assert!(address.is_loopback(), "{host} is {address}; give it a loopback address");
        let free = [(); 2].map(|()| TcpListener::bind((address, 0)).unwrap());
        let [controller_port, node_port] = free.map(|port| port.local_addr().unwrap().port());

        let mut cluster = Self { daemons: Vec::new(), folder: TempDir::new().unwrap() };
        let at = cluster.folder.path().display().to_string();
        let settings = format!(
            "ClusterName=test
            SlurmctldHost=localhost({address})
            SlurmctldPort={controller_port}
            SlurmdPort={node_port}
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={at}/munge.socket
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            StateSaveLocation={at}/state
            SlurmdSpoolDir={at}/spool
            SlurmctldPidFile={at}/slurmctld.pid
            SlurmdPidFile={at}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            NodeName=localhost NodeAddr={address} CPUs=2
            PartitionName=p Nodes=ALL Default=YES\n"
        );
        fs::write(format!("{at}/slurm.conf"), settings).unwrap();
        output(Command::new("/usr/sbin/mungekey").args([
            "--create",
            "--keyfile",
            &format!("{at}/key"),
        ]));
        let files = ["socket", "pid-file", "seed-file"].map(|it| format!("--{it}={at}/munge.{it}"));
        let key = format!("--key-file={at}/key");
        cluster
            .daemon("munged", &["--foreground", "--force", &key, &files[0], &files[1], &files[2]]);
        wait_until("munged listens", || cluster.folder.path().join("munge.socket").exists());
        cluster.daemon("slurmctld", &["-D", "-c"]);
        cluster.daemon("slurmd", &["-D", "-N", "localhost"]);
        wait_until("the node is idle", || cluster.ask("sinfo", &["-h", "-o%T"]).trim() == "idle");
        cluster
    }

    fn daemon(&mut self, name: &str, args: &[&str]) {
        let mut daemon = self.on(Command::new(format!("/usr/sbin/{name}")));
        self.daemons
            .push(daemon.args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    fn on(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", self.folder.path().join("slurm.conf"));
        command
    }

    fn ask(&self, program: &str, args: &[&str]) -> String {
        output(self.on(Command::new(program)).args(args))
    }

    fn submit(&self, project: &Project, options: &[&str]) -> Child {
        let mut run = self.on(project.command(&["run", "x.toml", "--slurm=3", "--out=100% out"]));
        run.args(options).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        run.spawn().unwrap()
    }

    /// The id of a task that has reached its first compile.
    fn held_task(&self, project: &Project) -> String {
        let id = || fs::read_to_string(project.path("held")).ok()?.lines().next().map(String::from);
        wait_until("a task compiles", || id().is_some());
        id().unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            let _ = kill_process(Pid::from_child(daemon), Signal::TERM);
            let _ = daemon.wait();
        }
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("install slurmctld, slurmd, slurm-client and munge");
    String::from_utf8(output.stdout).unwrap()
}

fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let mut looks = (0..600).map(|_| std::thread::sleep(Duration::from_millis(200)));
    assert!(looks.any(|()| is_so()), "waited in vain until {what}");
}

/// In a Slurm task, its policy's llc first runs `in_task`.
fn project(in_task: &str) -> Project {
    let project = Project::new();
    let prelude = format!(
        r#"case "$SLURM_JOB_ID $*" in " "* | *--version* | *-mtriple=none*) ;; *) {in_task};; esac"#
    );
    let suites = format!(
        "dataset = \"kernels\"\ntargets = [\"cortex-m55\", \"cortex-m0\", \"gfx90a\"]\n\
         execute = true\n[[suite]]\nfiles = [\"f.ll\"]\nflags = [{M4}]"
    );
    let policy = "llc = \"llc\"\nflags = [\"-disable-machine-licm\"]";
    project.wrap_llc("llc", &prelude).write("f.ll", "define void @f() { ret void }");
    project.write("x.toml", experiment(&suites, policy));
    project
}

const HOLD: &str = "echo $SLURM_JOB_ID >>held; until [ -e go ]; do sleep 0.1; done";

fn finish(run: Child, status: i32) -> String {
    let output = run.wait_with_output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    println!("{log}");
    assert_eq!(output.status.code(), Some(status));
    log
}

#[test]
#[ignore = "needs Slurm"]
fn a_run_in_which_a_task_is_killed_equals_the_single_run() {
    let (cluster, project) = (Cluster::start(), project(HOLD));
    let run = cluster.submit(&project, &[]);
    let task = cluster.held_task(&project);
    cluster.ask("scancel", &["--signal=KILL", "--full", &task]);
    project.write("go", "");
    assert_eq!(finish(run, 0).matches("Submitting it again").count(), 1);

    fs::remove_dir_all(project.cache().join("results")).unwrap();
    let single = project.spillbench("single", &["run", "x.toml"]).exits(0).report;
    let [single, merged] = [single, project.path("100% out")];
    let names = |folder| fs::read_dir(folder).unwrap().count();
    assert_eq!(names(&merged), names(&single));
    assert!(
        spillbench::report::read(&merged).unwrap() == spillbench::report::read(&single).unwrap()
    );
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_the_array() {
    let (cluster, project) = (Cluster::start(), project(HOLD));
    let mut run = cluster.submit(&project, &["--jobs=2"]);
    cluster.held_task(&project);
    let states = |more: &[&str]| cluster.ask("squeue", &[&["-h", "-r", "-o%T"], more].concat());
    assert_eq!(states(&[]), "PENDING\nPENDING\nRUNNING\n");
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(!run.wait().unwrap().success());
    wait_until("the queue is empty", || states(&[]).is_empty());
    assert!(states(&["--states=all"]).lines().all(|state| state == "CANCELLED"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_refused_job_and_a_task_that_is_always_lost_end_the_run() {
    let (cluster, project) = (Cluster::start(), project("kill -KILL $PPID"));
    let refused = finish(cluster.submit(&project, &["--sbatch=--partition=none"]), 3);
    assert!(refused.contains("invalid partition"));
    assert!(finish(cluster.submit(&project, &[]), 3).contains("was lost 3 times"));
    wait_until("the queue is empty", || cluster.ask("squeue", &["-h"]).is_empty());
}
