//! `LIBOMPTARGET_INFO`: the event stream as text on stderr.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use omptarget_plugin_api::{Direction, settings};

use crate::device::Device;
use crate::events::{self, Event, Origin};
use crate::mapping::{MapFlags, Mapping, Plan};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct Topics: u32 {
        const ARGUMENTS = 0x1;
        const EXISTING = 0x2;
        const TABLE = 0x4;
        const CHANGES = 0x8;
        const LAUNCHES = 0x10;
        const TRANSFERS = 0x20;
        const UNMAPPED = 0x40;
    }
}

static MASK: AtomicU32 = AtomicU32::new(0);

pub fn start_from_environment() {
    let parse = |text: &str| match text {
        "-1" => Some(u32::MAX),
        _ => settings::parse_number(text)?.try_into().ok(),
    };
    if let Some(mask) = settings::read("LIBOMPTARGET_INFO", "a bit mask such as 0x30, or -1", parse)
    {
        set_info_mask(mask);
    }
}

pub fn set_info_mask(mask: u32) {
    static SUBSCRIBED: Once = Once::new();
    MASK.store(mask, Ordering::Relaxed);
    if mask != 0 {
        SUBSCRIBED.call_once(|| events::subscribe(listen));
    }
}

fn listen(origin: Origin, event: &Event<'_>) {
    let topics = Topics::from_bits_truncate(MASK.load(Ordering::Relaxed));
    let wants = |topic| topics.contains(topic);
    let text = match *event {
        Event::Began(kind, plan) if wants(Topics::ARGUMENTS) => {
            let at = origin
                .location
                .position()
                .map_or(String::new(), |p| format!(" at {p}"));
            plan.items
                .iter()
                .fold(format!("{kind}{at}\n"), |text, item| {
                    format!("{text}  {} {:?}\n", item.variable(), item.flags)
                })
        }
        Event::Entered(plan) => describe_lookups(plan, topics),
        Event::Created(mapping) if wants(Topics::CHANGES) => {
            format!("created {}", describe(&mapping))
        }
        Event::Removed(mapping) if wants(Topics::CHANGES) => {
            format!("removed {}", describe(&mapping))
        }
        Event::Copied {
            direction,
            destination,
            source,
            bytes,
            name,
        } if wants(Topics::TRANSFERS) => {
            let way = match direction {
                Direction::ToDevice => "to",
                Direction::FromDevice => "from",
                Direction::WithinDevice => "within",
            };
            let name = name.or_unnamed();
            format!(
                "copying {name} {way} the device: {bytes} bytes from {source:#x} to {destination:#x}"
            )
        }
        Event::Launched { kernel, geometry } if wants(Topics::LAUNCHES) => {
            format!(
                "launching {kernel} with {:?} blocks of {:?} threads",
                geometry.grid, geometry.block
            )
        }
        Event::Ended if wants(Topics::TABLE) => describe_mappings(origin.device),
        _ => return,
    };
    let number = origin.device.number();
    let lines: String = text
        .lines()
        .map(|line| format!("omptarget device {number} info: {line}\n"))
        .collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}

fn describe_lookups(plan: &Plan, topics: Topics) -> String {
    let mut text = String::new();
    for (index, item) in plan
        .items
        .iter()
        .enumerate()
        .filter(|(_, item)| item.is_mapped())
    {
        let variable = item.variable();
        if plan.was_present(index) && topics.contains(Topics::EXISTING) {
            let _ = writeln!(text, "{variable} is already mapped");
        } else if !plan.is_mapped(index)
            && item.has(MapFlags::ARGUMENT)
            && topics.contains(Topics::UNMAPPED)
        {
            let _ = writeln!(text, "{variable} is not mapped, and keeps its host value");
        }
    }
    text
}

fn describe(mapping: &Mapping) -> String {
    let Mapping {
        host,
        device,
        bytes,
        name,
        ..
    } = mapping;
    format!(
        "{}: {bytes} bytes, host {host:#x}, device {device:?}",
        name.or_unnamed()
    )
}

/// The device's table, a line for each mapping.
pub fn describe_mappings(device: &Device) -> String {
    let mappings = device.mappings();
    let mut text = format!("{} mappings on {device}\n", mappings.len());
    for mapping in mappings {
        let count = mapping
            .dynamic_count
            .map_or("infinite".into(), |count| count.to_string());
        let declared = mapping
            .name
            .declared_at()
            .map_or(String::new(), |p| format!(", declared at {p}"));
        let _ = writeln!(
            text,
            "  {}, count {count}, held {}{declared}",
            describe(&mapping),
            mapping.hold_count
        );
    }
    text
}
