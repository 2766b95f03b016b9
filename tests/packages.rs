//! What a new user meets first: the first model, completions, the manual page and the Debian package.

use std::process::Command;

use crate::common::{self, Output, Sandbox};

#[test]
fn the_first_model_holds_until_it_is_broken_as_it_suggests() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["init"]).code, 0);
    assert_eq!(sandbox.run(&["verify", "model.ucm"]).code, 0);
    let suite = sandbox.run(&["tests", "model.ucm", "--json"]).json();
    assert_eq!(suite["tests"].as_array().unwrap().iter().filter(|test| test["probe"] != true).count(), 2);
    let broken = sandbox.read("model.ucm").replace(" && units <= credit", "");
    assert_eq!(sandbox.write("model.ucm", &broken).run(&["verify", "model.ucm"]).code, 1);
    assert_eq!((sandbox.run(&["init"]).code, sandbox.read("model.ucm")), (2, broken));
}

#[test]
fn bash_completes_a_command() {
    let script = Sandbox::new().run(&["completions", "bash"]).stdout
        + "COMP_WORDS=(ucmtrace ver) COMP_CWORD=1; _ucmtrace ucmtrace ver ucmtrace; echo $COMPREPLY";
    let sandbox = Sandbox::new();
    let output =
        Output::from(Command::new("bash").arg(sandbox.write("complete", script).path("complete")).output().unwrap());
    assert_eq!(output.stdout, "verify\n");
}

#[test]
fn the_debian_package_runs_the_main_job_from_its_own_files() {
    if ["dpkg-shlibdeps", "patchelf"].iter().any(|program| Command::new(program).arg("--version").output().is_err()) {
        return crate::common::skip("dpkg-dev or patchelf is not installed");
    }
    let sandbox = Sandbox::new();
    let script = r#""$0" "$1" . >&2 && dpkg-deb --field ./*.deb Depends && dpkg-deb --extract ./*.deb . &&
        ldd usr/bin/ucmtrace | grep -F "$(pwd -P)/usr/" &&
        usr/bin/ucmtrace verify usr/share/doc/ucmtrace/models/sip-invite.ucm"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(common::repository("packaging/build-deb")).arg(env!("CARGO_BIN_EXE_ucmtrace"));
    // Cargo's library path would lead the installed program to the Z3 of the build.
    shell.env_remove("LD_LIBRARY_PATH");
    let output = Output::from(shell.current_dir(sandbox.path("")).output().unwrap());
    assert!(output.code == 1 && output.stdout.contains("libz3") && output.stdout.contains("violated"), "{output:?}");
    assert!(sandbox.path("usr/share/man/man1/ucmtrace-verify.1.gz").exists());
}
