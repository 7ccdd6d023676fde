//! The keys and tokens of one control plane. They are made per run and never leave its folder.

use std::net::IpAddr;
use std::path::Path;

use rcgen::KeyPair;

use crate::files::write;

pub(crate) const ADMINISTRATOR: &str = "admin";
pub(crate) const CONTROLLERS: &str = "controllers";

pub(crate) struct Credentials {
    /// The API server's self-signed certificate, as PEM.
    pub(crate) certificate: String,
    secret: String,
}

impl Credentials {
    /// Writes the files that the API server's flags name.
    pub(crate) fn create(folder: &Path, host: IpAddr) -> Self {
        let serving = rcgen::generate_simple_self_signed([host.to_string()]).expect("a certificate");
        let signer = KeyPair::generate().expect("a key");
        let mut random = [0; 16];
        rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut random).expect("randomness");
        let credentials =
            Self { certificate: serving.cert.pem(), secret: format!("{:x}", u128::from_le_bytes(random)) };
        let tokens = [ADMINISTRATOR, CONTROLLERS]
            .map(|user| format!("{},{user},{user},system:masters\n", credentials.token(user)));
        write(folder.join("tls.crt"), &credentials.certificate);
        write(folder.join("tls.key"), serving.signing_key.serialize_pem());
        write(folder.join("signer.key"), signer.serialize_pem());
        write(folder.join("signer.pub"), signer.public_key_pem());
        write(folder.join("tokens.csv"), tokens.concat());
        credentials
    }

    pub(crate) fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.secret)
    }
}
