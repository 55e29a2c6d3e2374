// Package soak holds only tests: a seeded simulation of a whole stack under faults, watched by the
// oracle, some scripted faults, and a pass killed at each of its calls.
// docs/testing.md has the method.
package soak
