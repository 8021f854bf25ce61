//! Shuffles, votes and warp barriers.
//!
//! Since Volta, lanes may reach these from different places in the code. Each waits until all the
//! live lanes of its member mask wait at the same kind of operation with the same mask.

use super::turn::{Trouble, Turn};
use super::warp::{Path, State};
use crate::code::{Collective, Exchange, LANES, Mask, Op, lanes};
use omptarget_sim_core::memory::POISON;
use omptarget_sim_core::{Cause, FaultKind};

/// What one waiting lane brings.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    exchange: &'a Exchange,
    frame: u32,
    members: Mask,
    operands: [u64; 3],
}

/// The lane that a shuffle reads, if it is in range.
fn shuffle_source(kind: Collective, lane: usize, [_, distance, bounds]: [u64; 3]) -> Option<usize> {
    let (lane, distance) = (lane as i32, distance as i32 & 31);
    let segment = (bounds >> 8) as i32 & 31;
    let limit = lane & segment | bounds as i32 & 31 & !segment;
    let source = match kind {
        Collective::ShuffleUp => {
            return (lane - distance >= limit).then_some((lane - distance) as usize);
        }
        Collective::ShuffleDown => lane + distance,
        Collective::ShuffleButterfly => lane ^ distance,
        _ => lane & segment | distance & !segment,
    };
    (source <= limit).then_some(source as usize)
}

/// A lane's result, and whether a shuffle's source was in range.
fn outcome(arrival: &Arrival, lane: usize, group: Mask, values: &[u64; LANES]) -> (u64, bool) {
    let matching = |wanted: u64| {
        lanes(group).fold(0, |mask: Mask, other| {
            mask | Mask::from(values[other] == wanted) << other
        })
    };
    let result = match arrival.exchange.kind {
        Collective::Sync => 0,
        Collective::All => (matching(0) == 0).into(),
        Collective::Any => (matching(0) != group).into(),
        Collective::Uniform => (matching(values[lane]) == group).into(),
        Collective::Ballot => (group & !matching(0)).into(),
        Collective::MatchAny => matching(values[lane]).into(),
        shuffle => match shuffle_source(shuffle, lane, arrival.operands) {
            Some(source) if group >> source & 1 != 0 => values[source],
            Some(_) => POISON.into(),
            None => return (values[lane], false),
        },
    };
    (result, true)
}

impl Turn<'_> {
    pub(super) fn arrive(&mut self, path: &Path, exchange: &Exchange) -> Result<(), Trouble> {
        let members = self.row(path, exchange.members);
        if let Some(lane) = lanes(path.mask).find(|&lane| members[lane] >> lane & 1 == 0) {
            let summary = format!(
                "lane {lane} is not in the member mask {:#010x} of its own warp operation",
                members[lane] as Mask
            );
            return Err(Trouble::new(
                1 << lane,
                Cause::new(FaultKind::IllegalInstruction, summary),
            ));
        }
        self.warp.add(Path {
            state: State::Exchange,
            ..*path
        });
        Ok(())
    }

    /// Carries out each operation whose lanes have all arrived.
    pub(super) fn complete_exchanges(&mut self) {
        if self
            .warp
            .paths
            .iter()
            .all(|path| path.state != State::Exchange)
        {
            return;
        }
        let mut arrivals = [None; LANES];
        let mut waiting = 0;
        for path in self
            .warp
            .paths
            .iter()
            .filter(|path| path.state == State::Exchange)
        {
            let Op::Exchange(exchange) = &self.code.instructions[path.pc as usize].op else {
                unreachable!("it waits at an exchange")
            };
            let (members, operands) = (
                self.row(path, exchange.members),
                exchange.operands.map(|source| self.row(path, source)),
            );
            for lane in lanes(path.mask) {
                arrivals[lane] = Some(Arrival {
                    exchange,
                    frame: path.frame,
                    members: members[lane] as Mask,
                    operands: operands.map(|row| row[lane]),
                });
            }
            waiting |= path.mask;
        }
        let values = arrivals.map(|arrival| arrival.map_or(0, |arrival| arrival.operands[0]));
        let key =
            |lane: usize| arrivals[lane].map(|arrival| (arrival.exchange.kind, arrival.members));
        while let Some(first) = lanes(waiting).next() {
            let group = lanes(waiting).fold(0, |mask, lane| {
                mask | Mask::from(key(lane) == key(first)) << lane
            });
            waiting &= !group;
            if key(first).is_some_and(|(_, members)| members & self.warp.live != group) {
                continue;
            }
            for (lane, arrival) in lanes(group).filter_map(|lane| Some((lane, arrivals[lane]?))) {
                let (result, in_range) = outcome(&arrival, lane, group, &values);
                self.warp.row_mut(arrival.frame, arrival.exchange.result)[lane] = result;
                self.warp.row_mut(arrival.frame, arrival.exchange.in_range)[lane] = in_range.into();
            }
            self.warp.release(group);
            if let Some(checking) = &mut self.checking {
                let first = self.warp.index * LANES;
                (checking.detector).meet(self.team, lanes(group).map(|lane| first + lane));
            }
        }
    }
}
