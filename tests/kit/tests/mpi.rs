//! `OMPTARGET_DEVICE_BY_RANK`, and the halo exchange under Open MPI.

use omptarget_testkit::{Build, Target, clean_command, execute, omptarget};

const FIXTURE: &str = "tests/kit/tests/fixtures/default_device.c";
const SETTING: &str = "OMPTARGET_DEVICE_BY_RANK";

#[test]
fn each_launchers_rank_chooses_the_device() {
    let program = Build::new(FIXTURE).binary();
    for (variables, device) in [
        (
            &[(SETTING, "ON"), ("OMPI_COMM_WORLD_LOCAL_RANK", "1")][..],
            1,
        ),
        (
            &[
                (SETTING, "1"),
                ("MPI_LOCALRANKID", "2"),
                ("SLURM_LOCALID", "0"),
            ],
            2,
        ),
        (&[(SETTING, "1"), ("SLURM_LOCALID", " 7")], 3),
        (
            &[
                (SETTING, "1"),
                ("SLURM_LOCALID", "1"),
                ("OMP_DEFAULT_DEVICE", "2"),
            ],
            2,
        ),
        (&[("SLURM_LOCALID", "1")], 0),
    ] {
        let run = variables
            .iter()
            .fold(program.run(), |run, (name, value)| run.env(name, value));
        let outcome = run.finish();
        assert_eq!(
            outcome.assert_success().stdout,
            format!("{device} {device} {device}\n"),
            "{variables:?}"
        );
    }
    let no_rank = program
        .run()
        .env(SETTING, "on")
        .env("SLURM_LOCALID", "")
        .finish();
    no_rank
        .assert_success()
        .assert_stderr("ignoring OMPTARGET_DEVICE_BY_RANK: none of");
}

#[test]
fn a_rank_opens_only_its_own_gpu() {
    let program = Build::new(FIXTURE)
        .target(Target::new("sm_90,sm_90,host"))
        .binary();
    let outcome = program
        .run()
        .env(SETTING, "on")
        .env("SLURM_LOCALID", "3")
        .count_calls()
        .finish();
    outcome.assert_success().assert_stdout("^1 1 1$");
    assert_eq!(outcome.calls["cuDevicePrimaryCtxRetain"], 1);
}

#[test]
fn two_ranks_agree_with_one() {
    let mpi = execute(clean_command("pkg-config").args(["--cflags", "--libs", "ompi-c"]));
    let mpi = mpi.assert_success().stdout.split_whitespace();
    let mut checksums = Vec::new();
    for (devices, ranks) in [
        ("host", 1),
        ("host", 2),
        ("sm_90,sm_90", 2),
        ("gfx90a,gfx90a", 2),
    ] {
        let program = Build::new("examples/halo.c")
            .target(Target::new(devices))
            .flags(mpi.clone())
            .binary();
        let mut mpirun = clean_command("mpirun.openmpi");
        mpirun
            .env(SETTING, "on")
            .env("OMP_TARGET_OFFLOAD", "mandatory");
        mpirun.args(
            "--allow-run-as-root --oversubscribe --mca btl self,vader --mca plm isolated -n"
                .split(' '),
        );
        mpirun.arg(ranks.to_string());
        if devices != "host" {
            mpirun
                .arg(omptarget().get_program())
                .args(["run", "--sim", devices, "--"]);
        }
        let outcome = execute(mpirun.arg(&program.path));
        outcome.assert_success();
        for rank in 0..ranks {
            outcome.assert_stdout(&format!("^rank {rank} of {ranks} is on device {rank}$"));
        }
        let checksum = outcome
            .stdout
            .lines()
            .find(|line| line.starts_with("checksum"));
        checksums.push(checksum.expect("rank 0 prints it").to_owned());
    }
    assert!(
        checksums.iter().all(|checksum| *checksum == checksums[0]),
        "{checksums:?}"
    );
}
