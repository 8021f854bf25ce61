//! Loading: gives every symbol an address, decodes the functions and sizes the kernels.

use crate::code::{Builtin, Code, Function, SharedVariable};
use crate::lower::{self, Symbol, Symbols, Uses};
use crate::positions::Position;
use crate::syntax::{self, Initial, Program, Space, Variable};
use omptarget_sim_core::memory::{Kind, Memory};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// Unused bytes around each shared variable, in which an overrun is noticed.
const SHARED_GAP: u64 = 128;
const LARGEST_SHARED_VARIABLE: u64 = 1 << 20;

#[derive(Debug)]
pub enum LoadError {
    Invalid(String),
    OutOfMemory,
}

/// Source positions for PTX that has lost its `.loc` directives, as that in a cubin has.
#[derive(Default)]
pub struct SourceLines {
    pub files: Vec<String>,
    /// The same, with their directories.
    pub paths: Vec<String>,
    /// From a line of the PTX to an index into `files` and a line there.
    pub lines: BTreeMap<u32, (u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub max_threads: Option<u32>,
    /// Bytes of shared variables.
    pub shared_size: u64,
    /// Bytes of stack for the deepest chain of calls without recursion.
    pub stack_size: u64,
    /// It recurses, calls through pointers or uses `alloca`, so the stack limit applies.
    pub dynamic_stack: bool,
    /// What such a stack gets whatever the limit, if the machine code's has a size.
    pub least_stack_size: u64,
    pub uses_heap: bool,
    pub uses_printf: bool,
    pub(crate) function: usize,
    /// Indices into `Code::shared`.
    pub(crate) shared: BTreeSet<usize>,
}

impl Kernel {
    pub fn parameter_size(&self) -> usize {
        self.parameters
            .last()
            .map_or(0, |last| last.offset + last.size)
    }
}

/// An image loaded on one device.
#[derive(Default)]
pub struct Module {
    pub(crate) code: Code,
    pub kernels: Vec<Kernel>,
    globals: HashMap<String, Range<u64>>,
    /// For each instruction, once a kernel has been checked.
    pub(crate) positions: OnceLock<Arc<[Position]>>,
}

impl Module {
    pub fn load(
        program: &Program,
        lines: &SourceLines,
        memory: &mut Memory,
        device: usize,
    ) -> Result<Self, LoadError> {
        let mut module = Self::default();
        module
            .fill(program, lines, memory, device)
            .inspect_err(|_| module.free_globals(memory))?;
        Ok(module)
    }

    pub fn global(&self, name: &str) -> Option<Range<u64>> {
        self.globals.get(name).cloned()
    }

    pub fn free_globals(&self, memory: &mut Memory) {
        for range in self.globals.values() {
            memory.free(range.start);
        }
    }

    fn fill(
        &mut self,
        program: &Program,
        lines: &SourceLines,
        memory: &mut Memory,
        device: usize,
    ) -> Result<(), LoadError> {
        let mut symbols = Symbols::new();
        let functions = name_functions(program, &mut symbols);
        self.place_shared(program, &functions, &mut symbols)?;
        let globals = program
            .variables
            .iter()
            .filter(|variable| variable.space != Space::Shared && !variable.external);
        for variable in globals.clone() {
            let allocation = memory
                .allocate(device, Kind::Global, variable.size)
                .ok_or(LoadError::OutOfMemory)?;
            allocation.name = variable.name.to_owned();
            allocation.read_only = variable.space == Space::Const;
            symbols.insert((None, variable.name), Symbol::Global(allocation.base()));
            if let Some(twin) = self
                .globals
                .insert(variable.name.to_owned(), allocation.range())
            {
                memory.free(twin.start);
                return Err(LoadError::Invalid(format!(
                    "{} is defined twice",
                    variable.name
                )));
            }
        }
        for variable in globals {
            let bytes = initial_bytes(variable, &symbols)?;
            memory
                .write(self.globals[variable.name].start, &bytes)
                .map_err(LoadError::Invalid)?;
        }

        self.code.files = program.files.clone();
        self.code
            .files
            .extend((0..).zip(lines.files.iter().cloned()));
        self.code.paths = program.files.clone();
        self.code
            .paths
            .extend((0..).zip(lines.paths.iter().cloned()));
        let uses = lower::functions(&functions, &symbols, lines, &mut self.code)
            .map_err(LoadError::Invalid)?;
        let stored = program
            .variables
            .iter()
            .flat_map(|variable| &variable.initial);
        let stored = stored.filter_map(|element| match element {
            Initial::Address { symbol, .. } => symbols.get(&(None, *symbol))?.function(),
            Initial::Number(_) => None,
        });
        let pointed_to = stored.chain(uses.iter().flat_map(|uses| uses.addresses.iter().copied()));
        let graph = CallGraph {
            functions: &self.code.functions,
            pointed_to: pointed_to
                .filter(|&index| !functions[index].is_kernel)
                .collect(),
            uses: &uses,
        };
        for (index, function) in functions
            .iter()
            .enumerate()
            .filter(|(_, function)| function.is_kernel)
        {
            self.kernels
                .push(graph.kernel(index, function, &self.code.shared));
        }
        Ok(())
    }

    fn place_shared<'a>(
        &mut self,
        program: &Program<'a>,
        functions: &[&syntax::Function<'a>],
        symbols: &mut Symbols<'a>,
    ) -> Result<(), LoadError> {
        let inner = functions.iter().enumerate().flat_map(|(index, function)| {
            function
                .body
                .iter()
                .flatten()
                .filter_map(move |statement| match statement {
                    syntax::Statement::Declare(variable) => Some((Some(index), variable)),
                    _ => None,
                })
        });
        let all = program
            .variables
            .iter()
            .map(|variable| (None, variable))
            .chain(inner);
        let (dynamic, fixed): (Vec<_>, Vec<_>) = all
            .filter(|(_, variable)| variable.space == Space::Shared)
            .partition(|(_, variable)| variable.external);
        let mut end = 0;
        for (scope, variable) in fixed {
            if variable.size > LARGEST_SHARED_VARIABLE {
                return Err(LoadError::Invalid(format!(
                    "{} does not fit in shared memory",
                    variable.name
                )));
            }
            let offset = (end + SHARED_GAP).next_multiple_of(variable.alignment.max(16));
            end = offset + variable.size;
            symbols.insert(
                (scope, variable.name),
                Symbol::Shared {
                    offset,
                    index: Some(self.code.shared.len()),
                },
            );
            self.code.shared.push(SharedVariable {
                name: variable.name.to_owned(),
                range: offset..end,
            });
        }
        self.code.dynamic_shared = (end + SHARED_GAP).next_multiple_of(1024);
        for (scope, variable) in dynamic {
            symbols.insert(
                (scope, variable.name),
                Symbol::Shared {
                    offset: self.code.dynamic_shared,
                    index: None,
                },
            );
        }
        Ok(())
    }
}

/// The functions that have a body or that the driver supplies, numbered as in `Code`.
fn name_functions<'p, 'a>(
    program: &'p Program<'a>,
    symbols: &mut Symbols<'a>,
) -> Vec<&'p syntax::Function<'a>> {
    let mut functions: Vec<_> = program
        .functions
        .iter()
        .filter(|function| function.body.is_some())
        .collect();
    let supplied = program
        .functions
        .iter()
        .filter(|function| !function.is_kernel && lower::builtin(function.name).is_some());
    functions.extend(supplied.filter(|function| function.body.is_none()));
    for (index, function) in functions.iter().enumerate() {
        symbols
            .entry((None, function.name))
            .or_insert(Symbol::Function(index));
    }
    for &(alias, target) in &program.aliases {
        if let Some(&symbol) = symbols.get(&(None, target)) {
            symbols.insert((None, alias), symbol);
        }
    }
    functions
}

fn initial_bytes(variable: &Variable, symbols: &Symbols) -> Result<Vec<u8>, LoadError> {
    let mut bytes = vec![0; variable.size as usize];
    for (element, slot) in variable
        .initial
        .iter()
        .zip(bytes.chunks_mut(variable.ty.bytes() as usize))
    {
        let value = match *element {
            Initial::Number(number) => number.bits(variable.ty),
            Initial::Address {
                symbol,
                offset,
                shift,
            } => {
                let symbol = symbols
                    .get(&(None, symbol))
                    .ok_or_else(|| LoadError::Invalid(lower::undefined(symbol)))?;
                symbol.generic_address().wrapping_add(offset) >> shift
            }
        };
        slot.copy_from_slice(&value.to_le_bytes()[..slot.len()]);
    }
    Ok(bytes)
}

struct CallGraph<'a> {
    functions: &'a [Function],
    uses: &'a [Uses],
    /// What an indirect call may reach.
    pointed_to: BTreeSet<usize>,
}

impl CallGraph<'_> {
    fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        let uses = &self.uses[function];
        uses.calls
            .iter()
            .chain(self.pointed_to.iter().filter(|_| uses.calls_indirectly))
            .copied()
    }

    /// The stack that each function reachable from `kernel` needs, and whether any recurses.
    fn stack_sizes(&self, kernel: usize) -> (HashMap<usize, u64>, bool) {
        let mut sizes = HashMap::from([(kernel, 0u64)]);
        let mut chain = vec![(kernel, self.callees(kernel))];
        let mut recurses = false;
        while let Some((function, callees)) = chain.last_mut() {
            let function = *function;
            match callees.next() {
                // Only a function that is still on the chain has size 0.
                Some(callee) if sizes.contains_key(&callee) => recurses |= sizes[&callee] == 0,
                Some(callee) => {
                    sizes.insert(callee, 0);
                    chain.push((callee, self.callees(callee)));
                }
                None => {
                    let deepest = self
                        .callees(function)
                        .map(|callee| sizes[&callee])
                        .max()
                        .unwrap_or(0);
                    sizes.insert(
                        function,
                        deepest.saturating_add(self.functions[function].stack_size()),
                    );
                    chain.pop();
                }
            }
        }
        (sizes, recurses)
    }

    fn kernel(
        &self,
        index: usize,
        function: &syntax::Function,
        variables: &[SharedVariable],
    ) -> Kernel {
        let (sizes, recurses) = self.stack_sizes(index);
        let reached = || sizes.keys().map(|&function| &self.uses[function]);
        let calls = |builtin| {
            sizes
                .keys()
                .any(|&function| self.functions[function].builtin == Some(builtin))
        };
        let shared: BTreeSet<_> = reached()
            .flat_map(|uses| uses.shared.iter().copied())
            .collect();
        let mut end = 0usize;
        let parameters = function.parameters.iter().map(|parameter| {
            let offset = end.next_multiple_of(parameter.alignment as usize);
            end = offset + parameter.size as usize;
            Parameter {
                offset,
                size: parameter.size as usize,
            }
        });
        Kernel {
            name: function.name.to_owned(),
            parameters: parameters.collect(),
            max_threads: function.max_threads,
            shared_size: shared
                .iter()
                .map(|&index| variables[index].range.end - variables[index].range.start)
                .sum(),
            stack_size: sizes[&index],
            // nvlink can size a call through a pointer that has nothing to point to.
            dynamic_stack: recurses
                || reached().any(|uses| {
                    uses.alloca || (uses.calls_indirectly && !self.pointed_to.is_empty())
                }),
            least_stack_size: 0,
            uses_heap: calls(Builtin::Malloc),
            uses_printf: calls(Builtin::Vprintf),
            function: index,
            shared,
        }
    }
}
