//! Many runs from one manifest.
