//! A server process in its network namespace.

use std::fs::{self, File};
use std::net::IpAddr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use paddock_admin_api::TOKEN_FILE;
use paddock_sim::clients::{ADMIN_PORT, CLIENT_PORT, PEER_PORT};
use rustix::process::{Pid, Signal, kill_process};

pub struct Member {
    id: usize,
    paddock: PathBuf,
    home: PathBuf,
    process: Option<Child>,
    is_asked_to_stop: bool,
}

impl Member {
    pub fn new(id: usize, members: &[IpAddr], paddock: &Path, directory: &Path) -> Self {
        let home = directory.join(format!("member-{id}"));
        let mut lines = vec![
            "dataDir=data".to_owned(),
            format!("clientPort={CLIENT_PORT}"),
            format!("admin.serverPort={ADMIN_PORT}"),
            "tickTime=2000".into(),
            "snapCount=500".into(),
        ];
        lines.extend(
            (0..).zip(members).map(|(id, ip)| format!("server.{id}={ip}:{PEER_PORT}:3888")),
        );
        fs::create_dir(&home).expect("the directory is new");
        fs::write(home.join("zoo.cfg"), lines.join("\n")).expect("the directory is writable");
        Self { id, paddock: paddock.into(), home, process: None, is_asked_to_stop: false }
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.home.join("log"));
        let process = Command::new("ip")
            .args(["netns", "exec", &format!("member-{}", self.id)])
            .arg(&self.paddock)
            .args(["serve", "zoo.cfg", "--myid", &self.id.to_string()])
            // So that a member that distrusts its data exits, where it would be refilled unnoticed.
            .env("PADDOCK_RESTARTED", "1")
            // A group that is orphaned while one of it is stopped would be sent SIGHUP.
            .process_group(0)
            .current_dir(&self.home)
            .stderr(log.expect("the directory is writable"))
            .spawn();
        (self.process, self.is_asked_to_stop) = (Some(process.expect("ip can be run")), false);
    }

    pub fn is_running(&mut self) -> bool {
        let Some(process) = &mut self.process else { return false };
        let Some(exit) = process.try_wait().expect("it is our child") else { return true };
        // The signal can come before there is a handler for it.
        let is_orderly = exit.success() || exit.signal() == Some(Signal::TERM.as_raw());
        assert!(self.is_asked_to_stop && is_orderly, "member {} exited: {exit}", self.id);
        self.process = None;
        false
    }

    pub fn signal(&mut self, signal: Signal) {
        if let Some(process) = &self.process {
            self.is_asked_to_stop |= signal == Signal::TERM;
            kill_process(Pid::from_child(process), signal).expect("it is our child");
        }
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.process.take().map(|mut process| process.wait());
    }

    pub fn admin_token(&self) -> Option<String> {
        fs::read_to_string(self.home.join("data").join(TOKEN_FILE)).ok()
    }

    pub fn wipe(&mut self) {
        self.kill();
        fs::remove_dir_all(self.home.join("data")).expect("a member that was ready has data");
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.kill();
    }
}
