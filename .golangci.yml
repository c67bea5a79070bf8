version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - unconvert
    - unparam
  exclusions:
    presets:
      - std-error-handling
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point downwards:
    #
    #   provider, cli > lifecycle > git > export, record > engine > supervisor
    #
    # units and text are leaves. A file must pass every rule that covers it. In a
    # lax rule the longer match wins, so "deny internal, allow some of it" also
    # shuts out packages that are added later.
    depguard:
      rules:
        terraform:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/provider/**"
            - "!**/internal/acceptance/**"
            - "!**/internal/soak/**"
          deny:
            - pkg: github.com/hashicorp/terraform
              desc: only internal/provider speaks to Terraform
        docker:
          list-mode: lax
          files:
            - $all
            - "!**/internal/engine/**"
            - "!**/internal/enginetest/**"
          allow:
            - github.com/docker/go-units
            - github.com/moby/sys/user
          deny:
            - pkg: github.com/docker/
              desc: &docker no Docker type leaves internal/engine
            - pkg: github.com/moby/
              desc: *docker
            - pkg: github.com/containerd/
              desc: *docker
        test-support:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/acceptance/**"
            - "!**/internal/bench/**"
            - "!**/internal/enginetest/**"
            - "!**/internal/soak/**"
          deny:
            - pkg: terraform-provider-sandbox/internal/enginetest
              desc: only tests import enginetest
        provider:
          list-mode: lax
          files: ["**/internal/provider/**"]
          deny:
            - pkg: terraform-provider-sandbox/internal/cli
              desc: &fronts provider and cli share code through lifecycle
        cli:
          list-mode: lax
          files: ["**/internal/cli/**"]
          deny:
            - pkg: terraform-provider-sandbox/internal/provider
              desc: *fronts
        lifecycle:
          list-mode: lax
          files: ["**/internal/lifecycle/**"]
          deny: &upwards
            - pkg: terraform-provider-sandbox/internal
              desc: imports point downwards
          allow:
            - terraform-provider-sandbox/internal/lifecycle
            - terraform-provider-sandbox/internal/git
            - terraform-provider-sandbox/internal/export
            - terraform-provider-sandbox/internal/record
            - terraform-provider-sandbox/internal/engine
            - terraform-provider-sandbox/internal/supervisor
            - terraform-provider-sandbox/internal/text
            - terraform-provider-sandbox/internal/units
        git:
          list-mode: lax
          files: ["**/internal/git/**"]
          deny: *upwards
          allow:
            - terraform-provider-sandbox/internal/git
            - terraform-provider-sandbox/internal/export
            - terraform-provider-sandbox/internal/text
        export-and-record:
          list-mode: lax
          files: ["**/internal/export/**", "**/internal/record/**"]
          deny: *upwards
          allow:
            - terraform-provider-sandbox/internal/export
            - terraform-provider-sandbox/internal/record
            - terraform-provider-sandbox/internal/engine
            - terraform-provider-sandbox/internal/supervisor
            - terraform-provider-sandbox/internal/text
            - terraform-provider-sandbox/internal/units
        engine:
          list-mode: lax
          files: ["**/internal/engine/**"]
          deny: *upwards
          allow:
            - terraform-provider-sandbox/internal/engine
            - terraform-provider-sandbox/internal/supervisor
            - terraform-provider-sandbox/internal/text
            - terraform-provider-sandbox/internal/units
        leaves:
          list-mode: lax
          files: ["**/internal/text/**", "**/internal/units/**"]
          deny: *upwards
          allow:
            - terraform-provider-sandbox/internal/text
            - terraform-provider-sandbox/internal/units
        # Its source is embedded and compiled where no module can be fetched.
        supervisor:
          list-mode: strict
          files: ["**/internal/supervisor/**", "!$test"]
          allow:
            - $gostd
            - terraform-provider-sandbox/internal/supervisor

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
