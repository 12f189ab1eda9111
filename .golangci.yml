version: "2"
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usetesting
  settings:
    lll:
      line-length: 120
      tab-width: 1
    modernize:
      disable: [omitzero] # MessagePack reads omitempty from the same tag
    misspell:
      ignore-rules: [cancelled]
    # Imports point down the table in docs/architecture.md.
    depguard:
      rules:
        events:
          files: ["${base-path}/events/**"]
          deny:
            - {pkg: loopx/bus}
            - {pkg: loopx/aggregates}
            - {pkg: loopx/projections}
            - {pkg: loopx/replay}
            - {pkg: loopx/workers}
            - {pkg: loopx/cmd}
        bus:
          files: ["${base-path}/bus/**"]
          deny:
            - {pkg: loopx/aggregates}
            - {pkg: loopx/projections}
            - {pkg: loopx/replay}
            - {pkg: loopx/workers}
            - {pkg: loopx/cmd}
        aggregates:
          files: ["${base-path}/aggregates/**"]
          deny:
            - {pkg: loopx/projections}
            - {pkg: loopx/replay}
            - {pkg: loopx/workers}
            - {pkg: loopx/cmd}
        pure-aggregates:
          files: ["${base-path}/aggregates/*.go", "${base-path}/aggregates/state/*.go", "!$test"]
          deny:
            - {pkg: loopx/bus, desc: aggregates do no I/O}
            - {pkg: os, desc: aggregates do no I/O}
            - {pkg: net, desc: aggregates do no I/O}
            - {pkg: math/rand, desc: aggregates use no randomness}
            - {pkg: crypto/rand, desc: aggregates use no randomness}
        projections:
          files: ["${base-path}/projections/**"]
          deny:
            - {pkg: loopx/replay}
            - {pkg: loopx/workers}
            - {pkg: loopx/cmd}
        replay:
          files: ["${base-path}/replay/**"]
          deny:
            - {pkg: loopx/workers}
            - {pkg: loopx/cmd}
        workers:
          files: ["${base-path}/workers/**"]
          deny:
            - {pkg: loopx/cmd}
        host-adapters:
          files: ["${base-path}/workers/host/**", "${base-path}/workers/proc/**"]
          deny:
            - {pkg: loopx/bus, desc: an adapter cannot read or write goal state}
            - {pkg: loopx/aggregates, desc: an adapter cannot spend quota or judge its own work}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [unparam], text: '\)\.decide - result'} # the Command interface fixes the signature
      - {linters: [lll], source: '`[^`]*\bjsonschema(_description)?:"[^`]*`'} # a struct tag cannot be broken
      - {linters: [lll], source: 'https?://[^\s"`]{60,}'} # nor can a long URL
      - {linters: [lll], path: '_test\.go$'} # tests keep scripts and tables whole
formatters:
  enable: [gofmt]
