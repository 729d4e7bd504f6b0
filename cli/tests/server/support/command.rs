//! Runs the `paddock` command as a person would.

use std::path::Path;
use std::process::Command;

use super::assert_contains;
use super::member::Member;
use super::wait::eventually;

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// `line` is split at spaces.
pub async fn paddock(line: &str) -> Run {
    run(line, None).await
}

async fn run(line: &str, zoo_cfg: Option<&Path>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_paddock"));
    command.args(line.split(' ')).env_remove("PADDOCK_MYID").env_remove("PADDOCK_CONFIG");
    command.envs(zoo_cfg.map(|path| ("PADDOCK_CONFIG", path)));
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Run { code: output.status.code(), out, err }
}

impl Run {
    #[track_caller]
    pub fn assert_fails_with(&self, reason: &str) {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_contains(&self.err, reason);
    }
}

/// The command, with this member's zoo.cfg.
impl Member {
    pub async fn tries(&self, line: &str) -> Run {
        run(line, Some(&self.zoo_cfg())).await
    }

    /// Returns what it printed. A busy machine can make a member seem down, and every call may be
    /// repeated, so it is tried until it succeeds.
    pub async fn does(&self, line: &str) -> String {
        eventually(&format!("`paddock {line}` on member {}", self.id), async || {
            let run = self.tries(line).await;
            eprint!("{}", run.err);
            (run.code == Some(0)).then_some(run.out)
        })
        .await
    }

    /// Waits for this refusal, and allows no success meanwhile.
    pub async fn refuses(&self, line: &str, reason: &str) {
        eventually(&format!("`paddock {line}` to say {reason:?}"), async || {
            let run = self.tries(line).await;
            eprint!("{}", run.err);
            assert_eq!(run.code, Some(1), "{run:?}");
            run.err.contains(reason).then_some(())
        })
        .await;
    }

    pub async fn adds(&self, newcomer: &Member) -> String {
        self.does(&format!("member add {} {}", newcomer.id, newcomer.server_line())).await
    }
}
