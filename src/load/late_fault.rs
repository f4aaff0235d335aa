//! Recovers an inventory's `late_fault` from input that holds it only as a remark.
//!
//! That is so in a snapshot that was stored without the key `late_fault`, and in a pasted text report:
//!
//! ```text
//! After the CUDA driver had answered, the probe died of SIGSEGV. Its remaining facts are unknown.
//! ```
//!
//! Stored snapshots hold this wording for good, so it is spelt out here and must not follow a rewording.

use crate::backend;
use crate::model::Snapshot;

/// Sets the `late_fault` of each inventory that has none, if a remark is the whole sentence about its backend.
pub(super) fn restore_from_remarks(snapshot: &mut Snapshot) {
    for (title, fault) in snapshot.remarks.iter().filter_map(|remark| parse_remark(remark)) {
        let has_title = |key| backend::find(key).is_some_and(|backend| backend.title == title);
        if let Some(inventory) = snapshot.backends.iter_mut().find(|inventory| has_title(inventory.backend)) {
            inventory.late_fault.get_or_insert_with(|| fault.to_owned());
        }
    }
}

/// Splits the sentence into the backend's title and how the probe ended. Any other remark gives `None`.
fn parse_remark(remark: &str) -> Option<(&str, &str)> {
    let middle = remark.strip_prefix("After the ")?.strip_suffix(". Its remaining facts are unknown.")?;
    let (title, fault) = middle.split_once(" driver had answered, the probe ")?;
    let endings = regex!(concat!(
        r"^(?:gave no answer in [0-9]+\.[0-9] s",
        r"|ended early",
        r"|exited early with status -?[0-9]+",
        r"|died of (?:SIGSEGV|SIGABRT|signal: [0-9]+(?: \(SIG[A-Z0-9]+\))?(?: \(core dumped\))?)",
        // On Windows, an exception's description and its code.
        r"|died of [A-Za-z+ ]+ \(0x[0-9A-F]{8}\))$",
    ));
    endings.is_match(fault).then_some((title, fault))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::load::read_reports;
    use crate::model::Anonymizer;

    fn sentence(title: &str, fault: &str) -> String {
        format!("After the {title} driver had answered, the probe {fault}. Its remaining facts are unknown.")
    }

    fn load(probed_by: Option<&str>, remark: &str) -> Snapshot {
        let backends = json!({"cuda": {"platforms": []}, "opencl": {"platforms": []}});
        let stored = json!({"schema": 1, "probed_by": probed_by, "remarks": [remark], "backends": backends});
        Snapshot::from_json(&stored.to_string()).unwrap()
    }

    /// Each backend that has a late fault, with that fault.
    fn late_faults(snapshot: &Snapshot) -> Vec<(&str, &str)> {
        let inventories = snapshot.backends.iter();
        inventories
            .filter_map(|inventory| Some((inventory.backend, inventory.late_fault.as_deref()?)))
            .collect()
    }

    #[test]
    fn the_remark_of_a_stored_snapshot_gives_its_backend_the_fault() {
        for fault in [
            "died of SIGSEGV",
            "died of SIGABRT",
            "died of signal: 9 (SIGKILL)",
            "died of signal: 7 (SIGBUS) (core dumped)",
            "died of an uncaught C++ exception (0xE06D7363)",
            "exited early with status -1",
            "ended early",
            "gave no answer in 10.0 s",
        ] {
            let snapshot = load(Some("gpugate 0.1.0"), &sentence("CUDA", fault));
            assert_eq!(late_faults(&snapshot), [("cuda", fault)]);
            assert_eq!(snapshot.remarks_in_a_line(), sentence("CUDA", fault));
            assert_eq!(Snapshot::from_json(&snapshot.to_json()).unwrap(), snapshot);
        }
    }

    #[test]
    fn no_other_remark_gives_a_fault() {
        let whole = sentence("CUDA", "died of SIGSEGV");
        for remark in [
            "This node was sold. Its remaining facts are unknown.".to_owned(),
            format!("Last year: {whole}"),
            format!("{whole} It is mended."),
            sentence("CUDA", "was sold"),
            sentence("CUDA", "died of SIGSEGV. It is mended"),
            sentence("HIP", "died of SIGSEGV"),
            sentence("bus", "died of SIGSEGV"),
        ] {
            assert!(late_faults(&load(Some("gpugate 0.1.0"), &remark)).is_empty(), "{remark}");
        }
        assert!(late_faults(&load(None, &whole)).is_empty());
    }

    #[test]
    fn the_stored_fault_needs_no_remark_and_is_anonymized() {
        let stored =
            json!({"schema": 1, "backends": {"cuda": {"late_fault": "died of SIGSEGV in /home/jane"}}});
        let mut snapshot = Snapshot::from_json(&stored.to_string()).unwrap();
        snapshot.anonymize(&mut Anonymizer::new([]), "", "machine-1");
        let anonymous = snapshot.to_json();
        assert!(anonymous.contains(r#""late_fault":"died of SIGSEGV"#) && !anonymous.contains("jane"));
    }

    #[test]
    fn a_pasted_text_report_keeps_the_fault() {
        let probed = load(Some("gpugate 0.1.0"), &sentence("CUDA", "died of SIGSEGV"));
        let remark = probed.inventory("cuda").unwrap().describe_late_fault("CUDA").unwrap();
        let report =
            format!("Machine: a\nremark: {remark}\nbackend: CUDA\nnum_platforms: 0\nFAILURE: No device\n");
        assert_eq!(late_faults(&read_reports(&report).unwrap()[0]), [("cuda", "died of SIGSEGV")]);
    }
}
