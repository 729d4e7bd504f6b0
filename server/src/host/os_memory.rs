//! How much memory the process may use: the machine's, or less in a control group.

use std::fs;
use std::path::Path;

pub fn bytes_max() -> u64 {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = group_limits(&groups, |path| fs::read_to_string(path).ok());
    limits.fold(machine_bytes(), u64::min)
}

fn machine_bytes() -> u64 {
    cfg_select! {
        target_os = "linux" => {
            let info = rustix::system::sysinfo();
            (info.totalram as u64).saturating_mul(info.mem_unit.into())
        }
        _ => 16 << 30,
    }
}

/// The limits of the process's group and of those above it. A container's own group may be mounted
/// as the root, so the root counts too.
fn group_limits(groups: &str, read: impl Fn(&Path) -> Option<String>) -> impl Iterator<Item = u64> {
    let hierarchies =
        groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => Some(("/sys/fs/cgroup", group, "memory.max")),
            [_, "memory", group] => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        });
    let files = hierarchies.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.map(move |group| Path::new(mount).join(group).join(file))
    });
    files.filter_map(move |file| read(&file)?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_group_from_the_process_up_has_a_say() {
        let read = |path: &Path| {
            let text = match path.to_str()? {
                "/sys/fs/cgroup/pod/container/memory.max" => "max\n",
                "/sys/fs/cgroup/pod/memory.max" => "512\n",
                "/sys/fs/cgroup/memory/memory.limit_in_bytes" => "256\n",
                _ => return None,
            };
            Some(text.to_owned())
        };
        let cases = [
            ("version 2, limited above", "0::/pod/container\n", vec![512]),
            ("version 1, mounted as the root", "5:cpu:/x\n4:memory:/docker/1\n0::/\n", vec![256]),
            ("no groups", "", vec![]),
        ];
        for (case, groups, expected) in cases {
            assert_eq!(group_limits(groups, read).collect::<Vec<_>>(), expected, "{case}");
        }
    }
}
