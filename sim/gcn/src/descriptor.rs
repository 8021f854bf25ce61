//! The kernel descriptor, and the registers that it asks the hardware to set up.

use crate::grid::Launch;

/// The bit of a buffer resource's last word that gives each lane its own part.
pub(crate) const PER_LANE_BUFFER: u32 = 1 << 23;

/// The 64 bytes at a kernel's `.kd` symbol.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    pub group_size: u32,
    pub private_size: u32,
    pub kernarg_size: u32,
    /// The address of the first instruction.
    pub entry: u64,
    resources: [u32; 2],
    properties: u32,
}

impl Descriptor {
    pub const SIZE: usize = 64;

    /// Reads the descriptor that is loaded at `address`.
    pub fn new(address: u64, bytes: &[u8; Self::SIZE]) -> Self {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Self {
            group_size: word(0),
            private_size: word(4),
            kernarg_size: word(8),
            entry: address.wrapping_add(u64::from_le_bytes(bytes.as_chunks().0[2])),
            resources: [word(48), word(52)],
            properties: word(56),
        }
    }

    /// Whether the kernel needs more stack than `private_size`, by an unknown amount.
    pub fn uses_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 != 0
    }

    /// The MODE register: rounding and denormals, then DX10_CLAMP and IEEE.
    pub(crate) fn mode(&self) -> u32 {
        let bits = self.resources[0];
        bits >> 12 & 0xff | (bits >> 21 & 1) << 8 | (bits >> 23 & 1) << 9
    }

    /// The first scalar registers of a wavefront. Its scratch starts at address 0.
    pub(crate) fn initial_sgprs(
        &self,
        launch: &Launch,
        group: [u32; 3],
        wave_info: u32,
    ) -> Vec<u32> {
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let user: [&[u32]; 7] = [
            &[0, 0, u32::MAX, PER_LANE_BUFFER],
            &pair(launch.packet),
            &pair(launch.queue),
            &pair(launch.kernarg),
            &pair(launch.id),
            &[0, launch.private_size],
            &[launch.private_size],
        ];
        let wanted = (0..)
            .zip(user)
            .filter(|(bit, _)| self.properties >> bit & 1 != 0);
        let mut sgprs: Vec<u32> = wanted.flat_map(|(_, values)| values).copied().collect();

        let enables = self.resources[1];
        sgprs.resize((enables >> 1 & 31) as usize, 0);
        let system = [
            (7, group[0]),
            (8, group[1]),
            (9, group[2]),
            (10, wave_info),
            (0, 0),
        ];
        sgprs.extend(
            system
                .iter()
                .filter(|(bit, _)| enables >> bit & 1 != 0)
                .map(|entry| entry.1),
        );
        sgprs
    }
}
