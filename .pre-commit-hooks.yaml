# Runs the gatewright on PATH, so that a commit never waits for a build.
- id: gatewright-check
  name: gatewright check
  description: Check NodeWright, Skyhook and DeploymentPolicy manifests
  entry: gatewright check
  language: system
  types_or: [yaml, json]
  # A chart's templates are checked once rendered.
  exclude: (^|/)templates/
  # One run sees all staged files, so that it finds the policies among them.
  require_serial: true
