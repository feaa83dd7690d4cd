version: 2
project_name: sow

before:
  hooks:
    - sh .ci/release-inputs
    - rm -rf .release/packages
    - sdk/build-packages .release/packages {{.Version}}

builds:
  - main: ./cmd/sow
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # The tag embeds both Linux agents.
    tags: [release]
    ldflags: ["-s -w -X main.version={{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"
    hooks:
      post: sdk/build-packages .release/packages {{.Version}} {{.Os}} {{.Arch}} {{.Path}}

archives:
  - name_template: "sow_{{.Version}}_{{.Os}}_{{.Arch}}"
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - { src: .release/sow.1.gz, dst: man, strip_parent: true }
      - { src: .release/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb]
    maintainer: Sow maintainers <maintainers@users.noreply.sow.example>
    description: Seed a remote sandbox, keep it current, and bring its edits home
    homepage: https://github.com/sow/sow
    license: MIT
    section: utils
    recommends: [git, openssh-client]
    contents:
      - { src: .release/sow.1.gz, dst: /usr/share/man/man1/sow.1.gz }
      - { src: .release/completions/sow.bash, dst: /usr/share/bash-completion/completions/sow }
      - { src: .release/completions/sow.zsh, dst: /usr/share/zsh/vendor-completions/_sow }
      - { src: .release/completions/sow.fish, dst: /usr/share/fish/vendor_completions.d/sow.fish }
      - { src: LICENSE, dst: /usr/share/doc/sow/copyright }

checksum:
  name_template: checksums.txt
  extra_files: [{ glob: .release/packages/* }]

release:
  extra_files: [{ glob: .release/packages/* }]

snapshot:
  version_template: "0.0.0-{{.ShortCommit}}"

changelog:
  disable: true
