// Package scenario holds tests only. Each tells a story through the in-process stack of package rig,
// on a fake clock and under traffic.
package scenario
