//! Each format, read back by a program that is not ours.

pub mod awkward;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use awkward::TEXTS;
use clap::ValueEnum;
use itertools::Itertools;
use regex_lite::Regex;
use ucmtrace::output::export::{self, FileLayout, Format};
use ucmtrace::testing::suite::Suite;

use crate::common;

/// Debian installs its Python packages for this one, whichever comes first on the path.
const PYTHON: &str = "/usr/bin/python3";

fn bytes(suite: &Suite, format: Format) -> Vec<u8> {
    export::export(suite, format, FileLayout::Together).unwrap().swap_remove(0).contents
}

fn text(suite: &Suite, format: Format) -> String {
    String::from_utf8(bytes(suite, format)).unwrap()
}

/// What `command` prints for `input`. Where `probe` fails the consumer is absent, and the test should skip.
fn consume(probe: &[&str], command: &[&str], input: &[u8]) -> Option<String> {
    if !Command::new(probe[0]).args(&probe[1..]).output().is_ok_and(|output| output.status.success()) {
        crate::common::skip(&format!("`{}` fails", probe.join(" ")));
        return None;
    }
    let mut process = Command::new(command[0]);
    let mut child = process.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input).unwrap());
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{} refused:\n{}", command[0], String::from_utf8_lossy(input));
    Some(String::from_utf8(output.stdout).unwrap())
}

fn python(module: &str, program: &str, input: &[u8]) -> Option<String> {
    let program = format!("import io, json, sys, {module}; {program}");
    consume(&[PYTHON, "-c", &format!("import {module}")], &[PYTHON, "-c", &program], input)
}

/// The text within each element called `tag`.
fn texts_of(xml: &str, tag: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let piece = |node: roxmltree::Node| match node.tag_name().name() {
        "br" => "\n".to_owned(),
        _ => node.text().filter(|_| node.is_text()).unwrap_or_default().to_owned(),
    };
    let elements = document.descendants().filter(|node| node.tag_name().name() == tag);
    elements.map(|element| element.descendants().map(piece).collect()).collect()
}

#[track_caller]
fn assert_has(found: &[String], wanted: impl AsRef<str>) {
    assert!(found.iter().any(|text| text == wanted.as_ref()), "no {:?} in {found:#?}", wanted.as_ref());
}

fn stimulus(text: &str) -> String {
    format!("{text} sends {text}({text}) to Core")
}

#[test]
fn the_published_schema_is_current() {
    let path = common::repository("docs/suite.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, export::schema()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == export::schema(), "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn json_reads_back_and_fits_the_schema() {
    let json = text(&awkward::suite(), Format::Json);
    assert_eq!(serde_json::from_str::<Suite>(&json).unwrap(), awkward::suite());
    let broken = json.replace("\"millis\": 0", "\"millis\": \"0\"");
    let forms = common::run_on(crate::forms::STORE, &["tests", "--json", "--cover", "protocols"]).stdout;
    assert!(
        ["case", "variant", "member", "entry"].iter().all(|kind| forms.contains(&format!("\"{kind}\": "))),
        "{forms}"
    );
    let input = format!("[{}, {json}, {forms}, {broken}]", export::schema());
    let program =
        "s, *all = json.load(sys.stdin); print([jsonschema.Draft202012Validator(s).is_valid(d) for d in all])";
    let Some(verdicts) = python("jsonschema", program, input.as_bytes()) else { return };
    assert_eq!(verdicts.trim(), "[True, True, False]");
}

#[test]
fn files_are_the_same_each_time_and_stay_in_their_folder() {
    let all = || {
        let files = |&format| export::export(&awkward::suite(), format, FileLayout::FilePerTest).unwrap();
        Format::value_variants().iter().map(files).collect_vec()
    };
    let first = all();
    // Long enough for a time stamp to differ.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert!(first == all());
    for files in first {
        assert!(files.iter().map(|file| file.name.to_lowercase()).all_unique());
        assert!(files.iter().all(|file| file.name.starts_with(char::is_alphanumeric) && !file.name.contains('/')));
    }
}

#[test]
fn an_empty_suite_has_every_format() {
    for &format in Format::value_variants() {
        assert!(!export::export(&Suite::new("empty"), format, FileLayout::Together).unwrap().is_empty());
    }
}

/// No reader of Z.120 text is packaged, so this holds each line against the productions that we use.
#[test]
fn msc_keeps_to_its_grammar() {
    let (name, string) = ("[A-Za-z][A-Za-z0-9_]*", "'(?:[^']|'')*'");
    let message = format!(r"{name},\d+(?:\((?:(?:, )?(?:{name}|\d+|{string}))+\))?");
    let event = format!(
        "instance {name}|endinstance|condition {name} shared all|action {string}|out {message} to {name}|in {message} from {name}"
    );
    let line =
        format!("^(?:(?:mscdocument {name}|msc {name}|endmsc|endmscdocument| +(?:{event}))(?: comment {string})?;)?$");
    let (line, msc) = (Regex::new(&line).unwrap(), text(&awkward::suite(), Format::Msc));
    msc.lines().for_each(|text| assert!(line.is_match(text), "{text}"));
    assert_eq!(msc.lines().filter(|line| *line == "endmsc;").count(), TEXTS.len());
    assert!(
        msc.contains("    out end_0,1('end') to Core comment 'end';\n")
            && msc.contains("in end_0,1('end') from end_0;")
    );
    assert!(msc.ends_with("endmscdocument;\n") && msc.is_ascii());
}

#[test]
fn plantuml_draws_every_text_as_it_is() {
    let command = ["plantuml", "-pipe", "-tsvg", "-charset", "UTF-8"];
    let Some(pictures) = consume(&["plantuml", "-help"], &command, &bytes(&awkward::suite(), Format::Plantuml)) else {
        return;
    };
    let pictures = pictures.split("<?xml").skip(1).collect_vec();
    assert_eq!(pictures.len(), TEXTS.len());
    for (picture, text) in pictures.into_iter().zip(TEXTS) {
        // PlantUML repeats the source in a comment that is not always well-formed.
        let drawn =
            texts_of(&Regex::new("(?s)<!--.*?-->").unwrap().replace_all(&format!("<?xml{picture}"), ""), "text");
        format!("{text}({text})").lines().for_each(|line| assert_has(&drawn, line));
        // In the title, the action, and both ends of the lifeline.
        let last = text.lines().last().unwrap();
        assert!(drawn.iter().filter(|line| *line == last).count() >= 4, "{text:?} in {drawn:#?}");
    }
}

/// Needs Mermaid 13, which draws without a browser, where Node finds it (`NODE_PATH`).
#[test]
fn mermaid_draws_every_text_as_it_is() {
    let program = "import(require.resolve('mermaid')).then(mermaid => mermaid.render('d', fs.readFileSync(0, 'utf8')))\
        .then(drawn => console.log(drawn.svg))";
    let (probe, diagram) = (["node", "-e", "require.resolve('mermaid')"], bytes(&awkward::suite(), Format::Mermaid));
    let Some(picture) = consume(&probe, &["node", "-e", program], &diagram) else { return };
    let drawn = [texts_of(&picture, "text"), texts_of(&picture, "tspan")].concat();
    for text in TEXTS {
        format!("Test {text}\n{text}({text})\n{text}").lines().for_each(|line| assert_has(&drawn, line));
    }
}

#[test]
fn gherkin_has_a_scenario_for_each_test() {
    let feature = gherkin::Feature::parse(text(&awkward::suite(), Format::Gherkin), Default::default()).unwrap();
    assert_eq!(feature.scenarios.len(), TEXTS.len());
    for (scenario, text) in feature.scenarios.iter().zip(TEXTS) {
        let text = text.replace('\n', " ");
        assert_eq!((&scenario.name, scenario.tags.len()), (&text, 1));
        let steps = scenario.steps.iter().map(|step| format!("{} {}", step.keyword.trim(), step.value)).collect_vec();
        assert_eq!(
            steps,
            [
                format!("Given {text} = {text}"),
                format!("When {}", stimulus(&text)),
                format!("Then {}", stimulus(&text))
            ]
        );
        let table = &scenario.steps[2].table.as_ref().unwrap().rows;
        assert_eq!(table[1], [stimulus(&text), "go on".to_owned()]);
        assert_eq!(table[2][1], "inconclusive");
    }
}

#[test]
fn markdown_renders_every_text_as_it_is() {
    let command = ["cmark-gfm", "--unsafe", "-e", "table", "-e", "strikethrough"];
    let Some(html) = consume(&["cmark-gfm", "--version"], &command, &bytes(&awkward::suite(), Format::Markdown)) else {
        return;
    };
    let html = format!("<body>{}</body>", html.replace("<br>", "<br/>"));
    assert_eq!(texts_of(&html, "h2"), [TEXTS, &["Not covered"]].concat());
    TEXTS.iter().for_each(|text| assert_has(&texts_of(&html, "td"), stimulus(text)));
}

#[test]
fn csv_holds_no_formula() {
    for format in [Format::Csv, Format::Matrix] {
        let rows =
            csv::Reader::from_reader(&bytes(&awkward::suite(), format)[..]).records().map(Result::unwrap).collect_vec();
        let firsts = rows.iter().map(|row| row[0].strip_prefix('\'').unwrap_or(&row[0])).collect_vec();
        assert_eq!(firsts, TEXTS);
        assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
    }
}

#[test]
fn xlsx_holds_only_text() {
    let program = "book = openpyxl.load_workbook(io.BytesIO(sys.stdin.buffer.read())); \
        print(json.dumps([[[c.value if c.data_type == 's' else '' for c in row] for row in sheet] for sheet in book]))";
    let Some(book) = python("openpyxl", program, &bytes(&awkward::suite(), Format::Xlsx)) else { return };
    let [tests, matrix, coverage]: [Vec<Vec<String>>; 3] = serde_json::from_str(&book).unwrap();
    for (row, text) in (1..).zip(TEXTS) {
        assert_eq!(tests[row][..4], [text.to_string(), format!("{text} = {text}"), "1".into(), stimulus(text)]);
        assert_eq!([&matrix[row][0], &matrix[0][row + 2], &matrix[row][row + 2]], [text, text, &"x"]);
        assert_eq!(coverage[row][..2], [text, "undecided"]);
    }
}

#[test]
fn junit_names_every_case() {
    let program = "xml = junitparser.JUnitXml.fromstring(sys.stdin.buffer.read()); \
        print(json.dumps([[case.name, type(case.result[0]).__name__] for suite in xml for case in suite]))";
    let Some(cases) = python("junitparser", program, &bytes(&awkward::suite(), Format::Junit)) else { return };
    let cases: Vec<[String; 2]> = serde_json::from_str(&cases).unwrap();
    assert_eq!(cases, TEXTS.iter().map(|text| [*text, "Error"]).collect_vec());
}

fn render(name: &str, source: &str) -> Result<Vec<(String, String)>, String> {
    let files =
        export::render_template(&awkward::suite(), Path::new(name), source).map_err(|error| error.to_string())?;
    Ok(files.into_iter().map(|file| (file.name, String::from_utf8(file.contents).unwrap())).collect())
}

#[test]
fn a_template_writes_a_file_for_each_test() {
    let source = r#"
        {% for test in tests %}
          {% filter file(test.name ~ ".xml") %}
            <test><a>{{ test.name }}</a><a>{{ test.name | xml }}</a><a><![CDATA[{{ test.name | cdata }}]]></a>
            {% for answer in test.nodes[1].answers %}<a>{{ answer.message }}</a><b>{{ test.nodes[answer.next].kind }}</b>{% endfor %}
            </test>
          {% endfilter %}
        {% endfor %}"#;
    let files = render("cases.xml.j2", source).unwrap();
    assert_eq!(files.len(), TEXTS.len());
    for ((name, xml), text) in files.iter().zip(TEXTS) {
        assert!(!name.contains('/') && name.ends_with(".xml"), "{name}");
        assert_eq!(texts_of(xml, "a"), [*text; 5]);
        assert_eq!(texts_of(xml, "b"), ["pass", "inconclusive"]);
    }
}

#[test]
fn a_template_quotes_for_the_shell() {
    let files =
        render("list.sh.j2", "{% for test in tests %}\nprintf '%s\\0' {{ test.name | shell }}\n{% endfor %}").unwrap();
    assert_eq!(files[0].0, "list.sh");
    let printed = consume(&["sh", "-c", ":"], &["sh"], files[0].1.as_bytes()).unwrap();
    assert_eq!(printed.split_terminator('\0').collect_vec(), TEXTS);
}

#[test]
fn a_faulty_template_is_told_where() {
    for (source, cause) in [
        ("\n{{ tests[0].nmae }}", "undefined"),
        ("\n{% for %}", "syntax error"),
        ("\n{{ fail('no reals here') }}", "no reals here"),
        ("{{ 1 | file('a') }}\n{{ 2 | file('A') }}", "two files are named"),
        ("\n{% include '../secret' %}", "not found"),
    ] {
        let error = render("t.j2", source).unwrap_err();
        assert!(error.contains(cause) && error.contains("t.j2:2"), "{error}");
    }
}

const CALL: &str = "
    actor Phone
    component Core
    message Grant(id: int)
    protocol ask { req \"R1\" Phone -> Core: Request }
    protocol grant(id: int[1..9]) { req \"R2\" Core -> Phone: Grant(id) }
    protocol ring { Core -> Phone: Ring }
    protocol hang_up { Phone -> Core: Bye }
    protocol never { req \"R3\" }
    map Call { start s -> do ask -> and_fork f -> do grant -> and_join j -> do hang_up -> end e; f -> do ring -> j }";

#[test]
fn a_table_follows_each_order_that_the_model_allows() {
    let csv = common::run_on(CALL, &["tests", "--cover", "protocols", "--format", "csv"]).stdout;
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect_vec();
    // Either answer may be the aimed one.
    let answer = Regex::new("Core sends [^→\n]*[^→\n ]").unwrap();
    let rows = rows.iter().map(|row| answer.replace_all(&format!("{} / {}", &row[3], &row[4]), "ANSWER").into_owned());
    let expected = [
        "Phone sends Request to Core / The first that fits:\nANSWER → step 2\nANSWER → step 4",
        " / ANSWER",
        "Phone sends Bye to Core / nothing arrives → pass",
        " / ANSWER → step 3",
    ];
    assert_eq!(rows.collect_vec(), expected);
}

#[test]
fn the_matrix_shows_untested_requirements() {
    let matrix = common::run_on(CALL, &["tests", "--cover", "protocols", "--format", "matrix"]).stdout;
    assert_eq!(matrix.lines().skip(1).collect_vec(), ["R1,ask,1,x", "R2,grant,1,x", "R3,never,0,"]);
}

#[test]
fn a_chart_pairs_each_arrival_with_its_sending() {
    let model = "
        component A component B message m(n: int[0..1])
        channel c: A -> B capacity 2 reordering
        map M { start s -> do one { send m(0) on c } -> do two { send m(1) on c } -> do take { receive m(n) on c pre n == 1 } -> end e }";
    let msc = common::run_on(model, &["tests", "--format", "msc"]).stdout;
    assert!(
        msc.contains("out m,1(0) to env comment 'lost B';\n    out m,2(1) to B;\n")
            && msc.contains("in m,2(1) from A;"),
        "{msc}"
    );
}

#[test]
fn the_output_path_picks_format_and_layout() {
    let folder = common::Sandbox::new();
    folder.write("call.ucm", CALL);
    let write = |args: &[&str]| {
        assert_eq!(folder.run(&[&["tests", "call.ucm", "--cover", "protocols"], args].concat()).code, 0)
    };
    write(&["-o", "x.feature"]);
    assert!(folder.read("x.feature").starts_with("Feature: call"));
    write(&["--format", "plantuml", "-o", "charts/"]);
    assert_eq!(std::fs::read_dir(folder.path("charts")).unwrap().count(), 1);
    write(&["--format", "ttcn3", "-o", "ttcn"]);
    folder.write("ttcn/call_Ports.ttcn", "mine").write("ttcn/call_Types.ttcn", "stale");
    write(&["-o", "ttcn/cases.ttcn"]);
    assert_eq!(folder.read("ttcn/call_Ports.ttcn"), "mine");
    assert!(
        folder.read("ttcn/call_Types.ttcn").contains("M_Grant") && folder.read("ttcn/cases.ttcn").contains("testcase")
    );
}
