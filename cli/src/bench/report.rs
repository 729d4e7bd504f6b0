use std::fmt;

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde::Serialize;

use super::Args;
use super::workload::Workload;

/// The result of a run, with the settings that produced it.
#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    args: &'a Args,
    seconds: f64,
    requests: u64,
    requests_per_second: f64,
    latency_ms: Latency,
}

#[derive(Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a Args, latency_nanos: &Histogram<u64>) -> Result<Self> {
        let (requests, seconds) = (latency_nanos.len(), args.duration.as_secs_f64());
        ensure!(requests > 0, "no request was answered in {seconds} s; try a longer --duration");
        let at = |quantile| latency_nanos.value_at_quantile(quantile) as f64 / 1e6;
        Ok(Self {
            args,
            seconds,
            requests,
            requests_per_second: requests as f64 / seconds,
            latency_ms: Latency {
                p50: at(0.5),
                p90: at(0.9),
                p99: at(0.99),
                p999: at(0.999),
                max: at(1.0),
            },
        })
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { args, seconds, requests, requests_per_second, latency_ms } = self;
        let Args { sessions, in_flight, value_bytes, keys, read_percent, .. } = args;
        let Latency { p50, p90, p99, p999, max } = latency_ms;
        let work = match args.workload {
            Workload::Set => format!("setData on {keys} nodes"),
            Workload::Get => format!("getData on {keys} nodes"),
            Workload::Mixed => format!("{read_percent}% reads on {keys} nodes"),
            Workload::CreateDelete => "create and delete".to_owned(),
        };
        writeln!(f, "workload    {work}, {value_bytes}-byte values")?;
        writeln!(f, "sessions    {sessions}, each with {in_flight} in flight")?;
        writeln!(f, "throughput  {requests_per_second:.0} requests/s ({requests} in {seconds} s)")?;
        write!(f, "latency ms  p50 {p50:.3}  p90 {p90:.3}  p99 {p99:.3}  ")?;
        write!(f, "p99.9 {p999:.3}  max {max:.3}")
    }
}
