//! How many seeded faults the tests find in three simulated systems, and how fast on-line testing is.
//! `cargo bench --bench seeded [-- WORD]` runs one of `mqtt`, `leases`, `pager` and `speed`. It needs Python 3.

use std::io::Result;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Each with its model and its simulator.
const SYSTEMS: [(&str, &str, &str); 3] = [
    ("mqtt", "models/mqtt.ucm", "broker.py"),
    ("leases", "benches/seeded/leases.ucm", "leases.py"),
    ("pager", "benches/seeded/pager.ucm", "pager.py"),
];

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn ucmtrace(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucmtrace"));
    command.args(args).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn adapter(simulator: &str, variant: &str) -> String {
    format!("python3 -B '{}' {variant}", repository("benches/seeded").join(simulator).display())
}

/// One row for the default suite, and one for on-line testing.
fn score(folder: &Path, (name, model, simulator): (&str, &str, &str)) -> Result<()> {
    // A guide would tell the generator where to look.
    let text = fs::read_to_string(repository(model))?;
    fs::write(folder.join("model.ucm"), text.split("\nguide ").next().unwrap_or_default())?;
    ucmtrace(folder, &["tests", "model.ucm", "-o", "suite.json"]).status()?;
    let listed =
        Command::new("python3").arg("-B").arg(repository("benches/seeded").join(simulator)).arg("--list").output()?;
    let listed = String::from_utf8_lossy(&listed.stdout);
    let (correct, faulty) = listed.split_once('\n').unwrap_or_default();
    for (method, args) in [("default suite", &["--suite", "suite.json"][..]), ("on-line", &["--online"])] {
        let code = |variant: &str| {
            let mut run = ucmtrace(folder, &["run", "model.ucm", "--adapter", &adapter(simulator, variant)]);
            run.args(args).status().ok().and_then(|status| status.code())
        };
        let codes: Vec<_> = correct.split_whitespace().map(code).collect();
        let [passed, inconclusive] = [0, 3].map(|wanted| codes.iter().filter(|&&code| code == Some(wanted)).count());
        let (faults, failed) = (faulty.split_whitespace().count(), codes.len() - passed - inconclusive);
        let missed: Vec<_> = faulty.split_whitespace().filter(|variant| code(variant) != Some(1)).collect();
        let (found, missed) = (faults - missed.len(), missed.join(", "));
        println!("| {name} | {method} | {found} of {faults} | {passed} / {inconclusive} / {failed} | {missed} |");
    }
    Ok(())
}

/// The seconds that a command takes, and the last line about its peak of memory.
fn measure(mut command: Command) -> Result<(f64, String)> {
    let (began, mut child, mut peak) = (Instant::now(), command.spawn()?, String::new());
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).map_or(peak, |size| size.trim().into());
        thread::sleep(Duration::from_millis(20));
    }
    assert!(child.wait()?.success(), "{command:?} failed");
    Ok((began.elapsed().as_secs_f64(), peak))
}

fn speed(folder: &Path) -> Result<()> {
    let (model, adapter) = (repository("models/mqtt.ucm").display().to_string(), adapter("broker.py", "plain"));
    let (seconds, peak) = measure(ucmtrace(folder, &["tests", &model, "-o", "suite.json"]))?;
    println!("the default suite of mqtt.ucm: {seconds:.1} s, {peak}");
    for steps in [100_000, 1_000_000] {
        let run = ucmtrace(folder, &["run", &model, "--adapter", &adapter, "--online", "--steps", &steps.to_string()]);
        let (seconds, peak) = measure(run)?;
        println!("{steps} steps on-line: {:.0} a second, {peak}", f64::from(steps) / seconds);
    }
    Ok(())
}

fn main() -> Result<()> {
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with("--")).unwrap_or_default();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("seeded");
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder)?;
    if word != "speed" {
        println!("| system | method | faults found | correct variants: pass / inconclusive / fail | missed |");
        println!("|---|---|--:|--:|---|");
    }
    SYSTEMS.into_iter().filter(|(name, ..)| name.contains(&word)).try_for_each(|system| score(&folder, system))?;
    if "speed".contains(&word) { speed(&folder) } else { Ok(()) }
}
