//! Static checks of requirements.
