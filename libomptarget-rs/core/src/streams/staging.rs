//! A stream's ring of pinned buffers. The host fills one while the device empties those before it.

use omptarget_plugin_api::{self as plugin, MemoryKind, client};

use super::host_memory;

pub const BUFFER_BYTES: usize = if cfg!(test) { 256 } else { 1 << 20 };
const BUFFERS: usize = 4;

/// Staged bytes that go to the program once their transfer has finished.
pub struct Delivery {
    pub staged: usize,
    pub host: usize,
    pub bytes: usize,
    pub may_be_constant: bool,
}

#[derive(Default)]
struct Buffer {
    /// It is made at first use and never freed.
    address: Option<usize>,
    /// Marks the end of its transfers, if the ring has moved on since the stream was idle.
    event: Option<client::Event>,
    is_in_flight: bool,
    deliveries: Vec<Delivery>,
}

#[derive(Default)]
pub struct Staging {
    buffers: [Buffer; BUFFERS],
    current: usize,
    used_bytes: usize,
    /// Those that wait for a decision. They take at most two buffers, so the ring never overruns them.
    pub tentative: Vec<Delivery>,
}

impl Staging {
    /// Room for at most [`BUFFER_BYTES`], which the stream's next transfer is to use.
    pub fn reserve(
        &mut self,
        device: client::Device,
        stream: &client::Stream,
        bytes: usize,
    ) -> plugin::Result<usize> {
        if self.used_bytes + bytes > BUFFER_BYTES {
            self.move_on(device, stream)?;
        }
        let buffer = &mut self.buffers[self.current];
        let address = match buffer.address {
            Some(address) => address,
            None => *buffer
                .address
                .insert(device.allocate(MemoryKind::Pinned, BUFFER_BYTES)?.0),
        };
        self.used_bytes += bytes;
        Ok(address + self.used_bytes - bytes)
    }

    fn move_on(&mut self, device: client::Device, stream: &client::Stream) -> plugin::Result<()> {
        let full = &mut self.buffers[self.current];
        let event = match &mut full.event {
            Some(event) => event,
            none => none.insert(device.create_event(false)?),
        };
        stream.record(event)?;
        full.is_in_flight = true;
        let place = (self.current + 1) % BUFFERS;
        let next = &mut self.buffers[place];
        if let Some(event) = next.event.as_ref().filter(|_| next.is_in_flight) {
            event.wait()?;
            next.is_in_flight = false;
            deliver(&mut next.deliveries, true);
        }
        (self.current, self.used_bytes) = (place, 0);
        Ok(())
    }

    /// # Safety
    /// The bytes lie in the latest reservation, and the host's side is valid until the stream is idle.
    pub unsafe fn expect(&mut self, delivery: Delivery, is_tentative: bool) {
        match is_tentative {
            true => self.tentative.push(delivery),
            false => self.buffers[self.current].deliveries.push(delivery),
        }
    }

    /// The stream is idle, or has failed.
    pub fn settle(&mut self, has_succeeded: bool) {
        // Oldest first, as the transfers were.
        for age in 1..=BUFFERS {
            let buffer = &mut self.buffers[(self.current + age) % BUFFERS];
            buffer.is_in_flight = false;
            deliver(&mut buffer.deliveries, has_succeeded);
        }
        if !has_succeeded {
            self.tentative.clear();
        }
        (self.current, self.used_bytes) = (0, 0);
    }

    /// Once the stream is idle, and before the next reservation.
    pub fn decide(&mut self, is_wanted: bool) {
        deliver(&mut self.tentative, is_wanted);
    }
}

fn deliver(deliveries: &mut Vec<Delivery>, is_wanted: bool) {
    for Delivery {
        staged,
        host,
        bytes,
        may_be_constant,
    } in deliveries.drain(..).filter(|_| is_wanted)
    {
        // SAFETY: `expect`'s caller vouched for both sides.
        unsafe {
            match may_be_constant {
                true => host_memory::update(staged, host, bytes),
                false => host_memory::copy(staged, host, bytes),
            }
        }
    }
}
