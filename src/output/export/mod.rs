//! A suite in other people's formats. Each reads the plain [`Suite`] alone, and gives the same bytes each time.
//! Beside them are the page of a run's results, and the skeleton of an adapter.

mod adapter;
mod chart;
mod diagram;
mod gherkin;
pub mod junit;
mod markdown;
mod msc;
mod results;
mod sheets;
mod steps;
mod template;
mod text;
mod ttcn3;
mod walk;

pub use adapter::adapter_skeleton;
pub use results::results_page;
pub(crate) use sheets::Spreadsheet;
pub use template::render_template;
pub(crate) use text::xml;

use crate::front::model::Names;
use crate::testing::suite::{Suite, Test};

/// docs/formats.md describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Json,
    Msc,
    Plantuml,
    Mermaid,
    Ttcn3,
    Gherkin,
    Markdown,
    Csv,
    Xlsx,
    Matrix,
    MatrixMarkdown,
    Graphwalker,
    GraphwalkerVerbose,
    Junit,
}

/// Formats that show one run at a time can give each test a file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileLayout {
    Together,
    FilePerTest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// A plain file name, without folders.
    pub name: String,
    pub contents: Vec<u8>,
    /// The user edits this file, so one that exists must stay as it is.
    pub keep: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot make the workbook: {0}")]
    Workbook(#[from] rust_xlsxwriter::XlsxError),
    #[error("{0}")]
    Template(String),
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Format::Json => "json",
            Format::Msc => "mpr",
            Format::Plantuml => "puml",
            Format::Mermaid => "mmd",
            Format::Ttcn3 => "ttcn",
            Format::Gherkin => "feature",
            Format::Markdown | Format::MatrixMarkdown => "md",
            Format::Csv | Format::Matrix => "csv",
            Format::Xlsx => "xlsx",
            Format::Graphwalker | Format::GraphwalkerVerbose => "jsonl",
            Format::Junit => "xml",
        }
    }

    /// Whether [`FileLayout::FilePerTest`] makes a difference.
    pub fn has_file_per_test(self) -> bool {
        matches!(
            self,
            Format::Msc | Format::Plantuml | Format::Mermaid | Format::Graphwalker | Format::GraphwalkerVerbose
        )
    }
}

impl File {
    fn new(name: String, contents: impl Into<Vec<u8>>) -> File {
        File { name, contents: contents.into(), keep: false }
    }
}

/// The files of a suite. Laid out together there is one, except in TTCN-3, where the first holds the test cases.
pub fn export(suite: &Suite, format: Format, layout: FileLayout) -> Result<Vec<File>, Error> {
    let file = |stem: &str, contents: Vec<u8>| File::new(format!("{stem}.{}", format.extension()), contents);
    let whole = |contents: Vec<u8>| vec![file(&text::file_name(&suite.model), contents)];
    let runs = |write: fn(&Suite, &[Test]) -> String| match layout {
        FileLayout::Together => whole(write(suite, &suite.tests).into()),
        FileLayout::FilePerTest => {
            let mut names = Names::caseless();
            let mut one =
                |tests: &[Test]| file(&names.fresh(text::file_name(&tests[0].name)), write(suite, tests).into());
            suite.tests.chunks(1).map(&mut one).collect()
        }
    };
    Ok(match format {
        Format::Json => whole(json(suite).into()),
        Format::Msc => runs(msc::document),
        Format::Plantuml => runs(diagram::plantuml),
        Format::Mermaid => runs(diagram::mermaid),
        Format::Ttcn3 => ttcn3::modules(suite),
        Format::Gherkin => whole(gherkin::feature(suite).into()),
        Format::Markdown => whole(markdown::document(suite).into()),
        Format::Csv => whole(sheets::tests(suite).csv()),
        Format::Xlsx => whole(sheets::workbook(suite)?),
        Format::Matrix => whole(sheets::matrix(suite).csv()),
        Format::MatrixMarkdown => whole(markdown::table(&sheets::matrix(suite)).into()),
        Format::Graphwalker => runs(|_, tests| walk::elements(tests, false)),
        Format::GraphwalkerVerbose => runs(|_, tests| walk::elements(tests, true)),
        Format::Junit => whole(junit::document(&[junit::Group::of_coverage(suite)]).into()),
    })
}

/// The JSON Schema of [`Format::Json`].
pub fn schema() -> String {
    json(&schemars::schema_for!(Suite))
}

fn json(document: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(document).expect("plain data with text keys") + "\n"
}
