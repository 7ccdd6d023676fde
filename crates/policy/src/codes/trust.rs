//! Rules for injecting transport trust into LLM worker pods.

rules! {
    MOUNT_CONFLICT = "trust-mount-conflict", Guard,
        "The worker mounts another volume at, above or below the path where the merged certificates go, so one mount would hide the other.",
        "Move that mount, or set trust.mountPath to a free path such as /nvcf/transport-tls.";
    RESERVED_NAME = "trust-reserved-name", Guard,
        "A volume or container bears a name that injection needs, and holds something else.",
        "Rename it.";
    INSECURE_TRANSPORT = "trust-insecure-transport", Guard,
        "The worker is told not to verify the router's certificate, so the injected bundle would protect nothing.",
        "Remove --quic-insecure and STARGATE_QUIC_INSECURE from the worker.";
    INSTALLER_IMAGE_MISSING = "trust-installer-image-missing", Guard,
        "The installer is set to use the image of the init container named init, and a worker that NVCA made has none.",
        "Give the pod that init container, or set trust.installer.source to gatewright.";
    POD_UNDECODABLE = "trust-pod-undecodable", Undecodable,
        "A field that injection reads has the wrong type, or the pod is not valid JSON.",
        "Correct the field.";
    SKIPPED = "trust-skipped", Warn,
        "The pod has an LLM worker but cannot be injected: it runs on Windows, mirrors a static pod, has its worker as a sidecar, or has no init image to borrow.",
        "Mount the roots yourself, and annotate the pod with gatewright.dev/inject-trust: \"false\".";
    VARIABLE_OVERRIDDEN = "trust-variable-overridden", Warn,
        "The pod sets STARGATE_TLS_CERT_PATH, and injection replaces the value. The next server-side apply of the same manifest then fails, because a pod's variables cannot change.",
        "Remove the variable from the manifest.";
    ARGUMENT_WINS = "trust-argument-wins", Warn,
        "The worker's --tls-cert-path argument outranks the injected variable, so the worker does not read the bundle.",
        "Remove the argument.";
    PIN_DIFFERS = "trust-pin-differs", Warn,
        "NVCA has already injected the pod, with another bundle than Gatewright's. The pod keeps NVCA's.",
        "Give both the same bundle, or set NVCA's trustMode to system.";
    INSTALLER_IMAGE_OLD = "trust-installer-image-old", Warn,
        "The installer borrows a worker-init image older than 1.2.0, which lacks the installer program, so the pod cannot start.",
        "Upgrade worker-init, or set trust.installer.source to gatewright.";
    NOT_INJECTED = "trust-not-injected", Warn,
        "A live LLM worker pod has no trust bundle. Only a pod's creation can add one.",
        "Configure trust.bundle if it is unset, then recreate the pod.";
}
