//! Members that belong together, indexed by their ids from 1.

use std::ops::{Index, IndexMut};

use paddock_admin_api::{Role, Status};
use rustix::process::Signal;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::member::Member;
use super::ports::Ports;
use super::wait::eventually;

/// However many cores there are, all members sync to one disk.
static TURNS: Semaphore = Semaphore::const_new(4);

pub struct Ensemble {
    /// First, so that the processes end before what they use is given up.
    members: Vec<Member>,
    _directory: TempDir,
    _ports: Ports,
    _turn: SemaphorePermit<'static>,
}

impl Ensemble {
    /// Voters that are all ready.
    pub async fn running(voters: u64) -> Self {
        let mut ensemble = Self::new(voters).await;
        ensemble.start().await;
        ensemble
    }

    /// Voters that are not started yet. A single one is a standalone server.
    pub async fn new(voters: u64) -> Self {
        Self::with_observers(voters, 0).await
    }

    /// The observers have the highest ids.
    pub async fn with_observers(voters: u64, observers: u64) -> Self {
        let ensemble = Self::unlisted(voters + observers).await;
        for member in &ensemble.members {
            let role = if member.id <= voters { "participant" } else { "observer" };
            ensemble
                .set(&format!("server.{}", member.id), &format!("{}:{role}", member.server_line()));
        }
        ensemble
    }

    /// Voters that are all ready, and spares that are not started. Only the spares' zoo.cfg lists
    /// the spares.
    pub async fn with_spares(voters: u64, spares: u64) -> Self {
        let mut ensemble = Self::unlisted(voters + spares).await;
        ensemble.set("standaloneEnabled", "false");
        for member in &ensemble.members {
            for listed in ensemble.members.iter().filter(|it| it.id <= voters || member.id > voters)
            {
                member.set(&format!("server.{}", listed.id), listed.server_line());
            }
        }
        (1..=voters).for_each(|id| ensemble[id].start());
        for member in ensemble.started() {
            member.ready().await;
        }
        ensemble
    }

    async fn unlisted(count: u64) -> Self {
        let turn = TURNS.acquire().await.unwrap();
        let (directory, mut ports) = (TempDir::new().unwrap(), Ports::claim());
        let members = (1..=count)
            .map(|id| Member::new(id, directory.path().join(id.to_string()), &mut ports))
            .collect();
        Self { members, _directory: directory, _ports: ports, _turn: turn }
    }

    /// Adds, starts and promotes members, with the command run `through` one.
    pub async fn take_in(&mut self, newcomers: &[u64], through: u64) {
        for &id in newcomers {
            self[through].adds(&self[id]).await;
            if !self[id].is_started() {
                self[id].start();
            }
        }
        let ids: Vec<_> = newcomers.iter().map(u64::to_string).collect();
        self[through].does(&format!("member promote {}", ids.join(" "))).await;
    }

    /// Adds a line to every member's zoo.cfg.
    pub fn set(&self, key: &str, value: &str) {
        self.members.iter().for_each(|member| member.set(key, value));
    }

    /// Starts the members that are down, and waits until all are ready.
    pub async fn start(&mut self) {
        self.members.iter_mut().filter(|member| !member.is_started()).for_each(Member::start);
        for member in &self.members {
            member.ready().await;
        }
    }

    /// Kills all members at once, as a power cut would.
    pub async fn kill(&mut self) {
        self.started().for_each(|member| member.signal(Signal::KILL));
        for member in self.members.iter_mut().filter(|member| member.is_started()) {
            member.exit().await;
        }
    }

    pub fn started(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_started())
    }

    /// The id of a ready member that had this role a moment ago.
    pub async fn find(&self, role: Role) -> u64 {
        eventually(&format!("a ready {role:?}"), async || {
            let statuses = self.statuses().await;
            Some(statuses.iter().find(|status| status.ready && status.role == role)?.id)
        })
        .await
    }

    /// Waits until the started members are ready at one zxid, and checks that they hold one tree.
    pub async fn converge(&self) {
        let statuses = eventually("the members to reach one zxid", async || {
            let all = self.statuses().await;
            all.iter().all(|status| status.ready && status.zxid == all[0].zxid).then_some(all)
        })
        .await;
        for status in &statuses {
            assert_eq!(status.cluster_id, statuses[0].cluster_id, "{statuses:#?}");
            assert_eq!(status.digest, statuses[0].digest, "{statuses:#?}");
        }
    }

    pub async fn statuses(&self) -> Vec<Status> {
        let mut statuses = Vec::new();
        for member in self.started() {
            statuses.push(member.status().await);
        }
        statuses
    }
}

impl Index<u64> for Ensemble {
    type Output = Member;

    fn index(&self, id: u64) -> &Member {
        &self.members[id as usize - 1]
    }
}

impl IndexMut<u64> for Ensemble {
    fn index_mut(&mut self, id: u64) -> &mut Member {
        &mut self.members[id as usize - 1]
    }
}
