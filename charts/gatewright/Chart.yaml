apiVersion: v2
name: gatewright
description: Admission webhook and reconciler for NodeWright GPU clusters
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and ValidatingAdmissionPolicy are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [admission, gpu, nodewright, skyhook]
annotations:
  artifacthub.io/license: Apache-2.0
