{{/* Parsers for checks.yaml. Each fails on a value that the programs would refuse at start. */}}

{{/* (list SETTING DURATION). Helm parses a duration only in date arithmetic, which ignores one that overflows. */}}
{{- define "gatewright.nanoseconds" -}}
{{- $start := toDate "2006" "2000" -}}
{{- $length := (dateModify (index . 1) $start).Sub $start -}}
{{- if and (not $length) ($start.Equal (dateModify (printf "%s1ns" (index . 1)) $start)) -}}
  {{- fail (printf "%s cannot be longer than 2562047h" (index . 0)) -}}
{{- end -}}
{{- $length.Nanoseconds -}}
{{- end -}}

{{/* (list SETTING KEY). A blank key means the default. */}}
{{- define "gatewright.checkLabelKey" -}}
{{- $key := trim (index . 1) -}}
{{- $part := "[a-z0-9]([-a-z0-9]*[a-z0-9])?" -}}
{{- $syntax := printf `^(%s([.]%s)*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$` $part $part -}}
{{- if and $key (or (not (regexMatch $syntax $key)) (gt (len (dir $key)) 253)) -}}
  {{- fail (printf "%s: %q is not a label key" (index . 0) $key) -}}
{{- end -}}
{{- end -}}

{{/* Takes inventory.deviceApproval.selector. */}}
{{- define "gatewright.checkDeviceSelector" -}}
{{- $setting := "inventory.deviceApproval.selector" -}}
{{- $attributes := list "index" "vendor" "device" "class" "product" "memoryMiB" "mig.capable" "mig.strategy" -}}
{{- $prefix := "gpu.gatewright.dev/device." -}}
{{- $rules := .matchExpressions | default list -}}
{{- range $key, $value := .matchLabels -}}
  {{- $rules = append $rules (dict "key" $key "operator" "In" "values" (list $value)) -}}
{{- end -}}
{{- range $rule := $rules -}}
  {{- if not (and (hasPrefix $prefix .key) (has (trimPrefix $prefix .key) $attributes)) -}}
    {{- fail (printf "%s: a GPU has no attribute %q; after %s there are %s" $setting .key $prefix (join ", " $attributes)) -}}
  {{- end -}}
  {{- if eq (has .operator (list "In" "NotIn")) (empty .values) -}}
    {{- fail (printf "%s: %s on %s %s values" $setting .operator .key (empty .values | ternary "needs" "takes no")) -}}
  {{- end -}}
  {{- range .values -}}
    {{- if not (trim .) -}}
      {{- fail (printf "%s: %s is compared with a blank value" $setting $rule.key) -}}
    {{- end -}}
  {{- end -}}
{{- else -}}
  {{- fail (printf "%s is empty: to approve every GPU, use Automatic as the mode" $setting) -}}
{{- end -}}
{{- end -}}

{{/* The fingerprint of trust.bundle. Of a certificate's own structure, only the length can be checked here. */}}
{{- define "gatewright.fingerprint" -}}
{{- if gt (len .) 512000 -}}
  {{- fail "trust.bundle is larger than 500 KiB, so a rotation would overfill the ConfigMap" -}}
{{- end -}}
{{- $block := `(?ms)^-----BEGIN CERTIFICATE-----[ \t\r\f]*\n(?:[^\n]*:[^\n]*\n|[ \t\r\f]*\n)*(.*?)^-----END CERTIFICATE-----[ \t\r\f]*$` -}}
{{- if regexMatch `\S` (regexReplaceAll $block . "") -}}
  {{- fail "trust.bundle has text outside its CERTIFICATE blocks: remove it, even a comment, and start each line in the first column" -}}
{{- end -}}
{{- $digests := list -}}
{{- range $position, $certificate := regexFindAll $block . -1 -}}
  {{- $base64 := regexReplaceAll `\s` (regexReplaceAll $block $certificate "${1}") "" -}}
  {{- $der := b64dec $base64 -}}
  {{- $isWhole := and (hasPrefix "MI" $base64) (eq (b64enc $der) $base64) -}}
  {{- /* A DER sequence with a length of two bytes, as nearly every certificate is. */ -}}
  {{- if and $isWhole (regexMatch "^MI[I-L]....." $base64) -}}
    {{- $isWhole = eq (len $der) (add 4 (mul 256 (index $der 2)) (index $der 3)) -}}
  {{- end -}}
  {{- if not $isWhole -}}
    {{- fail (printf "certificate %d of trust.bundle is damaged" (add1 $position)) -}}
  {{- end -}}
  {{- $digests = append $digests (sha256sum $der) -}}
{{- end -}}
sha256:{{ printf "nvcf-trust-bundle-v1\n%s\n" ($digests | uniq | sortAlpha | join "\n") | sha256sum }}
{{- end -}}
