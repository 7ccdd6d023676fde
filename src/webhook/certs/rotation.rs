//! What to store next, given what is stored. Every replica comes to the same stage, so there is no leader.
//!
//! A rotation has three stages, and the stored certificates alone say which one is due:
//! 1. A new CA joins the bundle and becomes the signer.
//! 2. Once that bundle is trusted everywhere, the signer issues a new leaf.
//! 3. Once that leaf is served everywhere, the other CAs leave the bundle.

use std::time::Duration;

use gatewright_settings::webhook::CertificateSettings;
use jiff::Timestamp;

use super::Error;
use super::issue::{Authority, Pair};
use super::tls::signing_key;
use super::x509::{Certificate, bundle_of, verify_at};

/// The four PEM texts of the Secret or the local folder. A missing one is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Stored {
    pub bundle: Vec<u8>,
    pub ca_key: Vec<u8>,
    pub leaf: Pair,
}

impl Stored {
    pub fn read(mut entry: impl FnMut(&str) -> Vec<u8>) -> Self {
        Self {
            bundle: entry("ca.crt"),
            ca_key: entry("ca.key"),
            leaf: Pair { chain: entry("tls.crt"), key: entry("tls.key") },
        }
    }

    pub fn entries(&self) -> [(&'static str, &[u8]); 4] {
        [
            ("ca.crt", &self.bundle),
            ("ca.key", &self.ca_key),
            ("tls.key", &self.leaf.key),
            ("tls.crt", &self.leaf.chain),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    AddAuthority,
    IssueLeaf,
    DropAuthorities,
}

pub(super) struct Rotation {
    pub hosts: Vec<String>,
    ca_lifetime: Duration,
    leaf_lifetime: Duration,
}

/// What the choice of a stage needs besides what is stored.
pub(super) struct Situation<'a> {
    pub now: Timestamp,
    /// Whether what is stored has been published, unchanged, for the propagation delay.
    pub settled: bool,
    /// The CAs that clients trust at present. They may have signed a leaf that a replica still serves.
    pub published: &'a [Certificate],
}

impl Rotation {
    pub fn new(hosts: Vec<String>, settings: &CertificateSettings) -> Self {
        Self { hosts, ca_lifetime: *settings.ca_lifetime, leaf_lifetime: *settings.leaf_lifetime }
    }

    pub fn accepts(&self, leaf: &Pair, authorities: &[Certificate], now: Timestamp) -> bool {
        self.hosts.iter().all(|host| verify_at(&leaf.chain, authorities, host, now).is_ok())
            && signing_key(leaf).is_ok()
    }

    /// The next stage and its result, or `None` when nothing is due.
    pub fn next_stage(
        &self,
        stored: &Stored,
        situation: &Situation,
    ) -> Result<Option<(Stage, Stored)>, Error> {
        let &Situation { now, settled, published } = situation;
        let authorities = Certificate::all(&stored.bundle);
        let issue =
            |signer: &Authority| signer.issue(&self.hosts, now, self.leaf_lifetime).map_err(Error::Issue);
        let signer = Authority::find(&stored.ca_key, &authorities)
            .filter(|signer| signer.certificate.time_left(now) > self.ca_lifetime / 3);

        let Some(signer) = signer else {
            let signer = Authority::generate(now, self.ca_lifetime).map_err(Error::Issue)?;
            let all = [&authorities, published, std::slice::from_ref(&signer.certificate)].concat();
            let leaf =
                if self.accepts(&stored.leaf, &all, now) { stored.leaf.clone() } else { issue(&signer)? };
            return Ok(Some((
                Stage::AddAuthority,
                Stored { bundle: bundle_of(all, now), ca_key: signer.key_pem(), leaf },
            )));
        };

        let leaf_is_due = if self.accepts(&stored.leaf, std::slice::from_ref(&signer.certificate), now) {
            Certificate::all(&stored.leaf.chain)
                .first()
                .is_none_or(|leaf| leaf.time_left(now) < self.leaf_lifetime / 3)
        } else {
            settled || !self.accepts(&stored.leaf, &authorities, now)
        };
        Ok(if leaf_is_due {
            Some((Stage::IssueLeaf, Stored { leaf: issue(&signer)?, ..stored.clone() }))
        } else if settled && authorities.len() > 1 {
            Some((
                Stage::DropAuthorities,
                Stored { bundle: bundle_of([signer.certificate], now), ..stored.clone() },
            ))
        } else {
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_hours(24);

    fn rotation(host: &str) -> Rotation {
        Rotation::new(vec![host.to_owned()], &CertificateSettings::default())
    }

    fn stage(stored: &Stored, now: Timestamp, settled: bool) -> Option<(Stage, Stored)> {
        rotation("a.b.svc").next_stage(stored, &Situation { now, settled, published: &[] }).unwrap()
    }

    fn fresh(now: Timestamp) -> Stored {
        stage(&Stored::default(), now, false).unwrap().1
    }

    fn trusts(bundle: &Stored, leaf: &Stored, now: Timestamp) -> bool {
        rotation("a.b.svc").accepts(&leaf.leaf, &Certificate::all(&bundle.bundle), now)
    }

    #[test]
    fn a_fresh_certificate_is_backdated_and_needs_nothing_more() {
        let now = Timestamp::now();
        let stored = fresh(now);
        assert!(trusts(&stored, &stored, now - Duration::from_mins(55)));
        assert!(stage(&stored, now, true).is_none());
    }

    #[test]
    fn over_fifteen_years_each_step_is_safe_for_whoever_lags_one_behind() {
        let mut now = Timestamp::now();
        let mut stored = fresh(now);
        let mut steps = Vec::new();
        for _ in 0..15 * 365 / 25 {
            now += DAY * 25;
            assert!(trusts(&stored, &stored, now));
            while let Some((taken, next)) = stage(&stored, now, true) {
                assert!(trusts(&stored, &next, now) && trusts(&next, &stored, now), "{taken:?}");
                steps.push(taken);
                stored = next;
            }
            assert_eq!(Certificate::all(&stored.bundle).len(), 1);
        }
        let rotation = [Stage::AddAuthority, Stage::IssueLeaf, Stage::DropAuthorities];
        assert_eq!(steps.windows(3).filter(|steps| *steps == rotation).count(), 2);
    }

    #[test]
    fn a_rotation_waits_for_propagation_unless_the_leaf_has_expired() {
        let now = Timestamp::now();
        let (_, added) = stage(&Stored { ca_key: Vec::new(), ..fresh(now) }, now, false).unwrap();
        assert!(stage(&added, now, false).is_none());
        assert_eq!(stage(&added, now + DAY * 91, false).unwrap().0, Stage::IssueLeaf);
        let (_, switched) = stage(&added, now, true).unwrap();
        assert!(stage(&switched, now, false).is_none());
    }

    #[test]
    fn a_wrong_name_or_key_is_reissued_under_the_same_ca() {
        let now = Timestamp::now();
        let situation = Situation { now, settled: false, published: &[] };
        let (_, misnamed) =
            rotation("other.b.svc").next_stage(&Stored::default(), &situation).unwrap().unwrap();
        let mut mismatched = fresh(now);
        mismatched.leaf.key = fresh(now).leaf.key;
        for stored in [misnamed, mismatched] {
            let (taken, next) = stage(&stored, now, false).unwrap();
            assert_eq!(taken, Stage::IssueLeaf);
            assert!(next.bundle == stored.bundle && trusts(&next, &next, now));
        }
    }

    #[test]
    fn a_replica_that_finds_nothing_keeps_the_published_ca_for_the_others() {
        let now = Timestamp::now();
        let old = fresh(now);
        let situation = Situation { now, settled: false, published: &Certificate::all(&old.bundle) };
        let (_, next) = rotation("a.b.svc").next_stage(&Stored::default(), &situation).unwrap().unwrap();
        assert!(trusts(&next, &old, now) && trusts(&next, &next, now));
    }
}
