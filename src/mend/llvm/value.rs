//! Functions, variables, blocks, instructions and constants.

// SAFETY, for each block in this file: a `Value` holds a live value, and its kind is checked first.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::iter;

use super::api::*;
use super::{Module, Type, list, text};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Value(pub(super) Ref);

/// The numbers are those of `LLVMOpcode`.
#[derive(Clone, Copy)]
pub enum Opcode {
    Return = 1,
    Invoke = 5,
    Remainder = 19,
    Alloca = 26,
    Load = 27,
    Store = 28,
    ElementAddress = 29,
    ZeroExtend = 31,
    Compare = 42,
    Call = 45,
    AtomicExchange = 56,
    AtomicUpdate = 57,
    AddressSpaceCast = 60,
}

/// The numbers are those of `LLVMLinkage`.
#[derive(Clone, Copy)]
pub enum Linkage {
    External = 0,
    LinkOnceOdr = 3,
    Internal = 8,
    Private = 9,
}

/// One of LLVM's checked casts. The numbers of `LLVMValueKind` differ between its versions.
type Class = unsafe fn(Ref) -> Ref;

const BLOCK: Class = LLVMIsABasicBlock;
const FUNCTION: Class = LLVMIsAFunction;
const VARIABLE: Class = LLVMIsAGlobalVariable;
const DATA_ARRAY: Class = LLVMIsAConstantDataArray;
const INTEGER: Class = LLVMIsAConstantInt;
const INLINE_ASSEMBLY: Class = LLVMIsAInlineAsm;
const INSTRUCTION: Class = LLVMIsAInstruction;

const RESULT: u32 = 0;
const WHOLE_FUNCTION: u32 = u32::MAX;

impl Value {
    pub(super) fn new(raw: Ref) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    fn has_class(self, class: Class) -> bool {
        !unsafe { class(self.0) }.is_null()
    }

    #[track_caller]
    fn as_class(self, class: Class) -> Ref {
        assert!(self.has_class(class));
        self.0
    }

    #[track_caller]
    pub(super) fn as_instruction(self) -> Ref {
        self.as_class(INSTRUCTION)
    }

    #[track_caller]
    pub(super) fn as_function(self) -> Ref {
        self.as_class(FUNCTION)
    }

    #[track_caller]
    fn as_global(self) -> Ref {
        assert!(self.is_global());
        self.0
    }

    pub fn kind(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> String {
        let mut length = 0;
        unsafe { text(LLVMGetValueName2(self.0, &mut length), length) }
    }

    pub fn rename(self, name: &str) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr(), name.len()) }
    }

    pub fn operands(self) -> Vec<Value> {
        if unsafe { LLVMIsAUser(self.0) }.is_null() {
            return Vec::new();
        }
        let indices = 0..unsafe { LLVMGetNumOperands(self.0) } as u32;
        (indices.filter_map(|index| Self::new(unsafe { LLVMGetOperand(self.0, index) }))).collect()
    }

    pub fn operand(self, index: usize) -> Value {
        self.operands()[index]
    }

    pub fn set_operand(self, index: usize, operand: Value) {
        assert!(index < self.operands().len());
        unsafe { LLVMSetOperand(self.as_instruction(), index as u32, operand.0) }
    }

    pub fn replace_operand(self, old: Value, new: Value) {
        let operands = self.operands().into_iter().enumerate();
        for (index, _) in operands.filter(|&(_, operand)| operand == old) {
            self.set_operand(index, new);
        }
    }

    /// One for each use.
    pub fn users(self) -> Vec<Value> {
        let present = |usage: Ref| (!usage.is_null()).then_some(usage);
        let first = present(unsafe { LLVMGetFirstUse(self.0) });
        iter::successors(first, |&usage| present(unsafe { LLVMGetNextUse(usage) }))
            .map(|usage| Self(unsafe { LLVMGetUser(usage) }))
            .collect()
    }

    /// Erases this instruction, function or variable, whose handles must not be used again.
    pub fn replace_with(self, new: Value) {
        assert!(self.kind() == new.kind());
        unsafe { LLVMReplaceAllUsesWith(self.0, new.0) };
        self.erase();
    }

    /// For an instruction, function or variable that nothing uses. Its handles must not be used again.
    pub fn erase(self) {
        assert!(self.users().is_empty());
        if self.is_function() {
            unsafe { LLVMDeleteFunction(self.0) }
        } else if self.has_class(VARIABLE) {
            unsafe { LLVMDeleteGlobal(self.0) }
        } else {
            unsafe { LLVMInstructionEraseFromParent(self.as_instruction()) }
        }
    }

    /// Of a constant array.
    pub fn element(self, index: u32) -> Option<Value> {
        self.has_class(DATA_ARRAY)
            .then(|| Self::new(unsafe { LLVMGetAggregateElement(self.0, index) }))?
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.has_class(INTEGER)).then(|| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    /// The bytes of a constant array.
    pub fn as_text(self) -> Option<String> {
        let mut length = 0;
        (self.has_class(DATA_ARRAY))
            .then(|| unsafe { text(LLVMGetAsString(self.0, &mut length), length) })
    }

    pub fn is_null(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    pub fn is_inline_assembly(self) -> bool {
        self.has_class(INLINE_ASSEMBLY)
    }

    pub fn alignment(self) -> u32 {
        assert!(self.is_global() || self.is(Opcode::Alloca));
        unsafe { LLVMGetAlignment(self.0) }
    }

    pub fn set_alignment(self, bytes: u32) {
        assert!(self.is_global() || self.is(Opcode::Alloca));
        unsafe { LLVMSetAlignment(self.0, bytes) }
    }
}

/// Functions and variables.
impl Value {
    pub fn is_global(self) -> bool {
        !unsafe { LLVMIsAGlobalValue(self.0) }.is_null()
    }

    pub fn is_function(self) -> bool {
        self.has_class(FUNCTION)
    }

    pub fn is_declaration(self) -> bool {
        unsafe { LLVMIsDeclaration(self.as_global()) != 0 }
    }

    /// The type of what is at this address.
    pub fn content_type(self) -> Type {
        Type(if self.is(Opcode::Alloca) {
            unsafe { LLVMGetAllocatedType(self.0) }
        } else {
            unsafe { LLVMGlobalGetValueType(self.as_global()) }
        })
    }

    pub fn has_linkage(self, linkage: Linkage) -> bool {
        unsafe { LLVMGetLinkage(self.as_global()) == linkage as i32 }
    }

    pub fn set_linkage(self, linkage: Linkage) {
        unsafe { LLVMSetLinkage(self.as_global(), linkage as i32) }
    }

    /// Keeps a symbol of default visibility from being exported.
    pub fn hide(self) {
        const HIDDEN: i32 = 1;
        if unsafe { LLVMGetVisibility(self.as_global()) } == 0 {
            unsafe { LLVMSetVisibility(self.0, HIDDEN) }
        }
    }

    /// The value of a variable that is defined as constant.
    pub fn constant_value(self) -> Option<Value> {
        let is_constant = self.has_class(VARIABLE) && unsafe { LLVMIsGlobalConstant(self.0) } != 0;
        is_constant.then(|| Self::new(unsafe { LLVMGetInitializer(self.0) }))?
    }

    pub fn set_initializer(self, value: Value) {
        unsafe { LLVMSetInitializer(self.as_class(VARIABLE), value.0) }
    }

    pub fn result_type(self) -> Type {
        Type(unsafe { LLVMGetReturnType(LLVMGlobalGetValueType(self.as_function())) })
    }

    pub fn parameters(self) -> Vec<Value> {
        let indices = 0..unsafe { LLVMCountParams(self.as_function()) };
        (indices.map(|index| Self(unsafe { LLVMGetParam(self.0, index) }))).collect()
    }

    pub fn blocks(self) -> Vec<Value> {
        unsafe {
            list(
                LLVMGetFirstBasicBlock(self.as_function()),
                LLVMGetNextBasicBlock,
            )
        }
    }

    /// Of a function or a block.
    pub fn instructions(self) -> Vec<Value> {
        if self.is_function() {
            return self
                .blocks()
                .into_iter()
                .flat_map(Self::instructions)
                .collect();
        }
        unsafe {
            list(
                LLVMGetFirstInstruction(self.as_class(BLOCK)),
                LLVMGetNextInstruction,
            )
        }
    }

    /// The instructions that call this function directly.
    pub fn calls(self) -> Vec<Value> {
        let mut calls = self.users();
        calls.retain(|user| user.callee() == Some(self));
        calls.dedup();
        calls
    }

    pub fn text_attribute(self, key: &str) -> Option<String> {
        let (function, mut length) = (self.as_function(), 0);
        unsafe {
            let attribute = LLVMGetStringAttributeAtIndex(
                function,
                WHOLE_FUNCTION,
                key.as_ptr(),
                key.len() as u32,
            );
            (!attribute.is_null()).then(|| {
                text(
                    LLVMGetStringAttributeValue(attribute, &mut length),
                    length as usize,
                )
            })
        }
    }

    /// Takes an attribute such as `noalias` from those of the function's parameters that have it.
    pub fn remove_from_parameters(self, attribute: &str) {
        let kind = attribute_kind(attribute);
        for index in 1..=self.parameters().len() as u32 {
            unsafe { LLVMRemoveEnumAttributeAtIndex(self.as_function(), index, kind) }
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()) };
    assert_ne!(kind, 0);
    kind
}

impl Module {
    /// `kind` is like `llvm.loop`.
    pub fn remove_metadata(&self, instruction: Value, kind: &str) {
        unsafe {
            let kind = LLVMGetMDKindIDInContext(self.context(), kind.as_ptr(), kind.len() as u32);
            LLVMSetMetadata(instruction.as_instruction(), kind, std::ptr::null_mut());
        }
    }

    fn attribute(&self, name: &str, value: u64) -> Ref {
        unsafe { LLVMCreateEnumAttribute(self.context(), attribute_kind(name), value) }
    }

    /// Gives `function` an attribute such as `nounwind`.
    pub fn add_attribute(&self, function: Value, name: &str) {
        let attribute = self.attribute(name, 0);
        unsafe { LLVMAddAttributeAtIndex(function.as_function(), WHOLE_FUNCTION, attribute) }
    }

    /// Of the address that `call` returns.
    pub fn promise_alignment(&self, call: Value, bytes: u64) {
        assert!(call.callee().is_some());
        unsafe { LLVMAddCallSiteAttribute(call.0, RESULT, self.attribute("align", bytes)) }
    }

    pub fn set_text_attribute(&self, function: Value, key: &str, value: &str) {
        let [key_length, length] = [key, value].map(|text| text.len() as u32);
        unsafe {
            let attribute = LLVMCreateStringAttribute(
                self.context(),
                key.as_ptr(),
                key_length,
                value.as_ptr(),
                length,
            );
            LLVMAddAttributeAtIndex(function.as_function(), WHOLE_FUNCTION, attribute);
        }
    }
}

/// Instructions.
impl Value {
    pub fn is_instruction(self) -> bool {
        self.has_class(INSTRUCTION)
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.is_instruction() && unsafe { LLVMGetInstructionOpcode(self.0) } == opcode as i32
    }

    pub fn is_atomic_or_volatile_access(self) -> bool {
        (self.is(Opcode::Load) || self.is(Opcode::Store))
            && unsafe { LLVMGetOrdering(self.0) != 0 || LLVMGetVolatile(self.0) != 0 }
    }

    pub fn block(self) -> Value {
        Self(unsafe { LLVMGetInstructionParent(self.as_instruction()) })
    }

    pub fn function(self) -> Value {
        Self(unsafe { LLVMGetBasicBlockParent(self.block().0) })
    }

    /// `None` for the last of a block.
    pub fn next(self) -> Option<Value> {
        Self::new(unsafe { LLVMGetNextInstruction(self.as_instruction()) })
    }

    /// The blocks that this may branch to, starting with that for a condition that holds.
    pub fn successors(self) -> Vec<Value> {
        if unsafe { LLVMIsATerminatorInst(self.0) }.is_null() {
            return Vec::new();
        }
        let indices = 0..unsafe { LLVMGetNumSuccessors(self.0) };
        (indices.map(|index| Self(unsafe { LLVMGetSuccessor(self.0, index) }))).collect()
    }

    /// The type that an [`Opcode::ElementAddress`] steps through.
    pub fn indexed_type(self) -> Option<Type> {
        (self.is(Opcode::ElementAddress))
            .then(|| Type(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// `None` unless this is a call.
    pub fn callee(self) -> Option<Value> {
        let is_call = self.is(Opcode::Call) || self.is(Opcode::Invoke);
        is_call.then(|| Self(unsafe { LLVMGetCalledValue(self.0) }))
    }

    pub fn is_call_of(self, name: &str) -> bool {
        self.callee().is_some_and(|callee| callee.name() == name)
    }

    pub fn arguments(self) -> Vec<Value> {
        assert!(self.callee().is_some());
        self.operands()[..unsafe { LLVMGetNumArgOperands(self.0) } as usize].to_vec()
    }

    /// `callee` has the type of the present one.
    pub fn set_callee(self, callee: Value) {
        self.set_operand(self.operands().len() - 1, callee);
    }
}
