version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: indent-error-flow
        - name: var-naming
          arguments: [[], [], [{skipPackageNameChecks: true}]]
  exclusions:
    # govet stands in for go vet, which reads generated files too. The other linters leave them alone.
    generated: disable
    rules:
      - path: (^|/)(saga_gen|mocks?_test|mocks/runtime)\.go$
        linters: [bodyclose, copyloopvar, errcheck, errorlint, ineffassign, misspell, nolintlint, revive, rowserrcheck, staticcheck, unconvert, unused, usestdlibvars]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
