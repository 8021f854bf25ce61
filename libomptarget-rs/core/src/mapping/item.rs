//! A construct's list items, in one form for every compiler.

use omptarget_plugin_api::{DeviceAddress, Direction};

use crate::error::Variable;
use crate::source::Name;
use crate::strided::Strided;

bitflags::bitflags! {
    /// The bits that clang also has keep its values, so that decoding them is one mask.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MapFlags: u32 {
        const TO = 0x1;
        const FROM = 0x2;
        /// Copy, or attach, whatever the reference count.
        const ALWAYS = 0x4;
        const DELETE = 0x8;
        /// Its translated base is the kernel's next argument.
        const ARGUMENT = 0x20;
        /// Storage for one launch, outside the table.
        const PRIVATE = 0x80;
        /// `base` is a value, not an address.
        const LITERAL = 0x100;
        /// Added by the compiler, so it may be mapped in part only.
        const IMPLICIT = 0x200;
        /// Gets its own storage even where the device shares the host's memory.
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        /// `ompx_hold`: counted apart, out of reach of `exit data`.
        const HOLD = 0x2000;
        /// Not a mapping: the pointer at `begin` is to point at the device's copy of `pointee`.
        const ATTACH = 0x4000;
        /// Only translated. It allocates nothing and changes no count.
        const LOOKUP = 0x1_0000;
        /// A pointer that is mapped only so that it can be attached. It counts only towards a
        /// mapping that was made for the same reason.
        const POINTER = 0x2_0000;
        /// Like `ATTACH`, for a reference or pointer inside a lambda object.
        const CAPTURE = 0x4_0000;
        /// The program will be told its address on the device.
        const RETURNED = 0x8_0000;
    }
}

impl MapFlags {
    /// The flag that asks for a copy in this direction.
    pub(crate) fn of(direction: Direction) -> Self {
        if direction == Direction::ToDevice {
            Self::TO
        } else {
            Self::FROM
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MapItem {
    pub begin: usize,
    /// Zero looks up whatever mapping holds `begin`.
    pub bytes: usize,
    /// The address that device code indexes from: `p` for `p[2:4]`, `&s` for `s.b`.
    pub base: usize,
    /// For `ATTACH` and `CAPTURE`: the first mapped byte of what the pointer, whose value is
    /// `base`, points at.
    pub pointee: usize,
    pub flags: MapFlags,
    pub name: Name,
}

impl MapItem {
    pub fn has(&self, flags: MapFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether it stands for a range of the table, rather than a value, a copy or a pointer.
    pub(crate) fn is_mapped(&self) -> bool {
        !self.has(MapFlags::LITERAL | MapFlags::PRIVATE | MapFlags::ATTACH | MapFlags::CAPTURE)
    }

    /// Whether it stands for a pointer that is to be set.
    pub(crate) fn is_pointer(&self) -> bool {
        self.has(MapFlags::ATTACH | MapFlags::CAPTURE)
    }

    /// Callers have checked [`is_possible`](Self::is_possible).
    pub(crate) fn end(&self) -> usize {
        self.begin.wrapping_add(self.bytes)
    }

    /// No program has memory in the upper half of the address space.
    pub(crate) fn is_possible(&self) -> bool {
        (self.begin | self.bytes | self.end()) as isize >= 0
    }

    #[cold]
    pub fn variable(&self) -> Variable {
        Variable::new(self.name, self.begin, self.bytes)
    }
}

/// An array section with strides. Both sides of `section` are the host's.
#[derive(Clone, Debug)]
pub struct StridedItem {
    pub section: Strided,
    pub flags: MapFlags,
    pub name: Name,
}

/// A `declare target` variable that several images define, and one image's storage for it.
#[derive(Clone, Copy, Debug)]
pub struct SharedVariable {
    pub host: usize,
    pub device: DeviceAddress,
}
