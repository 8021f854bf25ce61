//! Source lines in debug information.

// SAFETY, for each block in this file: the handles are live, and each text has the length beside it.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::collections::HashMap;
use std::ffi::c_char;
use std::{fmt, ptr};

use super::api::*;
use super::{Module, Value, text};

const NONE: *const c_char = c"".as_ptr();

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct File {
    name: String,
    directory: String,
}

pub struct Place {
    file: File,
    line: u32,
    column: u32,
}

impl Place {
    /// With a path that does not depend on the compiler's directory.
    pub fn in_full(&self) -> String {
        let path = std::path::Path::new(&self.file.directory).join(&self.file.name);
        format!("{}:{}", path.display(), self.line)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line)
    }
}

impl Value {
    /// Of an instruction.
    pub fn place(self) -> Option<Place> {
        let instruction = self.as_instruction();
        let read = |part: unsafe fn(Ref, &mut u32) -> *const u8| {
            let mut length = 0;
            unsafe { text(part(instruction, &mut length), length as usize) }
        };
        let line = unsafe { LLVMGetDebugLocLine(instruction) };
        (line != 0).then(|| Place {
            file: File {
                name: read(LLVMGetDebugLocFilename),
                directory: read(LLVMGetDebugLocDirectory),
            },
            line,
            column: unsafe { LLVMGetDebugLocColumn(instruction) },
        })
    }

    pub(super) fn forget_place(self) {
        unsafe { LLVMInstructionSetDebugLoc(self.as_instruction(), ptr::null_mut()) }
    }

    /// Whether this function has debug information.
    fn is_described(self) -> bool {
        !unsafe { LLVMGetSubprogram(self.as_function()) }.is_null()
    }
}

/// A function's instructions, and where each is from.
type Places = Vec<(Value, Option<Place>)>;

fn with_places(function: Value) -> (Value, Places) {
    let instructions = function.instructions().into_iter();
    (function, instructions.map(|at| (at, at.place())).collect())
}

fn describe_file(builder: Ref, File { name, directory }: &File) -> Ref {
    unsafe {
        LLVMDIBuilderCreateFile(
            builder,
            name.as_ptr(),
            name.len(),
            directory.as_ptr(),
            directory.len(),
        )
    }
}

impl Module {
    /// Says which file the module was compiled from, if it has debug information.
    pub fn set_source_file(&self, name: &str, directory: &str) {
        const FILE_OF_UNIT: u32 = 0;
        let (units, name, directory) = (c"llvm.dbg.cu".as_ptr(), name.into(), directory.into());
        unsafe {
            if LLVMGetNamedMetadataNumOperands(self.0, units) == 1 {
                let mut unit = ptr::null_mut();
                LLVMGetNamedMetadataOperands(self.0, units, &mut unit);
                let file = describe_file(LLVMCreateDIBuilder(self.0), &File { name, directory });
                LLVMReplaceMDNodeOperandWith(unit, FILE_OF_UNIT, file);
            }
        }
    }

    /// Does nothing to an instruction with no place.
    pub fn set_column(&self, instruction: Value, column: u32) {
        let old = unsafe { LLVMInstructionGetDebugLoc(instruction.as_instruction()) };
        if !old.is_null() {
            unsafe {
                let (scope, caller) =
                    (LLVMDILocationGetScope(old), LLVMDILocationGetInlinedAt(old));
                let line = LLVMGetDebugLocLine(instruction.0);
                let new =
                    LLVMDIBuilderCreateDebugLocation(self.context(), line, column, scope, caller);
                LLVMInstructionSetDebugLoc(instruction.0, new);
            }
        }
    }

    /// Writes the debug information anew, as bare line numbers.
    pub fn keep_only_line_numbers(&self) {
        const DIRECTIVES_ONLY: i32 = 3;
        let functions: Vec<_> = self.defined_functions().map(with_places).collect();
        let anywhere = self.first_place();
        unsafe { LLVMStripModuleDebugInfo(self.0) };
        anywhere.inspect(|anywhere| self.describe(&functions, anywhere, DIRECTIVES_ONLY));
    }

    /// Gives line numbers to the functions that have no debug information, if any other has.
    pub fn describe_the_rest(&self) {
        const LINE_TABLES_ONLY: i32 = 2;
        for function in self
            .defined_functions()
            .filter(|function| function.is_described())
        {
            // A call must have a place, to be inlined. Line 0 is none in particular.
            let calls = function
                .instructions()
                .into_iter()
                .filter(|call| call.callee().is_some());
            for call in calls.filter(|call| call.place().is_none()) {
                unsafe {
                    let scope = LLVMGetSubprogram(function.0);
                    let nowhere = LLVMDIBuilderCreateDebugLocation(
                        self.context(),
                        0,
                        0,
                        scope,
                        ptr::null_mut(),
                    );
                    LLVMInstructionSetDebugLoc(call.0, nowhere);
                }
            }
        }
        let rest = self
            .defined_functions()
            .filter(|function| !function.is_described());
        let rest: Vec<_> = rest.map(with_places).collect();
        (self.first_place()).inspect(|anywhere| self.describe(&rest, anywhere, LINE_TABLES_ONLY));
    }

    fn first_place(&self) -> Option<Place> {
        self.defined_functions()
            .flat_map(Value::instructions)
            .find_map(Value::place)
    }

    /// A function with no place of its own is put at `anywhere`.
    fn describe(&self, functions: &[(Value, Places)], anywhere: &Place, emission: i32) {
        const FORTRAN_95: i32 = 13;
        let builder = unsafe { LLVMCreateDIBuilder(self.0) };
        let mut unit = None;
        for (function, places) in functions {
            let first = places
                .iter()
                .find_map(|(_, place)| place.as_ref())
                .unwrap_or(anywhere);
            let (file, name) = (describe_file(builder, &first.file), function.name());
            let subprogram = unsafe {
                let unit = *unit.get_or_insert_with(|| {
                    LLVMDIBuilderCreateCompileUnit(
                        builder, FORTRAN_95, file, NONE, 0, 1, NONE, 0, 0, NONE, 0, emission, 0, 0,
                        0, NONE, 0, NONE, 0,
                    )
                });
                let kind = LLVMDIBuilderCreateSubroutineType(builder, file, ptr::null(), 0, 0);
                LLVMDIBuilderCreateFunction(
                    builder,
                    unit,
                    name.as_ptr(),
                    name.len(),
                    NONE,
                    0,
                    file,
                    first.line,
                    kind,
                    0,
                    1,
                    first.line,
                    0,
                    1,
                )
            };
            unsafe { LLVMSetSubprogram(function.0, subprogram) };
            let mut scopes = HashMap::from([(&first.file, subprogram)]);
            let mut latest = first;
            for (instruction, place) in places {
                // A call must have a line, to be inlined.
                latest = place.as_ref().unwrap_or(latest);
                let Place { file, line, column } = latest;
                unsafe {
                    let scope = *scopes.entry(file).or_insert_with(|| {
                        let included = describe_file(builder, file);
                        LLVMDIBuilderCreateLexicalBlockFile(builder, subprogram, included, 0)
                    });
                    let location = LLVMDIBuilderCreateDebugLocation(
                        self.context(),
                        *line,
                        *column,
                        scope,
                        ptr::null_mut(),
                    );
                    LLVMInstructionSetDebugLoc(instruction.0, location);
                }
            }
        }
        if unit.is_some() {
            unsafe { LLVMDIBuilderFinalize(builder) };
        }
    }
}
