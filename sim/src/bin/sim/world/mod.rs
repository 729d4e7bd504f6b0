//! The simulated machines, and the network between them.

mod disk;
mod machine;
mod network;
mod process;

use std::net::IpAddr;

use fastrand::Rng;
use paddock_sim::nemesis::{Fault, World};

use self::disk::{Disk, Trouble};
pub use self::machine::Machine;
pub use self::network::{Endpoint, Network};
pub use self::process::Process;

pub struct Simulated {
    pub machines: Vec<Machine>,
    pub network: Network,
}

impl World for Simulated {
    fn is_running(&mut self, member: usize) -> bool {
        self.machines[member].is_running()
    }

    fn start(&mut self, member: usize) {
        self.machines[member].start();
    }

    fn set_cut(&mut self, from: IpAddr, to: IpAddr, is_cut: bool) {
        self.network.set_cut(from, to, is_cut);
    }

    fn inflict(&mut self, fault: Fault, member: usize, rng: &mut Rng) {
        let machine = &mut self.machines[member];
        match fault {
            Fault::Kill => machine.kill(),
            Fault::Terminate => machine.terminate(),
            Fault::PowerLoss => machine.lose_power(),
            Fault::Pause => machine.is_paused = true,
            Fault::ConnectionResets => self.network.reset_connections(machine.endpoint.ip),
            Fault::ClockJump => machine.set_clock_error(rng.i64(-3_600_000..3_600_000)),
            Fault::SlowDisk => machine.disk.set_sync_ms_max(rng.u64(10..1000)),
            Fault::FailingDisk => machine.disk.set_trouble(Some(Trouble::Failing)),
            Fault::FullDisk if rng.bool() => machine.disk.set_trouble(Some(Trouble::Full)),
            Fault::FullDisk => machine.disk.set_trouble(Some(Trouble::FullAtSync)),
            Fault::FlippedBit => {
                if rng.bool() {
                    machine.lose_power();
                }
                machine.disk.flip_a_bit();
            }
            Fault::Wipe => machine.replace_disk(),
            other => unreachable!("{other:?} is made of simpler steps"),
        }
    }

    fn relieve(&mut self, fault: Fault, member: usize) {
        let machine = &mut self.machines[member];
        match fault {
            Fault::Pause => machine.is_paused = false,
            Fault::SlowDisk => machine.disk.set_sync_ms_max(machine.sync_ms_max),
            Fault::FailingDisk | Fault::FullDisk => machine.disk.set_trouble(None),
            _ => {}
        }
    }

    fn admin_token(&self, member: usize) -> Option<String> {
        self.machines[member].admin_token()
    }
}
