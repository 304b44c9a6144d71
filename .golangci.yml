version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        # The core does no I/O and takes no locks, so that a simulation can drive it.
        pure:
          files: ["**/internal/flow/*.go", "**/internal/kafka/ackmap/*.go", "!$test"]
          deny:
            - pkg: sync
            - pkg: context
            - pkg: net
            - pkg: os
            - pkg: math/rand
            - pkg: github.com/twmb
        # The engine knows no broker.
        engine:
          files: ["**/internal/engine/*.go", "!$test"]
          deny:
            - pkg: github.com/twmb
            - pkg: github.com/pushka/pushka/internal/kafka
    thelper:
      tb:
        name: false
    testifylint:
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pushka/pushka]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
