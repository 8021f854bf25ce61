//! The functions of LLVM's C interface that the mends use, from the compiler's own library.
//!
//! That interface is stable, so one build of this command serves every version, with no headers.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;
use omptarget_toolchain::Compiler;

/// Any of LLVM's objects.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Bool = c_int;

static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();

/// False for a compiler that was built without a shared LLVM. The command runs one compiler, so
/// the first call decides.
pub fn load(compiler: &Compiler) -> bool {
    let open = || {
        let major = compiler.major;
        let names = [
            format!("libLLVM.so.{major}.1"),
            format!("libLLVM-{major}.so"),
        ];
        let real = compiler.path.canonicalize().unwrap_or_default();
        let prefixes = [compiler.tool_dir.parent(), real.ancestors().nth(2)];
        let dirs = (prefixes.into_iter().flatten())
            .flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")])
            .chain([PathBuf::new()]);
        let mut files = dirs.flat_map(|dir| names.clone().map(|name| dir.join(name)));
        // SAFETY: the compiler that we are about to run loads the same library.
        files.find_map(|file| unsafe { Library::new(file) }.ok())
    };
    LIBRARY.get_or_init(open).is_some()
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $kind),*) $(-> $result)? {
            static FUNCTION: OnceLock<unsafe extern "C" fn($($kind),*) $(-> $result)?> = OnceLock::new();
            let function = FUNCTION.get_or_init(|| {
                let library = LIBRARY.get().and_then(Option::as_ref).expect("LLVM is loaded");
                // SAFETY: this is the function's signature in `llvm-c/`, and the library stays.
                *unsafe { library.get(stringify!($name).as_bytes()) }.expect("LLVM 19 has it")
            });
            // SAFETY: the caller keeps the function's contract.
            unsafe { function($($parameter),*) }
        }
    )*};
}

functions! {
    LLVMContextCreate() -> Ref;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes: *const u8, length: usize, name: Text) -> Ref;
    LLVMParseIRInContext(context: Ref, buffer: Ref, module: &mut Ref, error: &mut Text) -> Bool;
    LLVMVerifyModule(module: Ref, action: c_int, error: &mut Text) -> Bool;
    LLVMWriteBitcodeToFile(module: Ref, path: Text) -> c_int;
    LLVMLinkModules2(module: Ref, consumed: Ref) -> Bool;
    LLVMGetModuleContext(module: Ref) -> Ref;
    LLVMGetModuleDataLayout(module: Ref) -> Ref;
    LLVMGetDataLayoutStr(module: Ref) -> Text;
    LLVMGetFirstFunction(module: Ref) -> Ref;
    LLVMGetNextFunction(function: Ref) -> Ref;
    LLVMGetFirstGlobal(module: Ref) -> Ref;
    LLVMGetNextGlobal(variable: Ref) -> Ref;
    LLVMGetNamedFunction(module: Ref, name: Text) -> Ref;
    LLVMGetNamedGlobal(module: Ref, name: Text) -> Ref;
    LLVMAddFunction(module: Ref, name: Text, kind: Ref) -> Ref;
    LLVMAddGlobalInAddressSpace(module: Ref, kind: Ref, name: Text, space: c_uint) -> Ref;
    LLVMDeleteFunction(function: Ref);
    LLVMDeleteGlobal(variable: Ref);

    LLVMVoidTypeInContext(context: Ref) -> Ref;
    LLVMIntTypeInContext(context: Ref, bits: c_uint) -> Ref;
    LLVMPointerTypeInContext(context: Ref, space: c_uint) -> Ref;
    LLVMArrayType2(element: Ref, count: u64) -> Ref;
    LLVMFunctionType(result: Ref, parameters: *const Ref, count: c_uint, variadic: Bool) -> Ref;
    LLVMGetReturnType(function: Ref) -> Ref;
    LLVMGetTypeKind(kind: Ref) -> c_int;
    LLVMGetPointerAddressSpace(kind: Ref) -> c_uint;
    LLVMABISizeOfType(layout: Ref, kind: Ref) -> u64;
    LLVMConstInt(kind: Ref, value: u64, signed: Bool) -> Ref;
    LLVMConstStringInContext2(context: Ref, text: *const u8, length: usize, lacks_nul: Bool) -> Ref;
    LLVMConstArray2(element: Ref, elements: *const Ref, count: u64) -> Ref;
    LLVMGetAsString(text: Ref, length: &mut usize) -> *const u8;
    LLVMConstNull(kind: Ref) -> Ref;
    LLVMConstNamedStruct(kind: Ref, fields: *const Ref, count: c_uint) -> Ref;

    LLVMTypeOf(value: Ref) -> Ref;
    LLVMGetValueName2(value: Ref, length: &mut usize) -> *const u8;
    LLVMSetValueName2(value: Ref, name: *const u8, length: usize);
    LLVMGetNumOperands(value: Ref) -> c_int;
    LLVMGetOperand(value: Ref, index: c_uint) -> Ref;
    LLVMGetAggregateElement(value: Ref, index: c_uint) -> Ref;
    LLVMSetOperand(value: Ref, index: c_uint, operand: Ref);
    LLVMGetFirstUse(value: Ref) -> Ref;
    LLVMGetNextUse(usage: Ref) -> Ref;
    LLVMGetUser(usage: Ref) -> Ref;
    LLVMReplaceAllUsesWith(old: Ref, new: Ref);
    LLVMConstIntGetSExtValue(value: Ref) -> i64;
    LLVMIsNull(value: Ref) -> Bool;
    LLVMIsABasicBlock(value: Ref) -> Ref;
    LLVMIsAFunction(value: Ref) -> Ref;
    LLVMIsAGlobalVariable(value: Ref) -> Ref;
    LLVMIsAConstantDataArray(value: Ref) -> Ref;
    LLVMIsAConstantInt(value: Ref) -> Ref;
    LLVMIsAInlineAsm(value: Ref) -> Ref;
    LLVMIsAInstruction(value: Ref) -> Ref;
    LLVMIsAUser(value: Ref) -> Ref;
    LLVMIsAGlobalValue(value: Ref) -> Ref;

    LLVMIsDeclaration(global: Ref) -> Bool;
    LLVMGlobalGetValueType(global: Ref) -> Ref;
    LLVMGetLinkage(global: Ref) -> c_int;
    LLVMSetLinkage(global: Ref, linkage: c_int);
    LLVMSetVisibility(global: Ref, visibility: c_int);
    LLVMGetVisibility(global: Ref) -> c_int;
    LLVMGetAlignment(value: Ref) -> c_uint;
    LLVMSetAlignment(value: Ref, bytes: c_uint);
    LLVMGetInitializer(variable: Ref) -> Ref;
    LLVMSetInitializer(variable: Ref, value: Ref);
    LLVMIsGlobalConstant(variable: Ref) -> Bool;
    LLVMSetGlobalConstant(variable: Ref, is_constant: Bool);

    LLVMCountParams(function: Ref) -> c_uint;
    LLVMGetParam(function: Ref, index: c_uint) -> Ref;
    LLVMGetEnumAttributeKindForName(name: *const u8, length: usize) -> c_uint;
    LLVMCreateEnumAttribute(context: Ref, kind: c_uint, value: u64) -> Ref;
    LLVMCreateStringAttribute(context: Ref, key: *const u8, key_length: c_uint, value: *const u8, length: c_uint) -> Ref;
    LLVMAddAttributeAtIndex(function: Ref, index: c_uint, attribute: Ref);
    LLVMRemoveEnumAttributeAtIndex(function: Ref, index: c_uint, kind: c_uint);
    LLVMAddCallSiteAttribute(call: Ref, index: c_uint, attribute: Ref);
    LLVMGetStringAttributeAtIndex(function: Ref, index: c_uint, key: *const u8, length: c_uint) -> Ref;
    LLVMGetStringAttributeValue(attribute: Ref, length: &mut c_uint) -> *const u8;

    LLVMGetFirstBasicBlock(function: Ref) -> Ref;
    LLVMGetNextBasicBlock(block: Ref) -> Ref;
    LLVMGetBasicBlockParent(block: Ref) -> Ref;
    LLVMAppendBasicBlockInContext(context: Ref, function: Ref, name: Text) -> Ref;
    LLVMGetFirstInstruction(block: Ref) -> Ref;
    LLVMGetNextInstruction(instruction: Ref) -> Ref;
    LLVMGetInstructionParent(instruction: Ref) -> Ref;
    LLVMGetInstructionOpcode(instruction: Ref) -> c_int;
    LLVMIsATerminatorInst(value: Ref) -> Ref;
    LLVMGetNumSuccessors(instruction: Ref) -> c_uint;
    LLVMGetSuccessor(instruction: Ref, index: c_uint) -> Ref;
    LLVMGetOrdering(access: Ref) -> c_int;
    LLVMGetVolatile(access: Ref) -> Bool;
    LLVMGetAllocatedType(alloca: Ref) -> Ref;
    LLVMGetGEPSourceElementType(instruction: Ref) -> Ref;
    LLVMGetNumArgOperands(call: Ref) -> c_uint;
    LLVMGetCalledValue(call: Ref) -> Ref;
    LLVMInstructionClone(instruction: Ref) -> Ref;
    LLVMInstructionEraseFromParent(instruction: Ref);
    LLVMInstructionRemoveFromParent(instruction: Ref);

    LLVMCreateBuilderInContext(context: Ref) -> Ref;
    LLVMDisposeBuilder(builder: Ref);
    LLVMPositionBuilderBefore(builder: Ref, instruction: Ref);
    LLVMPositionBuilderAtEnd(builder: Ref, block: Ref);
    LLVMInsertIntoBuilderWithName(builder: Ref, instruction: Ref, name: Text);
    LLVMBuildAlloca(builder: Ref, kind: Ref, name: Text) -> Ref;
    LLVMBuildLoad2(builder: Ref, kind: Ref, address: Ref, name: Text) -> Ref;
    LLVMBuildStore(builder: Ref, value: Ref, address: Ref) -> Ref;
    LLVMBuildGEP2(builder: Ref, kind: Ref, address: Ref, indices: *const Ref, count: c_uint, name: Text) -> Ref;
    LLVMBuildPointerCast(builder: Ref, address: Ref, kind: Ref, name: Text) -> Ref;
    LLVMBuildIntCast2(builder: Ref, value: Ref, kind: Ref, signed: Bool, name: Text) -> Ref;
    LLVMBuildMul(builder: Ref, left: Ref, right: Ref, name: Text) -> Ref;
    LLVMBuildSelect(builder: Ref, condition: Ref, then: Ref, otherwise: Ref, name: Text) -> Ref;
    LLVMBuildMemCpy(builder: Ref, to: Ref, to_alignment: c_uint, from: Ref, from_alignment: c_uint, size: Ref) -> Ref;
    LLVMBuildCall2(builder: Ref, kind: Ref, callee: Ref, arguments: *const Ref, count: c_uint, name: Text) -> Ref;
    LLVMBuildRetVoid(builder: Ref) -> Ref;

    LLVMGetDebugLocFilename(value: Ref, length: &mut c_uint) -> *const u8;
    LLVMGetDebugLocDirectory(value: Ref, length: &mut c_uint) -> *const u8;
    LLVMGetDebugLocLine(value: Ref) -> c_uint;
    LLVMGetDebugLocColumn(value: Ref) -> c_uint;
    LLVMInstructionGetDebugLoc(instruction: Ref) -> Ref;
    LLVMDILocationGetScope(location: Ref) -> Ref;
    LLVMDILocationGetInlinedAt(location: Ref) -> Ref;
    LLVMInstructionSetDebugLoc(instruction: Ref, location: Ref);
    LLVMGetSubprogram(function: Ref) -> Ref;
    LLVMSetSubprogram(function: Ref, subprogram: Ref);
    LLVMStripModuleDebugInfo(module: Ref) -> Bool;
    LLVMGetMDKindIDInContext(context: Ref, name: *const u8, length: c_uint) -> c_uint;
    LLVMSetMetadata(instruction: Ref, kind: c_uint, node: Ref);
    LLVMGetNamedMetadataNumOperands(module: Ref, name: Text) -> c_uint;
    LLVMGetNamedMetadataOperands(module: Ref, name: Text, operands: *mut Ref);
    LLVMReplaceMDNodeOperandWith(node: Ref, index: c_uint, replacement: Ref);
    LLVMCreateDIBuilder(module: Ref) -> Ref;
    LLVMDIBuilderFinalize(builder: Ref);
    LLVMDIBuilderCreateFile(builder: Ref, name: *const u8, length: usize, directory: *const u8, directory_length: usize) -> Ref;
    LLVMDIBuilderCreateCompileUnit(builder: Ref, language: c_int, file: Ref, producer: Text, producer_length: usize,
        is_optimized: Bool, flags: Text, flags_length: usize, runtime_version: c_uint, split_name: Text,
        split_name_length: usize, emission: c_int, split_id: c_uint, split_inlining: Bool, for_profiling: Bool,
        sysroot: Text, sysroot_length: usize, sdk: Text, sdk_length: usize) -> Ref;
    LLVMDIBuilderCreateSubroutineType(builder: Ref, file: Ref, parameters: *const Ref, count: c_uint, flags: c_int) -> Ref;
    LLVMDIBuilderCreateFunction(builder: Ref, scope: Ref, name: *const u8, length: usize, symbol: Text,
        symbol_length: usize, file: Ref, line: c_uint, kind: Ref, is_local: Bool, is_definition: Bool,
        scope_line: c_uint, flags: c_int, is_optimized: Bool) -> Ref;
    LLVMDIBuilderCreateLexicalBlockFile(builder: Ref, scope: Ref, file: Ref, discriminator: c_uint) -> Ref;
    LLVMDIBuilderCreateDebugLocation(context: Ref, line: c_uint, column: c_uint, scope: Ref, inlined_at: Ref) -> Ref;
}
