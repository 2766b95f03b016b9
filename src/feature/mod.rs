//! Feature, class and integration tests from UML diagrams.
