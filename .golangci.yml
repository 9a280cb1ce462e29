version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    lll: # .ci/run enables it for new lines
      line-length: 140
    forbidigo:
      forbid:
        - pattern: \.Skip(f|Now)?$
          msg: use testkit.Missing, so that .ci/run notices
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Remove and printing

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
