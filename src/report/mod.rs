//! Pictures of maps and traces, and the report page.
