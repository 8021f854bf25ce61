//! What a faulting instruction accesses, and stepping over it.

use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};
use libc::ucontext_t;

use super::Operand;
use super::arena::Arena;

pub const CAN_STEP: bool = true;
const TRAP_FLAG: i64 = 0x100;
const LONGEST_INSTRUCTION: usize = 15;
/// How many instructions may lie between a load and the first use of its register.
const LOOK_AHEAD: usize = 16;
const LARGEST_FRAME: u64 = 1 << 20;

pub fn instruction_address(context: &ucontext_t) -> usize {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize
}

/// Whether the thread is to get `SIGTRAP` after its next instruction.
pub fn set_stepping(context: &mut ucontext_t, is_stepping: bool) {
    let flags = &mut context.uc_mcontext.gregs[libc::REG_EFL as usize];
    *flags = *flags & !TRAP_FLAG | if is_stepping { TRAP_FLAG } else { 0 };
}

/// The operand that has faulted at `address`. `None` for an instruction that repeats itself.
pub fn operand(context: &ucontext_t, address: usize, arena: &Arena) -> Option<Operand> {
    use libc::*;
    const IN_ORDER: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let (registers, at) = (&context.uc_mcontext.gregs, instruction_address(context));
    // SAFETY: the thread is running this code, and the decoder reads no further than it reaches.
    let code = unsafe {
        std::slice::from_raw_parts(at as *const u8, LONGEST_INSTRUCTION * (1 + LOOK_AHEAD))
    };
    let mut decoder = Decoder::with_ip(64, code, at as u64, DecoderOptions::NONE);
    let instruction = decoder.decode();
    if instruction.is_string_instruction() {
        return None;
    }
    let value = |register: Register, _, _| match register {
        _ if register.is_segment_register() => Some(0),
        _ if register.is_gpr() => {
            Some(registers[IN_ORDER[register.full_register().number()] as usize] as u64)
        }
        _ => None,
    };
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(&instruction).used_memory();
    let whole = used.iter().find_map(|memory| {
        let start = memory.virtual_address(0, value)? as usize;
        let range = start..start + memory.memory_size().size();
        let is_certain = matches!(
            memory.access(),
            OpAccess::Read | OpAccess::Write | OpAccess::ReadWrite | OpAccess::ReadCondWrite
        );
        (is_certain && range.contains(&address)).then_some((memory, range))
    });
    let Some((memory, range)) = whole else {
        // Of a gather or a masked access, only the element that faulted is certain.
        let is_write = registers[REG_ERR as usize] & 2 != 0;
        return Some(Operand {
            range: address..address + 1,
            reads: !is_write,
            writes: is_write,
            element_bytes: None,
            is_moved: false,
        });
    };
    let user = first_user(&instruction, decoder);
    if let Some(part) = user.and_then(|user| broadcast_part(&instruction, &user)) {
        return Some(Operand {
            range: range.start + part.start..range.start + part.end,
            reads: true,
            writes: false,
            element_bytes: Some(part.len()),
            is_moved: false,
        });
    }
    let is_on_stack = |base| {
        let above_top = |address: u64| address.wrapping_sub(registers[REG_RSP as usize] as u64);
        value(base, 0, 0).is_some_and(|address| {
            above_top(address) < LARGEST_FRAME && !arena.holds(address as usize)
        })
    };
    // These move any type.
    let is_typeless = matches!(
        instruction.mnemonic(),
        Mnemonic::Movups | Mnemonic::Movaps | Mnemonic::Vmovups | Mnemonic::Vmovaps
    );
    Some(Operand {
        range,
        reads: memory.access() != OpAccess::Write,
        writes: memory.access() != OpAccess::Read,
        element_bytes: Some(memory.memory_size().element_size())
            .filter(|&bytes| bytes <= 8 && !is_typeless),
        is_moved: user
            .is_some_and(|user| stores_it(&instruction, &user) && !is_on_stack(user.memory_base())),
    })
}

/// Whether it does nothing but bring a value from one place to another.
fn is_plain_move(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(
        instruction.mnemonic(),
        Mov | Movd
            | Movq
            | Movss
            | Movsd
            | Movups
            | Movupd
            | Movdqu
            | Movaps
            | Movapd
            | Movdqa
            | Vmovd
            | Vmovq
            | Vmovss
            | Vmovsd
            | Vmovups
            | Vmovupd
            | Vmovdqu
            | Vmovaps
            | Vmovapd
            | Vmovdqa
    )
}

/// The next instruction that uses the register which a load has filled, if it follows soon.
fn first_user(load: &Instruction, mut following: Decoder) -> Option<Instruction> {
    if !is_plain_move(load) || load.op0_kind() != OpKind::Register {
        return None;
    }
    let (register, mut factory) = (
        load.op0_register().full_register(),
        InstructionInfoFactory::new(),
    );
    (following.iter().take(LOOK_AHEAD))
        .take_while(|next| next.flow_control() == FlowControl::Next)
        .find(|next| {
            let mut used = factory.info(next).used_registers().iter();
            used.any(|used| used.register().full_register() == register)
        })
}

fn stores_it(load: &Instruction, user: &Instruction) -> bool {
    is_plain_move(user)
        && user.op0_kind() == OpKind::Memory
        && user.op1_register() == load.op0_register()
}

/// To fill a register with one number, the compiler may load its neighbours too. Returns which of
/// the loaded bytes that number is, if the user does so.
fn broadcast_part(load: &Instruction, user: &Instruction) -> Option<Range<usize>> {
    use Mnemonic::*;
    if load.memory_size().size() != 16 || user.op1_register() != load.op0_register() {
        return None;
    }
    let is_alone = user.op0_register() == load.op0_register();
    let lane =
        |bytes: usize, index: u8| Some(bytes * usize::from(index)..bytes * usize::from(index + 1));
    match (user.mnemonic(), user.immediate8()) {
        (Unpcklpd | Movlhps | Punpcklqdq, _) if is_alone => lane(8, 0),
        (Unpckhpd | Movhlps | Punpckhqdq, _) if is_alone => lane(8, 1),
        (Movddup, _) | (Pshufd, 0x44) => lane(8, 0),
        (Pshufd, 0xee) => lane(8, 1),
        (Pshufd | Shufps, lanes @ (0 | 0x55 | 0xaa | 0xff)) => lane(4, lanes % 4),
        (Pshuflw, 0) => lane(2, 0),
        (Punpcklbw, _) if is_alone => lane(1, 0),
        _ => None,
    }
}
