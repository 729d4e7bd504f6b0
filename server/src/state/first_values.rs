/// Where counters start. That is zero, except in the simulator's build, where a run can start them
/// just short of overflow: getting there honestly takes billions of writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FirstValues {
    pub zxid_counter: u32,
    pub version: i32,
    pub children_created: u64,
}

#[cfg(simulation)]
thread_local!(static CHOSEN: std::cell::Cell<FirstValues> = Default::default());

impl FirstValues {
    pub fn get() -> Self {
        cfg_select! {
            simulation => CHOSEN.get(),
            _ => Self::default(),
        }
    }

    /// For all members on this thread.
    #[cfg(simulation)]
    pub fn choose(self) {
        CHOSEN.set(self);
    }
}
