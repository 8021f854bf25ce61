//! `LIBOMPTARGET_INFO`: the event stream as text on stderr.

use std::io::Write as _;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use omptarget_core::internal::{
    ConstructKind, Device, Event, Identity, Listener, MapFlags, MapItem, Mapping, Movement, Needs,
    Origin, Reason, Trial, Work, subscribe,
};
use omptarget_plugin_api::{Direction, settings};

bitflags::bitflags! {
    /// Upstream's bits. Users type these names.
    #[derive(Clone, Copy)]
    struct Topics: u32 {
        const ARGUMENTS = 0x1;
        const EXISTING = 0x2;
        const TABLE = 0x4;
        const CHANGES = 0x8;
        const LAUNCHES = 0x10;
        const TRANSFERS = 0x20;
        const UNMAPPED = 0x40;
        const ALL = !0;
    }
}

static MASK: AtomicU32 = AtomicU32::new(0);

pub fn start_from_environment() {
    let expected = "a bit mask such as 0x30, or a list of arguments, existing, table, changes, \
        launches, transfers, unmapped and all";
    if let Some(mask) = settings::read("LIBOMPTARGET_INFO", expected, parse_mask) {
        set_info_mask(mask);
    }
}

fn parse_mask(text: &str) -> Option<u32> {
    let bits_of = |word: &str| match settings::parse_number(word) {
        Some(number) => number.try_into().ok(),
        None if word == "-1" => Some(u32::MAX),
        None => (Topics::from_name(&word.to_ascii_uppercase()).map(|topic| topic.bits()))
            .or_else(|| settings::parse_switch(word).map(|is_on| if is_on { !0 } else { 0 })),
    };
    text.split([',', '|', ' '])
        .filter(|word| !word.is_empty())
        .try_fold(0, |mask, word| Some(mask | bits_of(word)?))
}

pub fn set_info_mask(mask: u32) {
    static SUBSCRIBED: Once = Once::new();
    MASK.store(mask, Ordering::Relaxed);
    if mask != 0 {
        SUBSCRIBED.call_once(|| subscribe(&Log, Needs::QUEUING));
    }
}

fn wants(topic: Topics) -> bool {
    MASK.load(Ordering::Relaxed) & topic.bits() != 0
}

/// After a failure and at exit: the table, if it is asked for and not empty.
pub fn log_mappings(device: &Device) {
    log_table(device, || device.mappings());
}

fn log_table(device: &Identity, mappings: impl FnOnce() -> Vec<Mapping>) {
    if let Some(mappings) = wants(Topics::TABLE)
        .then(mappings)
        .filter(|all| !all.is_empty())
    {
        print(device, &describe_table(device, &mappings));
    }
}

fn print(device: &Identity, text: &str) {
    let number = device.number();
    let lines: String = text
        .lines()
        .map(|line| format!("omptarget device {number} info: {line}\n"))
        .collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}

struct Log;

impl Listener for Log {
    fn hear(&self, origin: Origin<'_>, event: &Event<'_>) {
        let at = || {
            let position = origin.location().position();
            position.map_or(String::new(), |position| format!(" at {position}"))
        };
        let text = match event {
            Event::Began(kind) if wants(Topics::ARGUMENTS) => {
                let items = origin.items().iter().map(|item| describe_item(*kind, item));
                format!("{kind}{}\n{}", at(), items.collect::<String>())
            }
            Event::Resolved if origin.construct() == Some(ConstructKind::ExitData) => return,
            Event::Resolved if wants(Topics::EXISTING | Topics::UNMAPPED) => {
                describe_lookups(origin, &at())
            }
            Event::Skipped(item) if wants(Topics::UNMAPPED) => {
                let variable = item.variable();
                format!("{variable} is not mapped, so the update{} skips it", at())
            }
            Event::Created(mapping) if wants(Topics::CHANGES) => {
                format!("created {}{}", describe(mapping), at())
            }
            Event::Removed(mapping) if wants(Topics::CHANGES) => {
                format!("removed {}{}", describe(mapping), at())
            }
            Event::Queuing(operation) => match &operation.work {
                Work::Copy(copy) if wants(Topics::TRANSFERS) => describe_copy(copy) + &at(),
                Work::Launch {
                    kernel, geometry, ..
                } if wants(Topics::LAUNCHES) => {
                    let teams = geometry.teams();
                    let threads: u128 = geometry
                        .block
                        .iter()
                        .map(|&n| u128::from(n.max(1)))
                        .product();
                    let shape = match geometry.block[0] {
                        0 => format!("{teams} teams"),
                        _ => format!("{teams} teams of {threads} threads"),
                    };
                    format!("launching {kernel} with {shape}{}", at())
                }
                _ => return,
            },
            Event::Ended(_) => return log_table(origin.device(), || origin.mappings()),
            _ => return,
        };
        print(origin.device(), &text);
    }

    fn tried(&self, device: &Identity, trial: &Trial) {
        let (driver, staged, threads) = (trial.driver / 1e9, trial.staged / 1e9, trial.threads);
        let way = if trial.direction == Direction::ToDevice {
            "to"
        } else {
            "from"
        };
        let choice = if staged > driver {
            "are staged"
        } else {
            "go to the driver"
        };
        if wants(Topics::TRANSFERS) {
            print(
                device,
                &format!(
                    "large copies {way} the device {choice}: {driver:.1} GB/s by the driver, {staged:.1} staged by {threads} threads"
                ),
            );
        }
    }
}

fn describe_item(kind: ConstructKind, item: &MapItem) -> String {
    let clause = match (item.has(MapFlags::TO), item.has(MapFlags::FROM)) {
        _ if item.has(MapFlags::LITERAL) => {
            return format!("  firstprivate({}), by value\n", item.name.or_unnamed());
        }
        _ if item.has(MapFlags::PRIVATE) => "firstprivate",
        _ if item.has(MapFlags::ATTACH | MapFlags::CAPTURE) => "attach",
        _ if item.has(MapFlags::LOOKUP) || item.bytes == 0 => "lookup",
        (true, true) => "tofrom",
        (true, false) => "to",
        (false, true) => "from",
        _ if item.has(MapFlags::DELETE) => "delete",
        _ if kind == ConstructKind::ExitData => "release",
        _ => "alloc",
    };
    let modifiers = [
        (MapFlags::ALWAYS, ", always"),
        (MapFlags::CLOSE, ", close"),
        (MapFlags::PRESENT, ", present"),
        (MapFlags::HOLD, ", ompx_hold"),
        (MapFlags::IMPLICIT, ", implicit"),
    ];
    let modifiers: String = (modifiers.into_iter())
        .filter_map(|(flag, text)| item.has(flag).then_some(text))
        .collect();
    let (name, bytes) = (item.name.or_unnamed(), item.bytes);
    format!("  {clause}({name}), {bytes} bytes{modifiers}\n")
}

fn describe_lookups(origin: Origin<'_>, at: &str) -> String {
    let lines = origin.lookups().filter_map(|lookup| {
        let is_absent = lookup.device.is_none() && lookup.item.has(MapFlags::ARGUMENT);
        let verdict = match () {
            () if lookup.was_present && wants(Topics::EXISTING) => "is already mapped",
            () if is_absent && wants(Topics::UNMAPPED) => "is not mapped, and keeps its host value",
            () => return None,
        };
        Some(format!("{} {verdict}{at}\n", lookup.item.variable()))
    });
    lines.collect()
}

fn describe_copy(copy: &Movement) -> String {
    let (name, bytes) = (copy.name.or_unnamed(), copy.bytes);
    let (source, destination) = (copy.source, copy.destination);
    let way = match (copy.reason, copy.direction) {
        (Reason::Attachment, _) => return format!("attaching {name}, device {destination:#x}"),
        (Reason::Peer(number), _) => &format!("from device {number}"),
        (_, Direction::ToDevice) => "to the device",
        (_, Direction::FromDevice) => "from the device",
        (_, Direction::WithinDevice) => "within the device",
    };
    format!("copying {name} {way}: {bytes} bytes from {source:#x} to {destination:#x}")
}

fn describe(mapping: &Mapping) -> String {
    let (name, bytes) = (mapping.name.or_unnamed(), mapping.bytes);
    let (host, device) = (mapping.host, mapping.device);
    format!("{name}: {bytes} bytes, host {host:#x}, device {device:?}")
}

/// The device's table, a line for each mapping.
pub fn describe_mappings(device: &Device) -> String {
    describe_table(device, &device.mappings())
}

fn describe_table(device: &Identity, mappings: &[Mapping]) -> String {
    let lines = mappings.iter().map(|mapping| {
        let count = (mapping.dynamic_count).map_or("infinite".into(), |count| count.to_string());
        let declared = (mapping.name.declared_at()).map_or(String::new(), |position| {
            format!(", declared at {position}")
        });
        let (what, held) = (describe(mapping), mapping.hold_count);
        format!("  {what}, count {count}, held {held}{declared}\n")
    });
    let (count, lines) = (mappings.len(), lines.collect::<String>());
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} mapping{plural} on {device}\n{lines}")
}

#[cfg(test)]
mod tests {
    use super::parse_mask;

    #[test]
    fn reads_masks() {
        for text in ["48", "0X30", "Launches, TRANSFERS", "0x10|transfers"] {
            assert_eq!(parse_mask(text), Some(0x30), "{text}");
        }
        for text in ["-1", "all", "ON", "4294967295"] {
            assert_eq!(parse_mask(text), Some(u32::MAX), "{text}");
        }
        assert_eq!((parse_mask("1"), parse_mask("off")), (Some(1), Some(0)));
        for text in ["abc", "-2", "launches,nope", "0x100000000"] {
            assert_eq!(parse_mask(text), None, "{text}");
        }
    }
}
