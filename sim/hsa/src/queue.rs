//! AQL queues: the ring that the application writes packets into.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::runtime::Handle;

/// Far smaller than hardware's, so that ordinary programs wrap around.
pub const FEWEST_PACKETS: u32 = 16;
pub const MOST_PACKETS: u32 = 64;

const INVALID_PACKET: u32 = 1;

pub type ErrorCallback = unsafe extern "C" fn(status: u32, queue: Handle, data: *mut c_void);

/// `hsa_queue_t`.
#[repr(C)]
struct Public {
    kind: u32,
    features: u32,
    ring: u64,
    doorbell: Handle,
    size: u32,
    reserved: u32,
    id: u64,
}

#[repr(C, align(64))]
struct Slot([AtomicU32; 16]);

/// A packet's 64 bytes.
#[derive(Clone, Copy)]
pub struct Packet(pub [u32; 16]);

impl Packet {
    pub fn u16(&self, offset: usize) -> u32 {
        self.0[offset / 4] >> (8 * (offset % 4)) & 0xffff
    }

    pub fn u32(&self, offset: usize) -> u32 {
        self.0[offset / 4]
    }

    pub fn u64(&self, offset: usize) -> u64 {
        u64::from(self.u32(offset)) | u64::from(self.u32(offset + 4)) << 32
    }
}

pub struct Queue {
    public: Box<Public>,
    ring: Box<[Slot]>,
    pub gpu: usize,
    pub on_error: Option<(ErrorCallback, usize)>,
    pub keeps_times: bool,
    pub write_index: u64,
    /// One more than the highest number that the doorbell has been given.
    pub announced: u64,
    /// The number of the next packet to take.
    pub taken: u64,
}

impl Queue {
    pub fn new(gpu: usize, size: u32, kind: u32, id: u64) -> Self {
        let empty = |_| {
            Slot(std::array::from_fn(|word| {
                AtomicU32::new(if word == 0 { INVALID_PACKET } else { !0 })
            }))
        };
        let ring: Box<[Slot]> = (0..size).map(empty).collect();
        let public = Public {
            kind,
            features: 1,
            ring: ring.as_ptr() as u64,
            doorbell: 0,
            size,
            reserved: 0,
            id,
        };
        Self {
            public: Box::new(public),
            ring,
            gpu,
            on_error: None,
            keeps_times: false,
            write_index: 0,
            announced: 0,
            taken: 0,
        }
    }

    pub fn handle(&self) -> Handle {
        &raw const *self.public as Handle
    }

    pub fn size(&self) -> u64 {
        self.ring.len() as u64
    }

    pub fn doorbell(&mut self) -> &mut Handle {
        &mut self.public.doorbell
    }

    /// The next packet and its number, once it is valid and, unless `polling`, announced.
    pub fn take(&mut self, polling: bool) -> Option<(u64, Packet)> {
        let Slot(words) = &self.ring[(self.taken % self.size()) as usize];
        let header = words[0].load(Ordering::Acquire);
        if header & 0xff == INVALID_PACKET || !polling && self.taken >= self.announced {
            return None;
        }
        let packet = Packet(words.each_ref().map(|word| word.load(Ordering::Relaxed)));
        words[0].store(INVALID_PACKET, Ordering::Release);
        self.taken += 1;
        Some((self.taken - 1, packet))
    }
}
