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
    # One rule for each row of the table in docs/design.md: only that row, and those above, may import it.
    depguard:
      rules:
        workflows:
          files: [$all, "!$test", "!${base-path}/{cmd,bench}/**", "!${base-path}/internal/{e2e,watch,doctor,discard}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/watch, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/doctor, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/discard, desc: imports point down }
        api:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard}/**"]
          deny:
            - { pkg: github.com/sow/sow/seed, desc: imports point down }
            - { pkg: github.com/sow/sow/pullback, desc: imports point down }
        session:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/session, desc: imports point down }
        agent:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/agent, desc: imports point down }
        link:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent,protocol,link,undo,report,pack}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/protocol, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/link, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/undo, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/report, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/pack, desc: imports point down }
        tree:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent,protocol,link,undo,report,pack,tree}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/tree, desc: imports point down }
        delta:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent,protocol,link,undo,report,pack,tree,delta}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/delta, desc: imports point down }
        remotes:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent,protocol,link,undo,report,pack,tree,delta,gitsync,bootstrap,lane,sprites}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/gitsync, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/bootstrap, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/lane, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/sprites$, desc: imports point down }
        parts:
          files: [$all, "!$test", "!${base-path}/{cmd,bench,seed,pullback}/**", "!${base-path}/internal/{e2e,watch,doctor,discard,session,agent,protocol,link,undo,report,pack,tree,delta,gitsync,bootstrap,lane,sprites,store,journal,wire,ignore,hold,config}/**"]
          deny:
            - { pkg: github.com/sow/sow/internal/store, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/journal, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/wire, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/ignore, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/hold, desc: imports point down }
            - { pkg: github.com/sow/sow/internal/config, desc: imports point down }
        pure:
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
