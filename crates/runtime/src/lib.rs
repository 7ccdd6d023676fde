//! What both programs need to run: client, watches, logs, probes and shutdown.
