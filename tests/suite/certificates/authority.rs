//! Certificates made by someone other than the server.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

#[derive(Clone)]
pub struct Issued {
    pub ca: String,
    pub cert: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn issue(&self, host: &str) -> Issued {
        self.issue_until(host, 2100)
    }

    pub fn issue_until(&self, host: &str, year: i32) -> Issued {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new([host.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        Issued {
            ca: self.0.pem(),
            cert: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

impl Issued {
    /// Updates a folder as the kubelet does a Secret volume: by swapping one symlink.
    pub fn mount(&self, folder: &Path) {
        let version = tempfile::tempdir_in(folder).unwrap().keep();
        for (name, content) in [("ca.crt", &self.ca), ("tls.crt", &self.cert), ("tls.key", &self.key)] {
            fs::write(version.join(name), content).unwrap();
            if !folder.join(name).is_symlink() {
                symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
            }
        }
        symlink(version, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    }
}
