version: "2"

run:
  timeout: 15m
  build-tags:
    - alertmanager
    - archivers
    - chaos
    - containers
    - dashboard
    - gpg
    - mutants
    - recipes
    - release
    - vault
    - vm

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        values:
          files: ["**/internal/base/**", "**/internal/spec/**", "**/internal/store/**", "**/pkg/**", "!**/pkg/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        consul:
          files: ["**/internal/consul/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        registry:
          files: ["**/internal/registry/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        fleet:
          files: ["**/internal/fleet/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/fleet
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: net, desc: decisions do no I/O}
            - {pkg: syscall, desc: decisions do no I/O}
            - {pkg: github.com/hashicorp, desc: decisions do no I/O}
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/plan
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: net, desc: decisions do no I/O}
            - {pkg: syscall, desc: decisions do no I/O}
            - {pkg: github.com/hashicorp, desc: decisions do no I/O}
        view:
          files: ["**/internal/view/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/view
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        api:
          files: ["**/internal/api/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/plan
            - github.com/dsfarm/dsfarm/internal/api
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        farm:
          files: ["**/internal/farm/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/plan
            - github.com/dsfarm/dsfarm/internal/view
            - github.com/dsfarm/dsfarm/internal/api
            - github.com/dsfarm/dsfarm/internal/farm
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        admin:
          files: ["**/internal/admin/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/plan
            - github.com/dsfarm/dsfarm/internal/view
            - github.com/dsfarm/dsfarm/internal/api
            - github.com/dsfarm/dsfarm/internal/admin
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        client:
          files: ["**/pkg/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
            - github.com/dsfarm/dsfarm/internal/fleet
            - github.com/dsfarm/dsfarm/internal/admin
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        agent:
          files: ["**/internal/agent/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/spec
            - github.com/dsfarm/dsfarm/internal/store
            - github.com/dsfarm/dsfarm/internal/consul
            - github.com/dsfarm/dsfarm/internal/registry
            - github.com/dsfarm/dsfarm/internal/agent
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
        localconsul:
          files: ["**/internal/localconsul/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dsfarm/dsfarm/internal/base
            - github.com/dsfarm/dsfarm/internal/localconsul
          deny:
            - {pkg: github.com/dsfarm/dsfarm/internal, desc: "imports run one way: see docs/architecture.md"}
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|After|AfterFunc|Sleep|NewTimer|NewTicker|Tick)$
          msg: the planner is given the time
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments:
            - disableStutteringCheck
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    rules:
      # Only pkg/ is a public API, so only there must every name have a comment.
      - path-except: ^pkg/
        linters: [revive]
        text: "^exported:"
      - path-except: ^internal/(plan|fleet)/
        linters: [forbidigo]
      - path: _test\.go$
        linters: [unparam, forbidigo]

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
