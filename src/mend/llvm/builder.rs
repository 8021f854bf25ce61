//! Adds instructions. [`Module::write`] checks that they are well typed.

// SAFETY, for each block in this file: the builder has a position, and the handles are live.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::c_char;

use super::api::*;
use super::{Module, Type, Value, c_string};

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder<'a> {
    raw: Ref,
    module: &'a Module,
}

impl Module {
    fn builder(&self) -> Builder<'_> {
        Builder {
            raw: unsafe { LLVMCreateBuilderInContext(self.context()) },
            module: self,
        }
    }

    /// What is added takes the line of `instruction`.
    pub fn before(&self, instruction: Value) -> Builder<'_> {
        let builder = self.builder();
        unsafe { LLVMPositionBuilderBefore(builder.raw, instruction.as_instruction()) };
        builder
    }

    /// `instruction` does not end a block.
    pub fn after(&self, instruction: Value) -> Builder<'_> {
        self.before(instruction.next().expect("the block goes on"))
    }

    pub fn at_start_of(&self, function: Value) -> Builder<'_> {
        self.before(function.blocks()[0].instructions()[0])
    }

    /// Gives `function` a new block.
    pub fn in_new_block(&self, function: Value) -> Builder<'_> {
        let builder = self.builder();
        unsafe {
            let block =
                LLVMAppendBasicBlockInContext(self.context(), function.as_function(), UNNAMED);
            LLVMPositionBuilderAtEnd(builder.raw, block);
        }
        builder
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

impl Builder<'_> {
    /// `instruction` is not the one that this builder stands before.
    pub fn move_here(&self, instruction: Value) {
        let name = c_string(&instruction.name());
        unsafe {
            LLVMInstructionRemoveFromParent(instruction.as_instruction());
            LLVMInsertIntoBuilderWithName(self.raw, instruction.0, name.as_ptr());
        }
    }

    /// A copy of an instruction, perhaps of another function, with other operands.
    pub fn repeat(&self, instruction: Value, operands: &[Value]) -> Value {
        let copy = Value(unsafe { LLVMInstructionClone(instruction.as_instruction()) });
        copy.forget_place();
        for (index, &operand) in operands.iter().enumerate() {
            copy.set_operand(index, operand);
        }
        unsafe { LLVMInsertIntoBuilderWithName(self.raw, copy.0, UNNAMED) };
        copy
    }

    /// The generic address of a new variable on the stack.
    pub fn variable(&self, kind: Type, alignment: u32) -> Value {
        let variable = Value(unsafe { LLVMBuildAlloca(self.raw, kind.0, UNNAMED) });
        variable.set_alignment(alignment);
        self.generic(variable)
    }

    pub fn generic(&self, address: Value) -> Value {
        self.cast_address(address, self.module.pointer())
    }

    pub fn cast_address(&self, address: Value, kind: Type) -> Value {
        Value(unsafe { LLVMBuildPointerCast(self.raw, address.0, kind.0, UNNAMED) })
    }

    pub fn cast_integer(&self, value: Value, kind: Type) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, kind.0, 1, UNNAMED) })
    }

    pub fn load(&self, kind: Type, address: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.raw, kind.0, address.0, UNNAMED) })
    }

    pub fn store(&self, value: Value, address: Value) {
        unsafe { LLVMBuildStore(self.raw, value.0, address.0) };
    }

    pub fn element(&self, kind: Type, array: Value, index: u64) -> Value {
        let index = self.module.size(index).0;
        Value(unsafe { LLVMBuildGEP2(self.raw, kind.0, array.0, &index, 1, UNNAMED) })
    }

    pub fn multiply(&self, left: Value, right: Value) -> Value {
        Value(unsafe { LLVMBuildMul(self.raw, left.0, right.0, UNNAMED) })
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED) })
    }

    pub fn copy(&self, to: Value, from: Value, bytes: u64, alignment: u32) {
        let size = self.module.size(bytes).0;
        unsafe { LLVMBuildMemCpy(self.raw, to.0, alignment, from.0, alignment, size) };
    }

    /// Calls the function with this name, which is declared if need be.
    pub fn call(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let callee = self.module.declare(name, type_of_call(result, arguments));
        self.module.add_attribute(callee, "nounwind");
        self.call_address(callee, result, arguments)
    }

    pub fn call_address(&self, callee: Value, result: Type, arguments: &[Value]) -> Value {
        let kind = type_of_call(result, arguments);
        let (list, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        Value(unsafe { LLVMBuildCall2(self.raw, kind.0, callee.0, list, count, UNNAMED) })
    }

    pub fn return_nothing(&self) {
        unsafe { LLVMBuildRetVoid(self.raw) };
    }
}

fn type_of_call(result: Type, arguments: &[Value]) -> Type {
    let parameters: Vec<_> = arguments.iter().map(|argument| argument.kind()).collect();
    result.function(&parameters)
}
