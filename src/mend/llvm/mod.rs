//! LLVM IR, as the compiler's own library holds it. All of the mends' `unsafe` is in this folder.
//!
//! The command mends a few modules and ends, so nothing is freed but what a mend erases. Handles
//! are therefore plain pointers, and a method that needs one kind of object checks for it.

mod api;
mod builder;
mod lines;
mod value;

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, iter, ptr, slice};

use anyhow::{Context, Result, ensure};

pub use api::load;
use api::*;
pub use builder::Builder;
pub use value::{Linkage, Opcode, Value};

pub struct Module(Ref);

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Type(Ref);

const VOID_TYPE: i32 = 0;
const POINTER_TYPE: i32 = 12;

fn c_string(text: &str) -> CString {
    CString::new(text).expect("a name has no NUL")
}

/// # Safety
/// `bytes` is null, or has this length.
unsafe fn text(bytes: *const u8, length: usize) -> String {
    if bytes.is_null() {
        return String::new();
    }
    // SAFETY: as the caller promises.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(bytes, length) }).into_owned()
}

/// # Safety
/// `text` is a C string.
unsafe fn message(text: *const c_char) -> String {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// # Safety
/// `first` is null or a value, and `next` takes a value of its kind.
unsafe fn list(first: Ref, next: unsafe fn(Ref) -> Ref) -> Vec<Value> {
    // SAFETY: as the caller promises.
    let following = |value: &Value| Value::new(unsafe { next(value.0) });
    iter::successors(Value::new(first), following).collect()
}

// SAFETY, for each block here: a `Module` holds a live module, and a `Type` a live type.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Module {
    /// Needs [`load`] to have succeeded.
    pub fn read(file: &Path) -> Result<Self> {
        Self::read_into(unsafe { LLVMContextCreate() }, file)
    }

    /// Another module, whose constants this one can use.
    pub fn read_beside(&self, file: &Path) -> Result<Self> {
        Self::read_into(self.context(), file)
    }

    fn read_into(context: Ref, file: &Path) -> Result<Self> {
        let module =
            (fs::read(file).map_err(Into::into)).and_then(|bytes| Self::parse(context, &bytes));
        module.with_context(|| format!("cannot read {}", file.display()))
    }

    fn parse(context: Ref, bytes: &[u8]) -> Result<Self> {
        let (mut module, mut error) = (ptr::null_mut(), ptr::null());
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                bytes.as_ptr(),
                bytes.len(),
                c"".as_ptr(),
            );
            let status = LLVMParseIRInContext(context, buffer, &mut module, &mut error);
            ensure!(status == 0, message(error));
        }
        Ok(Self(module))
    }

    /// Adds the definitions in a piece of IR. The handles of their declarations must not be used again.
    pub fn link(&self, definitions: &str) -> Result<()> {
        let text = format!("target datalayout = \"{}\"\n{definitions}", self.layout());
        let other = Self::parse(self.context(), text.as_bytes())?;
        ensure!(
            unsafe { LLVMLinkModules2(self.0, other.0) } == 0,
            "cannot add to a module"
        );
        Ok(())
    }

    fn layout(&self) -> String {
        unsafe { message(LLVMGetDataLayoutStr(self.0)) }
    }

    /// Fails if the module is not valid.
    pub fn write(&self, file: &Path) -> Result<()> {
        const RETURN_STATUS: i32 = 2;
        let (path, mut error) = (CString::new(file.as_os_str().as_bytes())?, ptr::null());
        unsafe {
            let status = LLVMVerifyModule(self.0, RETURN_STATUS, &mut error);
            ensure!(
                status == 0,
                "the mended code is not valid: {}",
                message(error)
            );
            let status = LLVMWriteBitcodeToFile(self.0, path.as_ptr());
            ensure!(status == 0, "cannot write {}", file.display());
        }
        Ok(())
    }

    fn context(&self) -> Ref {
        unsafe { LLVMGetModuleContext(self.0) }
    }

    pub fn functions(&self) -> Vec<Value> {
        unsafe { list(LLVMGetFirstFunction(self.0), LLVMGetNextFunction) }
    }

    pub fn defined_functions(&self) -> impl Iterator<Item = Value> + use<> {
        (self.functions().into_iter()).filter(|function| !function.is_declaration())
    }

    pub fn variables(&self) -> Vec<Value> {
        unsafe { list(LLVMGetFirstGlobal(self.0), LLVMGetNextGlobal) }
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::new(unsafe { LLVMGetNamedFunction(self.0, c_string(name).as_ptr()) })
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        Value::new(unsafe { LLVMGetNamedGlobal(self.0, c_string(name).as_ptr()) })
    }

    /// The direct calls of the function with this name.
    pub fn calls_of(&self, name: &str) -> Vec<Value> {
        self.function(name).map_or(Vec::new(), Value::calls)
    }

    /// If the name is taken, a number is added to it.
    pub fn add_function(&self, name: &str, kind: Type) -> Value {
        Value(unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), kind.0) })
    }

    /// The function with this name, which is declared if need be.
    pub fn declare(&self, name: &str, kind: Type) -> Value {
        (self.function(name)).unwrap_or_else(|| self.add_function(name, kind))
    }

    pub fn add_constant(&self, name: &str, value: Value, space: u32, linkage: Linkage) -> Value {
        let (name, kind) = (c_string(name), value.kind());
        let constant = unsafe { LLVMAddGlobalInAddressSpace(self.0, kind.0, name.as_ptr(), space) };
        unsafe { LLVMSetGlobalConstant(constant, 1) };
        Value(constant).set_initializer(value);
        Value(constant).set_linkage(linkage);
        Value(constant)
    }

    pub fn size_of(&self, kind: Type) -> u64 {
        unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), kind.0) }
    }

    pub fn void(&self) -> Type {
        Type(unsafe { LLVMVoidTypeInContext(self.context()) })
    }

    pub fn integer(&self, bits: u32) -> Type {
        Type(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    /// In the generic address space.
    pub fn pointer(&self) -> Type {
        Type(unsafe { LLVMPointerTypeInContext(self.context(), 0) })
    }

    /// As a C string.
    pub fn text(&self, text: &str) -> Value {
        Value(unsafe { LLVMConstStringInContext2(self.context(), text.as_ptr(), text.len(), 0) })
    }

    pub fn size(&self, bytes: u64) -> Value {
        self.integer(64).constant(bytes)
    }
}

// SAFETY, for each block here: a `Type` holds a live type, and `Value`s are laid out as pointers.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Type {
    pub fn is_void(self) -> bool {
        unsafe { LLVMGetTypeKind(self.0) == VOID_TYPE }
    }

    /// `None` unless this is a pointer.
    pub fn address_space(self) -> Option<u32> {
        unsafe {
            (LLVMGetTypeKind(self.0) == POINTER_TYPE).then(|| LLVMGetPointerAddressSpace(self.0))
        }
    }

    pub fn array(self, count: u64) -> Self {
        Self(unsafe { LLVMArrayType2(self.0, count) })
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Type]) -> Self {
        let count = parameters.len() as u32;
        Self(unsafe { LLVMFunctionType(self.0, parameters.as_ptr().cast(), count, 0) })
    }

    /// For an integer type.
    pub fn constant(self, value: u64) -> Value {
        Value(unsafe { LLVMConstInt(self.0, value, 0) })
    }

    pub fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }

    /// A constant array of this type's `elements`.
    pub fn list(self, elements: &[Value]) -> Value {
        Value(unsafe { LLVMConstArray2(self.0, elements.as_ptr().cast(), elements.len() as u64) })
    }

    /// For a structure's type, with a constant for each field.
    pub fn structure(self, fields: &[Value]) -> Value {
        Value(unsafe { LLVMConstNamedStruct(self.0, fields.as_ptr().cast(), fields.len() as u32) })
    }
}
