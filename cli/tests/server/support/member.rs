//! One member: its files, its process and the ways to talk to it.

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use paddock_admin_api::{MemberRole, Status};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use zookeeper_client::Client;

use super::PERSISTENT;
use super::ports::Ports;
use super::raw::{Connection, LONG_TIMEOUT};
use super::wait::{PATIENCE, eventually, in_time, until};

const LOG_LINES_SHOWN: usize = 100;

pub struct Member {
    pub id: u64,
    pub client_address: SocketAddr,
    pub admin_address: SocketAddr,
    pub peer_address: SocketAddr,
    pub election_port: u16,
    home: PathBuf,
    process: Option<Child>,
    starts: usize,
}

/// Its files.
impl Member {
    pub(super) fn new(id: u64, home: PathBuf, ports: &mut Ports) -> Self {
        let member = Self {
            id,
            client_address: ports.take(),
            admin_address: ports.take(),
            peer_address: ports.take(),
            election_port: ports.take().port(),
            home,
            process: None,
            starts: 0,
        };
        fs::create_dir_all(member.data_dir()).unwrap();
        fs::write(member.data_dir().join("myid"), id.to_string()).unwrap();
        member.set("dataDir", member.data_dir().display());
        member.set("clientPortAddress", member.client_address.ip());
        member.set("clientPort", member.client_address.port());
        member.set("admin.serverAddress", member.admin_address.ip());
        member.set("admin.serverPort", member.admin_address.port());
        member.set("minSessionTimeout", 1);
        member.set("maxSessionTimeout", LONG_TIMEOUT.as_millis());
        member
    }

    /// Adds a line to zoo.cfg, where the last of two equal keys wins.
    pub fn set(&self, key: &str, value: impl std::fmt::Display) {
        let mut file = File::options().create(true).append(true).open(self.zoo_cfg()).unwrap();
        writeln!(file, "{key}={value}").unwrap();
    }

    /// The value of its `server.N` line.
    pub fn server_line(&self) -> String {
        format!("{}:{}", self.peer_address, self.election_port)
    }

    pub fn zoo_cfg(&self) -> PathBuf {
        self.home.join("zoo.cfg")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home.join("data")
    }

    /// Where all that the server writes is kept.
    pub fn store(&self) -> PathBuf {
        self.data_dir().join("paddock")
    }

    /// The entries of the store whose names start with `prefix`, oldest first.
    pub fn files(&self, prefix: &str) -> Vec<PathBuf> {
        let mut files: Vec<_> = fs::read_dir(self.store())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix))
            .filter(|finished| finished.extension().is_none())
            .collect();
        files.sort();
        files
    }

    pub fn wipe(&self) {
        fs::remove_dir_all(self.store()).unwrap();
    }

    /// What it has printed since its last start.
    pub fn output(&self) -> String {
        fs::read_to_string(self.output_file(self.starts)).unwrap()
    }

    /// Waits for a line of output that has all of `parts`.
    pub async fn prints(&self, parts: &[&str]) {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        let what = format!("member {} to print {parts:?}", self.id);
        until(&what, async || self.output().lines().any(has_all)).await;
    }

    fn output_file(&self, start: usize) -> PathBuf {
        self.home.join(format!("output-{start}"))
    }
}

/// Its process.
impl Member {
    pub fn start(&mut self) {
        self.start_with(&[]);
    }

    pub fn start_with(&mut self, arguments: &[&str]) {
        self.start_in_shell("true", arguments);
    }

    /// The process takes the place of a shell that has run `command`.
    pub fn start_in_shell(&mut self, command: &str, arguments: &[&str]) {
        assert!(!self.is_started(), "member {} is already started", self.id);
        self.starts += 1;
        let output = File::create(self.output_file(self.starts)).unwrap();
        let process = Command::new("sh")
            .args(["-c", &format!("{command} && exec \"$0\" \"$@\"")])
            .args([env!("CARGO_BIN_EXE_paddock"), "serve"])
            .arg(self.zoo_cfg())
            .args(arguments)
            .env_remove("PADDOCK_MYID")
            .env_remove("PADDOCK_LOG")
            .env_remove("PADDOCK_LOG_FORMAT")
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn();
        self.process = Some(process.unwrap());
    }

    /// Starts it, expecting it to give up. Returns what it printed.
    pub async fn refusal(&mut self) -> String {
        self.start();
        assert_eq!(self.exit().await.code(), Some(1));
        self.output()
    }

    /// Whether it has been started, and not yet been seen to exit.
    pub fn is_started(&self) -> bool {
        self.process.is_some()
    }

    pub fn signal(&self, signal: Signal) {
        self.assert_alive();
        kill_process(self.pid(), signal).unwrap();
    }

    /// SIGSTOP. It returns once the process has stopped.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        waitid(WaitId::Pid(self.pid()), WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT).unwrap();
    }

    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.exit().await;
    }

    pub async fn terminate(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit().await.code(), Some(0));
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually(&format!("member {} to exit", self.id), async || self.try_exit()).await
    }

    pub fn try_exit(&mut self) -> Option<ExitStatus> {
        let status = self.process.as_mut().expect("it runs").try_wait().unwrap()?;
        self.process = None;
        Some(status)
    }

    fn assert_alive(&self) {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let exit = waitid(WaitId::Pid(self.pid()), peek).unwrap();
        assert!(exit.is_none(), "member {} has exited unasked", self.id);
    }

    fn pid(&self) -> Pid {
        Pid::from_child(self.process.as_ref().expect("it runs"))
    }
}

/// Its ports.
impl Member {
    pub async fn status(&self) -> Status {
        let admin = paddock_admin_api::Client::new(self.admin_address.to_string(), PATIENCE);
        let what = format!("the status of member {}", self.id);
        eventually(&what, async || {
            self.assert_alive();
            admin.status().await.ok()
        })
        .await
    }

    /// As it knows them.
    pub async fn voters(&self) -> Vec<u64> {
        let members = self.status().await.members.into_iter();
        members.filter(|member| member.role == MemberRole::Voter).map(|member| member.id).collect()
    }

    pub async fn ready(&self) {
        until(&format!("member {} to be ready", self.id), async || self.status().await.ready).await;
    }

    /// Waits until it gives `reason` for being unready.
    pub async fn unready_because(&self, reason: &str) {
        until(&format!("member {} to say {reason:?}", self.id), async || {
            self.status().await.reason.is_some_and(|given| given.contains(reason))
        })
        .await;
    }

    /// A client that knows of no other member.
    pub async fn client(&self) -> Client {
        self.ready().await;
        let connector = Client::connector().with_session_timeout(LONG_TIMEOUT);
        in_time("a session", connector.connect(&self.client_address.to_string())).await.unwrap()
    }

    /// A raw connection with a new session.
    pub async fn connection(&self) -> Connection {
        self.ready().await;
        let mut connection = self.dial().await;
        connection.open_session(LONG_TIMEOUT).await.expect("it grants a session");
        connection
    }

    /// A raw connection on which nothing has been said.
    pub async fn dial(&self) -> Connection {
        Connection::dial(self.client_address).await.unwrap()
    }

    pub async fn create(&self, path: &str) {
        self.client().await.create(path, b"", PERSISTENT).await.unwrap();
    }

    /// Whether the node exists here, once this member is up to date.
    pub async fn has(&self, path: &str) -> bool {
        let client = self.client().await;
        client.sync(path).await.unwrap();
        client.check_stat(path).await.unwrap().is_some()
    }

    pub async fn four_letter_word(&self, word: &str) -> String {
        exchange(self.client_address, word).await
    }

    pub async fn metric(&self, name: &str) -> f64 {
        let (_, text) = self.http_get("/metrics").await;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("{name} is not in:\n{text}")).parse().unwrap()
    }

    /// The status code and the body.
    pub async fn http_get(&self, path: &str) -> (u16, String) {
        self.http(&format!("GET {path} HTTP/1.0\r\n\r\n")).await
    }

    pub async fn http(&self, request: &str) -> (u16, String) {
        let response = exchange(self.admin_address, request).await;
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            for start in 1..=self.starts {
                let output = fs::read_to_string(self.output_file(start)).unwrap_or_default();
                let lines: Vec<_> = output.lines().collect();
                let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
                eprintln!("--- member {}, start {start} ---\n{last}", self.id);
            }
        }
    }
}

async fn exchange(address: SocketAddr, request: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    in_time("a response", stream.read_to_string(&mut response)).await.unwrap();
    response
}
