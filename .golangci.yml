version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - intrange
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: protowire\.Number # field numbers are not an enumeration
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Stdout)$
          msg: standard output carries JSON-RPC; write to the writer that was passed in
        - pattern: ^os\.(Stat|Lstat|ReadDir|ReadFile|Open)$
          msg: reach users' files through package input, or the server's cache will not watch them
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # main hands standard output on, and the stand-in for ncu is a program of its own.
      - path: ^(cmd/gpudiag/main|internal/ncufixture/standin)\.go$
        linters: [forbidigo]
      # A struct tag cannot be wrapped.
      - source: '`json:"'
        linters: [lll]
      # Only what the readers make is cached. input does the watching.
      - path-except: ^analysis/
        text: package input
      - path: _test\.go$|^analysis/(capture|report|internal/(input|trace/nsysexport|run))/
        text: package input
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
