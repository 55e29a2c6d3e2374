// Package soak holds only tests: a seeded simulation of a whole stack under faults, an oracle that
// judges every write by the safety rules, and a pass killed at each of its calls.
// docs/testing.md has the method.
package soak
