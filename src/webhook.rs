//! The admission webhook: [`server`] takes calls, and [`review`] answers them with what `facts` knows.

pub mod certs;
pub(crate) mod facts;
pub mod review;
pub mod server;
