//! `LIBOMPTARGET_INFO`.

use omptarget_testkit::Target;

use crate::{habits, line_of};

#[test]
fn the_log_has_each_topic_by_bit_and_by_name() {
    let log = |habit, mask: &str| {
        habits(Target::HOST)
            .run()
            .arg(habit)
            .env("LIBOMPTARGET_INFO", mask)
            .finish()
    };
    let at = format!("at .*habits.c:{}:1", line_of("entered"));
    for (bit, name, habit, pattern) in [
        (
            0x1,
            "arguments",
            "released",
            &*format!("target enter data {at}\n.*to\\(a\\), 400 bytes"),
        ),
        (
            0x2,
            "existing",
            "released",
            "'a'.* is already mapped at .*habits.c",
        ),
        (
            0x4,
            "table",
            "fatal",
            "a: 400 bytes, .*count 1, held 0, declared at .*habits.c:.*\nomptarget error",
        ),
        (
            0x8,
            "changes",
            "released",
            &format!("created a: 400 bytes, .* {at}"),
        ),
        (
            0x10,
            "launches",
            "released",
            "launching .*read_a.* at .*habits.c",
        ),
        (
            0x20,
            "transfers",
            "released",
            &format!("copying a to the device: 400 bytes .* {at}"),
        ),
        (
            0x40,
            "unmapped",
            "update-unmapped",
            "'a'.* is not mapped, so the update at .*habits.c",
        ),
    ] {
        for mask in [bit.to_string(), format!("{bit:#x}"), name.into()] {
            log(habit, &mask).assert_stderr(&format!("omptarget device 0 info: +{pattern}"));
        }
        let others = log(habit, &(0x7f ^ bit).to_string()).stderr;
        assert!(
            !regex_lite::Regex::new(pattern).unwrap().is_match(&others),
            "{name}: {others}"
        );
    }
    log("released", "launchs")
        .assert_success()
        .assert_stderr("ignoring LIBOMPTARGET_INFO.*launches");
}
