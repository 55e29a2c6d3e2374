// Package e2e shows that the real parts do the job together: the built command line, the function
// binaries under the Lambda emulator, Consul and moto, with traffic through the simulated load
// balancers. It holds only tests, which see the product as a script does, through --json and exit
// codes. Package scenario covers behaviour in depth.
//
// Every test runs the production binaries on the real clock, but for the releases: see clock_test.go.
package e2e
