version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules: [cancelled, cancelling]
    # Imports point down the table of packages in docs/design.md.
    depguard:
      rules:
        internal:
          files: ["${base-path}/internal/{base,copy,engine,fs,git,remote,state}/**", "!$test"]
          deny:
            - { pkg: github.com/sow/sow/seed, desc: imports point down }
            - { pkg: github.com/sow/sow/pullback, desc: imports point down }
            - { pkg: github.com/sow/sow/watch, desc: imports point down }
        parts:
          files: ["${base-path}/internal/{base,copy,fs,git,state}/**", "!$test"]
          deny:
            - { pkg: github.com/sow/sow/internal/engine, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/remote/protocol, desc: imports point down }
        libraries:
          files: ["${base-path}/{manifest,chunker}/*"]
          deny:
            - { pkg: github.com/sow/sow/internal, desc: this library stands alone }
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
