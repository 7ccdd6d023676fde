//! The settings file that both programs read.
