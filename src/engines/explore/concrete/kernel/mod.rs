//! The successor function of a machine: one program, which is interpreted at first and compiled to
//! machine code once that pays.

mod builder;
mod dispatch;
mod interpret;
mod jit;
mod program;
mod values;
mod writes;

pub use dispatch::{labelled_program, sorting_program, successor_program};
pub use interpret::Emission;
pub use program::Program;

/// A program's output for some states.
#[derive(Default)]
pub struct Output {
    /// Room for states; the first `len` words are filled.
    pub states: Vec<u64>,
    pub len: usize,
    /// Each is the offset of a state in the input, in the high half, and a rule that it set off.
    pub hits: Vec<u64>,
    /// The instructions interpreted so far.
    pub work: u64,
    registers: Vec<i64>,
}

pub struct Kernel {
    pub program: Program,
    compiled: Option<jit::Compiled>,
}

/// A run ends once it has produced this many states, or hits.
pub const BATCH: usize = 256;
/// Compiling an instruction takes about as long as interpreting it this often.
const COMPILE_COST: u64 = 600;
/// Compiling more instructions than this would keep a run from noticing its limits for seconds.
const MAX_COMPILED: usize = 400_000;

impl Kernel {
    pub fn new(program: Program) -> Kernel {
        Kernel { program, compiled: None }
    }

    /// Compiles the program, if Cranelift supports the machine.
    pub fn compile(&mut self) {
        let began = std::time::Instant::now();
        self.compiled =
            jit::Compiled::new(&self.program).inspect_err(|error| tracing::warn!("not compiled: {error}")).ok();
        tracing::debug!(instructions = self.program.registers(), time = ?began.elapsed(), "compiled");
    }

    /// Whether `work` interpreted instructions have cost as much as compiling would.
    pub fn worth_compiling(&self, work: u64) -> bool {
        self.program.registers() <= MAX_COMPILED && work > COMPILE_COST * self.program.registers() as u64
    }

    /// Runs the program on the first of `states`, and on more until a batch is full.
    /// Gives the number of words taken.
    pub fn run(&self, states: &[u64], output: &mut Output) -> usize {
        let program = &self.program;
        let room = (BATCH + program.most_events() + 1) * program.words();
        if output.states.len() < room {
            output.states.resize(room, 0);
        }
        output.len = 0;
        output.hits.clear();
        if let Some(compiled) = &self.compiled {
            return compiled.run(states, output);
        }
        let mut taken = 0;
        while taken < states.len() && output.len < BATCH * program.words() && output.hits.len() < BATCH {
            output.work += program.interpret(
                &states[taken..][..program.words()],
                &mut output.registers,
                &mut |event| match event {
                    Emission::Next(_, next) => {
                        output.states[output.len..][..next.len()].copy_from_slice(next);
                        output.len += next.len();
                    }
                    Emission::Hit(rule) => output.hits.push((taken as u64) << 32 | rule as u64),
                },
            );
            taken += program.words();
        }
        taken
    }
}
