use base64::prelude::{BASE64_STANDARD, Engine};
use gatewright_trust::{Bundle, BundleError, Fingerprint};

use super::{BUNDLE_AB, PIN_A, PIN_AB, PIN_B, ROOT_A, ROOT_B, bundle};

fn pin(pem: &str) -> String {
    bundle(pem).fingerprint().to_string()
}

fn der_of_a() -> Vec<u8> {
    BASE64_STANDARD.decode(ROOT_A.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap()
}

fn block(der: &[u8]) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der))
}

#[test]
fn fingerprints_agree_with_nvca() {
    assert_eq!([ROOT_A, ROOT_B, BUNDLE_AB].map(pin), [PIN_A, PIN_B, PIN_AB]);
}

#[test]
fn layout_does_not_change_a_fingerprint() {
    let with_header = ROOT_A.replacen("-----\n", "-----\nComment: the root\n\n", 1);
    for pem in [
        format!("{ROOT_B}{ROOT_A}"),
        format!("{ROOT_A}{ROOT_B}{ROOT_A}"),
        format!("\n\n{ROOT_A}\n \n{ROOT_B}\n"),
        format!("{}{ROOT_B}", block(&der_of_a())),
        format!("{with_header}{ROOT_B}"),
        BUNDLE_AB.replace('\n', "\r\n"),
        BUNDLE_AB.replace('\n', " \t\n"),
        BUNDLE_AB.trim_end().to_owned(),
    ] {
        assert_eq!(pin(&pem), PIN_AB, "{pem}");
        assert_eq!(bundle(&pem).pem(), pem);
    }
}

#[test]
fn anything_but_certificates_is_refused_with_its_line() {
    let after_a = ROOT_A.lines().count() + 1;
    let der = der_of_a();
    // The serial number follows the version field.
    let serial = der.windows(6).position(|bytes| bytes == [0xa0, 3, 2, 1, 2, 2]).unwrap() + 7;
    let mut negative = der.clone();
    negative[serial] = 0x80;
    let other = |label: &str| BundleError::OtherBlock(after_a, format!("{label:?}"));
    for (pem, error) in [
        (" \n".to_owned(), BundleError::Empty),
        (format!("\u{feff}{ROOT_A}"), BundleError::ByteOrderMark),
        (format!("# Root A\n{ROOT_A}"), BundleError::StrayText(1)),
        (format!("{ROOT_A}done"), BundleError::StrayText(after_a)),
        (ROOT_A.replace('\n', " "), BundleError::StrayText(1)),
        (ROOT_A.replace('\n', "\r"), BundleError::BareCarriageReturn(1)),
        (format!("  {}", ROOT_A.replace('\n', "\n  ")), BundleError::Indented(1)),
        (format!("{}{ROOT_B}", ROOT_A.trim_end()), BundleError::Unclosed(1)),
        (format!("{ROOT_A}{}", ROOT_B.replace("CERTIFICATE", "PRIVATE KEY")), other("PRIVATE KEY")),
        (format!("{ROOT_A}{}", ROOT_B.replace("CERT", "TRUSTED CERT")), other("TRUSTED CERTIFICATE")),
        (block(&der[..der.len() - 1]), BundleError::BadCertificate(1)),
        (block(&[&der[..], &[0]].concat()), BundleError::BadCertificate(1)),
        (block(&negative), BundleError::NegativeSerial(1)),
        (ROOT_A.repeat(2000), BundleError::TooLarge),
    ] {
        assert_eq!(Bundle::parse(pem.as_bytes()), Err(error));
    }
    assert_eq!(Bundle::parse(&der), Err(BundleError::NotText));
}

#[test]
fn a_damaged_block_is_not_skipped_for_the_good_one_after_it() {
    let garbled = format!("{}{ROOT_B}", ROOT_A.replacen('M', "!", 1));
    assert_eq!(Bundle::parse(garbled.as_bytes()), Err(BundleError::BadBase64(1)));
    let cut_short = format!("{}\n{ROOT_B}", &ROOT_A[..200]);
    assert_eq!(Bundle::parse(cut_short.as_bytes()), Err(BundleError::Unclosed(1)));
}

#[test]
fn a_written_fingerprint_needs_its_prefix_and_all_its_digits() {
    let fingerprint = Fingerprint::parse(&format!(" {}\n", PIN_A.to_uppercase())).unwrap();
    assert_eq!(fingerprint.to_string(), PIN_A);
    assert_eq!(Fingerprint::from_key(&fingerprint.key()), Some(fingerprint));
    for text in [&PIN_A[7..], &PIN_A[..70], &PIN_A.replace('f', "g")] {
        assert_eq!(Fingerprint::parse(text), None, "{text}");
    }
}
