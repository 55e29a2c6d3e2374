// Package upgrade shows that a stack can be upgraded at any moment. It holds only tests. They build the last
// release that wrote format 1 from the repository's history, run it on the simulators, and then hand its table,
// queues and load balancers to this build.
package upgrade
