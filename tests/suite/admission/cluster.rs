//! Admission behind a real API server.
