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
            - { pkg: github.com/sow/sow/internal/sprites, desc: Sprites are a provider behind the interfaces of package transport }
            - { pkg: github.com/sow/sow/transport/sprite, desc: Sprites are a provider behind the interfaces of package transport }
        commands:
          files: ["${base-path}/cmd/sow/*", "${base-path}/bench/**", "!$test", "!${base-path}/cmd/sow/{main,serve}.go"]
          list-mode: lax
          allow: [github.com/sow/sow/internal/base, github.com/sow/sow/internal/test]
          deny:
            - { pkg: github.com/sow/sow/internal, desc: commands call only the public API }
        # The agent and `sow serve` are programs of their own, which the command only starts.
        entry-points:
          files: ["${base-path}/cmd/sow/{main,serve}.go"]
          list-mode: lax
          allow:
            - github.com/sow/sow/internal/base
            - github.com/sow/sow/internal/remote/agent
            - github.com/sow/sow/internal/remote/install
            - github.com/sow/sow/internal/rpc
          deny:
            - { pkg: github.com/sow/sow/internal, desc: commands call only the public API }
        serve:
          files: ["${base-path}/internal/rpc/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sow/sow/internal/base
            - github.com/sow/sow/internal/rpc
          deny:
            - { pkg: github.com/sow/sow/internal, desc: the server calls only the public API }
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
