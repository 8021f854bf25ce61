//! The shapes of flang 22's kernels.

use crate::mend::calls::Calls;
use crate::mend::llvm::{Module, Opcode, Value};

/// The function that opens a parallel region, and the places of its arguments.
pub mod parallel {
    pub const NAME: &str = "__kmpc_parallel_60";
    pub const BODY: usize = 5;
    pub const WRAPPER: usize = 6;
    pub const ARGUMENTS: usize = 7;
}

/// The functions that run a worksharing loop, and the places of their arguments.
pub mod work {
    pub const BODY: usize = 1;
    pub const CAPTURES: usize = 2;
    pub const TRIPS: usize = 3;
    /// Of `do` alone.
    pub const CHUNK: usize = 5;

    pub fn is_named(name: &str) -> bool {
        name.starts_with("__kmpc_") && name.contains("_static_loop_")
    }
}

pub const GENERIC: u64 = 1;
pub const GENERIC_AS_SPMD: u64 = 3;

/// Fields of the structure that a kernel's environment starts with.
pub mod setting {
    pub const NEEDS_WORKER_LOOP: usize = 0;
    pub const MODE: usize = 2;
    pub const MAX_THREADS: usize = 4;
}

pub struct Kernel {
    pub function: Value,
    /// The call that tells each thread whether it runs the region's code.
    pub start: Value,
    environment: Value,
}

impl Kernel {
    pub fn all(module: &Module) -> Vec<Self> {
        let starts = module.calls_of("__kmpc_target_init").into_iter();
        let kernels = starts.filter_map(|start| {
            let function = start.function();
            let environment =
                module.variable(&format!("{}_kernel_environment", function.name()))?;
            Some(Self {
                function,
                start,
                environment,
            })
        });
        kernels.collect()
    }

    /// Whether `function` is this kernel, or was outlined from it.
    pub fn has_part(&self, function: Value) -> bool {
        origin(function) == self.function.name()
    }

    fn parts(&self) -> Value {
        self.environment
            .constant_value()
            .expect("the environment is a constant")
    }

    pub fn get(&self, field: usize) -> u64 {
        self.parts()
            .operand(0)
            .operand(field)
            .as_integer()
            .unwrap_or_default() as u64
    }

    pub fn set(&self, field: usize, value: u64) {
        let mut parts = self.parts().operands();
        let mut settings = parts[0].operands();
        settings[field] = settings[field].kind().constant(value);
        parts[0] = parts[0].kind().structure(&settings);
        self.environment
            .set_initializer(self.parts().kind().structure(&parts));
    }
}

/// The name of the kernel or procedure that `function` is, or was outlined from.
pub fn origin(function: Value) -> String {
    function
        .name()
        .split("..")
        .next()
        .unwrap_or_default()
        .into()
}

/// The instructions before which the program's code in `function` ends.
pub fn ends_of(function: Value) -> Vec<Value> {
    let instructions = function.instructions().into_iter();
    let (of_kernel, mut others): (Vec<_>, Vec<_>) =
        instructions.partition(|end| end.is_call_of("__kmpc_target_deinit"));
    others.retain(|end| end.is(Opcode::Return));
    if of_kernel.is_empty() {
        others
    } else {
        of_kernel
    }
}

pub fn loop_calls(module: &Module) -> Vec<Value> {
    let runners = module
        .functions()
        .into_iter()
        .filter(|function| work::is_named(&function.name()));
    runners.flat_map(Value::calls).collect()
}

/// The calls that a thread makes itself: a loop's body counts as called by the code around the loop.
pub fn calls_in_one_thread(module: &Module) -> Calls {
    let mut calls = Calls::of(module);
    for call in loop_calls(module) {
        calls.add(call.function(), call.operand(work::BODY));
    }
    calls
}

/// Whether a function of this name, which the module does not define, may open a parallel region.
pub fn may_start_threads(name: &str) -> bool {
    const OF_LIBRARIES: [&str; 4] = ["llvm.", "__", "omp_", "_Fortran"];
    // Only Fortran's procedures are known to have their variables shared, and these are their names.
    let is_fortran = name.starts_with("_Q") || name.ends_with('_');
    name == parallel::NAME
        || (is_fortran && !OF_LIBRARIES.iter().any(|start| name.starts_with(start)))
}
