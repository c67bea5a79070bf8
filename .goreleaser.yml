# The layout that the Terraform Registry expects of a release.
version: 2
project_name: terraform-provider-sandbox

before:
  hooks:
    - make supervisor

builds:
  - env:
      - CGO_ENABLED=0
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    tags: [prebuilt]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    binary: "{{ .ProjectName }}_v{{ .Version }}"

# Terraform picks no pre-release without a constraint, so a snapshot gets the plain version that make gives.
snapshot:
  version_template: '{{ if eq .Tag "v0.0.0" }}0.1.0{{ else }}{{ .RawVersion }}{{ end }}'

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"

checksum:
  algorithm: sha256
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files: &manifest
    - glob: terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

signs:
  - artifacts: checksum
    args: [--batch, --local-user, "{{ .Env.GPG_FINGERPRINT }}", --output, "${signature}", --detach-sign, "${artifact}"]

release:
  # Named here so that `goreleaser check` also passes in a clone with no remote.
  github:
    owner: '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "unpublished" }}'
    name: terraform-provider-sandbox
  extra_files: *manifest

changelog:
  disable: true
