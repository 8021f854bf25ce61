//! The tarball, the `.deb` and `cargo install`.

use std::os::unix::fs::symlink;

use crate::*;

#[test]
fn the_tarball_and_the_deb_work_where_they_are_unpacked() {
    run_make("dist", &[]).assert_success();
    let (dist, version) = (build_dir().join("dist"), env!("CARGO_PKG_VERSION"));
    let dir = tempdir().unwrap();
    succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(dist.join(format!(
                "libomptarget-rs-{version}-{}.tar.gz",
                std::env::consts::ARCH
            )))
            .current_dir(&dir),
    );
    let root = dir.path().join("root");
    succeed(
        Command::new("dpkg-deb")
            .arg("-x")
            .arg(dist.join(format!("libomptarget-rs_{version}_amd64.deb")))
            .arg(&root),
    );

    for omptarget in [
        dir.path()
            .join(format!("libomptarget-rs-{version}/bin/omptarget")),
        root.join("usr/bin/omptarget"),
    ] {
        solve(|| clean_command(&omptarget), &Target::HOST);
        solve(|| clean_command(&omptarget), &Target::SM_90);
    }

    // Debian's LLVM 22, upstream's library included, is installed here: no package may own our paths.
    let owners = execute(
        Command::new("dpkg-query")
            .arg("-S")
            .args(files_under(&root).iter().map(|file| format!("/{file}"))),
    );
    assert!(
        owners
            .stdout
            .lines()
            .all(|line| line.starts_with("libomptarget-rs:")),
        "{owners}"
    );
    assert!(
        !files_under(&root)
            .iter()
            .any(|file| file.ends_with("ocml.bc")),
        "AMD's libraries are not ours to ship"
    );
}

#[test]
fn cargo_install_finds_one_package_with_a_binary() {
    let metadata = succeed(
        Command::new(env!("CARGO"))
            .args(["metadata", "--no-deps", "--format-version=1"])
            .current_dir(checkout()),
    );
    assert_eq!(
        metadata.matches(r#""kind":["bin"]"#).count(),
        1,
        "make other programs examples or benches"
    );
}

#[test]
#[ignore = "builds the whole project again, so `make test` runs it apart"]
fn cargo_install_gives_a_command_that_needs_no_checkout() {
    let dir = tempdir().unwrap();
    let (repository, root) = (dir.path().join("repository"), dir.path().join("root"));
    succeed(
        Command::new("git")
            .arg("clone")
            .arg(checkout())
            .arg(&repository),
    );
    // Cargo keeps a checkout of its own in its home, so use a home that can be deleted.
    let (home, real_home) = (dir.path().join("cargo"), PathBuf::from(env!("CARGO_HOME")));
    fs::create_dir(&home).unwrap();
    for shared in ["registry", "config.toml"]
        .into_iter()
        .filter(|name| real_home.join(name).exists())
    {
        symlink(real_home.join(shared), home.join(shared)).unwrap();
    }
    let mut install = clean_command(env!("CARGO"));
    install
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", repository.display()),
            "--root",
        ])
        .arg(&root);
    // Optimising it all twice more would take minutes, and show nothing that other tests do not.
    install.envs([
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
        ("CARGO_PROFILE_RELEASE_LTO", "off"),
        ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16"),
    ]);
    execute_within(
        install.env("CARGO_HOME", &home).current_dir(&dir),
        BUILD_TIME,
    )
    .assert_success();
    for gone in [repository, home] {
        fs::remove_dir_all(gone).unwrap();
    }

    let omptarget = || {
        let mut command = clean_command(root.join("bin/omptarget"));
        command.env("XDG_DATA_HOME", dir.path().join("data"));
        command
    };
    solve(omptarget, &Target::HOST);
    solve(omptarget, &Target::SM_90);
}
