//! What the runtime tells the checker.

/// An empty file is unknown.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: u32,
}

/// One of a device's streams, which holds one construct at a time.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream {
    pub device: i32,
    pub number: usize,
    /// The device is the host's processor, and its memory the host's to read.
    pub is_on_host: bool,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Target,
    EnterData,
    ExitData,
    Update,
}

/// A list item. An empty name is unknown.
#[repr(C)]
#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub host: usize,
    pub bytes: usize,
    pub is_sent: bool,
    pub is_fetched: bool,
    pub is_private: bool,
    /// The program will be told its address on the device.
    pub is_returned: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    pub name: &'a str,
    pub host: usize,
    pub address: usize,
    pub bytes: usize,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    ToDevice,
    FromDevice,
    /// A pointer is set to an address on the device.
    Attachment,
    /// A fill, or a copy from a device.
    OnDevice,
}

/// A contiguous one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy {
    pub way: Way,
    /// For [`Way::OnDevice`], the source on the device if there is one.
    pub host: usize,
    pub address: usize,
    pub bytes: usize,
}

#[repr(C)]
pub enum Event<'a> {
    Began {
        directive: Directive,
        is_nowait: bool,
        line: Line<'a>,
        items: &'a [Item],
    },
    Ended,
    Mapped(Storage<'a>),
    /// A variable with an infinite count, which may have been told of before.
    Permanent(Storage<'a>),
    /// By a routine, with an address and a size.
    Allocated(usize, usize),
    /// The storage at this address is unmapped or freed.
    Released(usize),
    /// The program is told where this host address is mapped.
    Revealed(usize),
    /// A variable that several images define moves from this address to another image's storage.
    Moved(usize),
    Copying(Copy),
    Copied(Copy),
    Launching {
        kernel: usize,
    },
    KernelFinished,
}

#[repr(C)]
pub struct Listener {
    /// It comes first, and before the runtime's own handlers for `fork`, whose work it has to serve.
    pub start: extern "C" fn(),
    pub hear: extern "C" fn(Stream, &Event<'_>),
    /// A `declare target` variable, while the host's copy still has its initial value.
    pub declared: unsafe extern "C" fn(host: usize, bytes: usize),
    /// The library that declared the variable at this host address is going away.
    pub undeclared: extern "C" fn(host: usize),
    pub shares_memory: extern "C" fn(),
}

impl Listener {
    /// `None` unless the program runs under `omptarget check`. It asks the dynamic loader.
    pub fn find() -> Option<&'static Self> {
        // SAFETY: the checker defines it so.
        unsafe { crate::find_table(c"omptarget_internal_listener") }
    }
}
