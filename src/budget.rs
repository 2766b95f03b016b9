//! The limits of a run, and the counters that every engine adds to.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

/// The share of the machine's memory that a run may use unless told otherwise.
const DEFAULT_MEMORY_PERCENT: u64 = 75;
const MEMORY_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub max_states: Option<u64>,
    /// In bytes; by default three quarters of the machine's or container's memory.
    pub max_memory: Option<u64>,
}

/// Why a search ended without an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Timeout(Duration),
    States(u64),
    Memory(u64),
    Interrupted,
    /// A violation was found, and no more were asked for.
    Satisfied,
    /// The method cannot decide; the text says what stood in the way.
    Undecided(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stop::Timeout(limit) => write!(f, "the time limit of {} s was reached", limit.as_secs_f64()),
            Stop::States(limit) => write!(f, "the limit of {limit} states was reached"),
            Stop::Memory(limit) => write!(f, "the memory limit of {} was reached", ByteSize(*limit)),
            Stop::Interrupted => write!(f, "the run was interrupted"),
            Stop::Satisfied => write!(f, "the search stopped at the first finding"),
            Stop::Undecided(reason) => write!(f, "{reason}"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Counters {
    pub states: AtomicU64,
    pub transitions: AtomicU64,
    pub solver_calls: AtomicU64,
    pub transformer_calls: AtomicU64,
    /// The layer that the search has come to.
    pub depth: AtomicU64,
}

/// Cheap to clone; clones and slices share the counters and the interrupt.
#[derive(Clone, Debug)]
pub struct Budget {
    shared: Arc<Shared>,
    deadline: Option<(Instant, Duration)>,
    max_states: Option<u64>,
    /// Set to end this budget, and those sliced from it; the first is the whole run's.
    cancelled: Vec<Arc<AtomicBool>>,
}

#[derive(Debug)]
struct Shared {
    began: Instant,
    counters: Counters,
    memory: Mutex<Memory>,
}

#[derive(Debug)]
struct Memory {
    limit: Option<u64>,
    resident: u64,
    read_at: Instant,
}

impl Default for Budget {
    fn default() -> Self {
        Budget::new(Limits::default())
    }
}

impl Budget {
    pub fn new(limits: Limits) -> Budget {
        let began = Instant::now();
        let memory = Mutex::new(Memory { limit: limits.max_memory, resident: 0, read_at: began });
        let shared = Arc::new(Shared { began, counters: Counters::default(), memory });
        Budget { shared, deadline: None, max_states: None, cancelled: vec![] }.slice(limits.timeout, limits.max_states)
    }

    /// A budget for one attempt: it also ends after `time` from now, or when one search holds `states`.
    pub fn slice(&self, time: Option<Duration>, states: Option<u64>) -> Budget {
        let deadline = time.and_then(|time| Some((Instant::now().checked_add(time)?, time)));
        Budget {
            shared: self.shared.clone(),
            deadline: self.deadline.into_iter().chain(deadline).min(),
            max_states: self.max_states.into_iter().chain(states).min(),
            cancelled: self.cancelled.iter().cloned().chain([Arc::default()]).collect(),
        }
    }

    /// This budget if it has a time limit, and else one that ends after `default` from now.
    pub fn or_within(&self, default: Duration) -> Budget {
        self.slice(self.deadline.is_none().then_some(default), None)
    }

    /// Ends this budget and its slices, from any thread.
    pub fn cancel(&self) {
        self.cancelled[self.cancelled.len() - 1].store(true, Relaxed);
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    pub fn elapsed(&self) -> Duration {
        self.shared.began.elapsed()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|(deadline, _)| deadline.saturating_duration_since(Instant::now()))
    }

    /// Fails once time or memory has run out, or after a cancel. Costs about one clock reading.
    pub fn check(&self) -> Result<(), Stop> {
        if self.cancelled.iter().any(|flag| flag.load(Relaxed)) {
            return Err(Stop::Interrupted);
        }
        let now = Instant::now();
        match self.deadline {
            Some((deadline, limit)) if now >= deadline => Err(Stop::Timeout(limit)),
            _ => match self.shared.memory.try_lock() {
                Ok(mut memory) if memory.resident > 0 || now > memory.read_at + MEMORY_POLL => memory.admit(0, now),
                _ => Ok(()),
            },
        }
    }

    /// Fails if one search may not hold this many states.
    pub fn admit_states(&self, states: u64) -> Result<(), Stop> {
        self.max_states.filter(|&limit| states > limit).map_or(Ok(()), |limit| Err(Stop::States(limit)))
    }

    pub fn max_states(&self) -> Option<u64> {
        self.max_states
    }

    /// Fails if the process may not grow by this many bytes.
    pub fn admit_memory(&self, bytes: u64) -> Result<(), Stop> {
        self.shared.memory.lock().expect("no panic while reading memory use").admit(bytes, Instant::now())
    }
}

impl Memory {
    fn admit(&mut self, bytes: u64, now: Instant) -> Result<(), Stop> {
        if bytes > 0 || now > self.read_at + MEMORY_POLL {
            (self.resident, self.read_at) = (resident_memory(), now);
        }
        let limit = *self.limit.get_or_insert_with(default_memory_limit);
        if self.resident + bytes > limit { Err(Stop::Memory(limit)) } else { Ok(()) }
    }
}

/// Three quarters of the memory of the machine, or of the container if that has less.
pub fn default_memory_limit() -> u64 {
    let Ok(mut machine) = sysinfo::System::new() else { return u64::MAX };
    machine.refresh_memory();
    let container = machine.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    machine.total_memory().min(container) / 100 * DEFAULT_MEMORY_PERCENT
}

fn resident_memory() -> u64 {
    let (Ok(pid), Ok(mut machine)) = (sysinfo::get_current_pid(), sysinfo::System::new()) else { return 0 };
    machine.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    machine.process(pid).map_or(0, sysinfo::Process::memory)
}
