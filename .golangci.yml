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
    # Imports point downwards, as the design guide draws them. A file must pass every rule that covers it. In a
    # lax rule the longer match wins, so "deny internal, allow some of it" also shuts out packages that are added later.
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
        # These two together keep the Docker client out of the core, even indirectly.
        docker-client:
          list-mode: lax
          files:
            - $all
            - "!**/internal/backend/docker/**"
          allow:
            - github.com/docker/go-units
            - github.com/moby/sys/
          deny:
            - pkg: github.com/docker/
              desc: &docker no Docker type leaves backend/docker
            - pkg: github.com/moby/
              desc: *docker
            - pkg: github.com/containerd/
              desc: *docker
        kubernetes-client:
          list-mode: lax
          files:
            - $all
            - "!**/internal/backend/kube/**"
            - "!**/internal/kubetests/**"
          deny:
            - pkg: k8s.io/
              desc: no Kubernetes type leaves backend/kube
        core:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/backend/docker/**"
            - "!**/internal/backend/kube/**"
            - "!**/internal/kubetests/**"
            - "!**/internal/connect/**"
            - "!**/internal/provider/**"
            - "!**/internal/cli/**"
          deny:
            - pkg: terraform-provider-sandbox/internal/backend/docker
              desc: &core the core knows a back end only by its interfaces
            - pkg: terraform-provider-sandbox/internal/backend/kube
              desc: *core
            - pkg: terraform-provider-sandbox/internal/connect
              desc: *core
        fronts:
          list-mode: lax
          files: ["**/internal/**"]
          deny:
            - pkg: terraform-provider-sandbox/internal/cli
              desc: &fronts only main imports a front
            - pkg: terraform-provider-sandbox/internal/provider
              desc: *fronts
        below-lifecycle:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/connect/**"
            - "!**/internal/provider/**"
            - "!**/internal/cli/**"
          deny:
            - pkg: terraform-provider-sandbox/internal/lifecycle
              desc: imports point downwards
        destinations:
          list-mode: lax
          files: ["**/internal/**", "!$test", "!**/internal/export/**", "!**/internal/source/**"]
          deny:
            - pkg: terraform-provider-sandbox/internal/export/dir
              desc: &kinds nothing outside export asks which kind of destination it has
            - pkg: terraform-provider-sandbox/internal/export/s3
              desc: *kinds
        test-support:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/bench/**"
            - "!**/internal/enginetest/**"
            - "!**/internal/objectstore/storetest/**"
          deny:
            - pkg: terraform-provider-sandbox/internal/enginetest
              desc: &tests only tests import this
            - pkg: terraform-provider-sandbox/internal/backend/memory
              desc: *tests
            - pkg: terraform-provider-sandbox/internal/backend/backendtest
              desc: *tests
            - pkg: terraform-provider-sandbox/internal/export/exporttest
              desc: *tests
            - pkg: terraform-provider-sandbox/internal/export/tartest
              desc: *tests
            - pkg: terraform-provider-sandbox/internal/objectstore/storetest
              desc: *tests
        pure:
          list-mode: lax
          files: ["**/internal/guard/**", "**/internal/budget/**", "**/internal/spec/**", "**/internal/sandbox/**", "**/internal/supervisor/egress/**", "!$test"]
          deny:
            - pkg: os
              desc: &pure this package does no I/O
            - pkg: net/http
              desc: *pure
            - pkg: terraform-provider-sandbox/internal/hoststate
              desc: *pure
            - pkg: terraform-provider-sandbox/internal/export/
              desc: *pure
        leaves:
          list-mode: lax
          files: ["**/internal/gitref/**", "**/internal/paths/**", "**/internal/poll/**", "**/internal/problem/**", "**/internal/text/**", "**/internal/units/**"]
          deny:
            - pkg: terraform-provider-sandbox/internal
              desc: imports point downwards
          allow:
            - terraform-provider-sandbox/internal/gitref
            - terraform-provider-sandbox/internal/paths
            - terraform-provider-sandbox/internal/poll
            - terraform-provider-sandbox/internal/problem
            - terraform-provider-sandbox/internal/text
            - terraform-provider-sandbox/internal/units
        # Its source is embedded and compiled where no module can be fetched.
        supervisor:
          list-mode: strict
          files: ["**/internal/supervisor/**", "!**/internal/supervisor/client/**", "!$test"]
          allow:
            - $gostd
            - terraform-provider-sandbox/internal/supervisor

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
