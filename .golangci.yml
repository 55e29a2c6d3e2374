version: "2"
run:
  timeout: 30m
  build-tags: [gcp, azure, live, mutants]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocognit, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [gocognit], path-except: internal/core/}
      - {linters: [gocognit], path: _test\.go}
  settings:
    # The layers of docs/architecture.md. A test may import across them, except the oracle's.
    depguard:
      rules:
        core-is-pure:
          files: ["${base-path}/internal/core/**", "!$test"]
          list-mode: strict
          allow: [$gostd, canarysync/internal/core/, canarysync/internal/route$]
        route-stands-alone:
          files: ["${base-path}/internal/route/**", "!$test"]
          list-mode: lax
          allow: [canarysync/internal/route]
          deny:
            - {pkg: canarysync/, desc: "every layer imports route, so route imports none"}
        app-calls-through-interfaces:
          files: ["${base-path}/internal/app/**", "!$test"]
          deny:
            - {pkg: canarysync/internal/provider, desc: declare an interface beside its caller}
            - {pkg: github.com/aws/, desc: &sdk SDK types stop in internal/provider}
            - {pkg: github.com/Azure/, desc: *sdk}
            - {pkg: google.golang.org/, desc: *sdk}
            - {pkg: cloud.google.com/, desc: *sdk}
            - {pkg: github.com/hashicorp/consul, desc: *sdk}
            - {pkg: github.com/hashicorp/nomad, desc: *sdk}
        front-doors-are-outermost:
          files: ["${base-path}/internal/app/**", "${base-path}/internal/provider/**", "!$test"]
          deny:
            - {pkg: canarysync/internal/cli, desc: &door move what is shared into internal/app}
            - {pkg: canarysync/internal/console, desc: *door}
            - {pkg: canarysync/internal/lambda, desc: *door}
        product-has-no-test-code:
          files:
            - $all
            - "!$test"
            - "!${base-path}/internal/testkit/**"
            - "!${base-path}/test/**"
            - "!${base-path}/cmd/sandbox/**"
            - "!${base-path}/cmd/bench/**"
          deny:
            - {pkg: canarysync/internal/testkit, desc: &shipped it would be linked into what is shipped}
            - {pkg: canarysync/test/, desc: *shipped}
        simulators-follow-the-real-system:
          files: ["${base-path}/internal/testkit/*sim/**", "!$test"]
          deny:
            - {pkg: canarysync/internal/provider, desc: a simulator that shares an adapter's code shares its mistakes}
        oracle-is-independent:
          files: ["${base-path}/test/soak/oracle/**"]
          list-mode: lax
          allow:
            - canarysync/internal/testkit/azuresim
            - canarysync/internal/testkit/consulsim
            - canarysync/internal/testkit/elbsim
            - canarysync/internal/testkit/gcpsim
            - canarysync/test/soak/oracle
          deny:
            - {pkg: canarysync/, desc: the oracle judges from the simulators and from what it injected}
    gocognit:
      min-complexity: 15
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
