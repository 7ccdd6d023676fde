//! NodeWright resource types and the value semantics they share with Go.
